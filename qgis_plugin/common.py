"""The options that several commands share."""

from .options import (
    Added,
    Crs,
    Extent,
    File,
    Folder,
    Labels,
    Number,
    Polygons,
    Raster,
    Switch,
    Text,
    VectorLayers,
)

AREA = (
    Extent("EXTENT", "--bbox", "Extent", "The area, in any CRS."),
    Polygons("AOI", "--aoi", "Or polygons", "The area as polygons; the ground outside them is masked."),
    Text(
        "PLACE",
        "--place",
        "Or a place name",
        "Looked up in Nominatim; the log shows the match.",
        advanced=True,
    ),
    Raster(
        "LIKE",
        "--like",
        "Or the grid of a raster",
        "The area as a raster's extent and pixels.",
        advanced=True,
    ),
)
OSM = (
    File(
        "OSM",
        "--osm",
        "OpenStreetMap file",
        "Without a file or layers, the map is downloaded from Overpass.",
        filter="OpenStreetMap data (*.pbf *.osm *.gz *.json *.geojson *.gpkg *.zip)",
        repeatable=True,
    ),
    VectorLayers(
        "OSM_LAYERS",
        "--osm",
        "OpenStreetMap layers",
        "With tags as fields, as from QuickOSM. They are merged with the file.",
        advanced=True,
        repeatable=True,
    ),
    Text("OVERPASS_URL", "--overpass-url", "Overpass server", "In place of the public one.", advanced=True),
    Switch("NO_MAP", "--no-map", "Use no OpenStreetMap data", advanced=True),
)
CHANGES = (
    Added("ADD", "--add", "Layers to add", "Any vector layers, drawn above the map."),
    Text(
        Added.COVERS,
        None,
        "What the added layers are",
        "A cover such as building, road, forest or water: one for all the layers, or one for each in order, "
        "with commas between. By default, each layer's name.",
        passed_on=False,
    ),
    Polygons("REMOVE", "--remove", "Ground to clear", "What the map has within these polygons is removed."),
    Switch("NO_INFILL", "--no-infill", "Invent no buildings where a town has none mapped", advanced=True),
)
LABELS = Labels("LABELS", "--labels", "Labels", "A raster of each pixel's cover, or the drawn features.")
BANDS = Text(
    "BANDS", "--bands", "Names of the scene's bands", "In order, such as B4,B3,B2,B8.", advanced=True
)
RES = Number("RESOLUTION", "--res", "Pixel size (metres)", "In metres of ground, whatever the CRS's units.")
GRID = (RES, Crs("CRS", "--crs", "Output CRS", "By default the area's own projected CRS, else its UTM zone."))
ALLOW_EMPTY = Switch("ALLOW_EMPTY", "--allow-empty", "Go on where the map is empty", advanced=True)

DATE = Text("DATE", "--date", "Dates to search", "Such as 2024-06, or 2024-06-01/2024-08-31.")
CATALOG = Text(
    "CATALOG", "--catalog", "Catalogue", "earth-search, planetary-computer or a STAC address.", advanced=True
)

SEED = Number("SEED", "--seed", "Seed", "The same seed gives the same result; 0 by default.", whole=True)
DEVICE = Text("DEVICE", "--device", "Device", "cpu, cuda or mps; by default the fastest.", advanced=True)
MODEL = Folder(
    "MODEL", "--model", "Model", "A tuned model's folder, or a hub id; by default the bundled model."
)
STEPS = Number(
    "STEPS", "--steps", "Denoising steps", "By default the model's own number.", advanced=True, whole=True
)
SAMPLING = (
    MODEL,
    SEED,
    STEPS,
    Text(
        "BACKBONE",
        "--backbone",
        "Backbone",
        "The folder or hub id of an sd21 model's backbone.",
        advanced=True,
    ),
    DEVICE,
)
STYLE = Text("STYLE", "--style", "Landscape", "From 'List the models'; by default one that suits the area.")
APPEARANCE = (
    STYLE,
    Number("MAP_WEIGHT", "--map-weight", "Map weight", "The strength of the map branch.", advanced=True),
    Number(
        "WAVELET_WEIGHT",
        "--wavelet-weight",
        "Wavelet weight",
        "The strength of the edge branch.",
        advanced=True,
    ),
)
CLUSTER = Text(
    "CLUSTER", "--cluster", "Dask scheduler", "Its workers must be able to read the inputs.", advanced=True
)
MAX_AREA = Number(
    "MAX_AREA", "--max-area", "Size limit (km²)", "500 through Overpass, else 100,000.", advanced=True
)
OVERWRITE = Switch(
    "OVERWRITE", "--overwrite", "Replace the output if it exists", "An input is never replaced."
)
DATASET = Folder("INPUT", None, "Dataset", "A folder from 'Build a dataset'.", required=True)
