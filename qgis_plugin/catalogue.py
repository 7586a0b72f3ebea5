"""The commands that the plugin offers, with their options and help."""

from typing import NamedTuple, Sequence

from .options import Choice, Crs, Extent, File, Folder, Number, Polygons, Raster, Switch, Text, VectorLayers


class Command(NamedTuple):
    name: str
    title: str
    help: str
    options: Sequence[Text]
    output: str
    """The label of OUTPUT."""
    raster: bool = True
    """Whether OUTPUT is a raster, or else a folder."""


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
        filter="OpenStreetMap data (*.pbf *.osm *.geojson *.gpkg)",
    ),
    VectorLayers(
        "OSM_LAYERS",
        "--osm",
        "Or OpenStreetMap layers",
        "With tags as fields, as from QuickOSM.",
        advanced=True,
    ),
    Text("OVERPASS_URL", "--overpass-url", "Overpass server", "In place of the public one.", advanced=True),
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
SAMPLING = (
    Folder("MODEL", "--model", "Model", "A tuned model's folder, or a hub id; by default the bundled model."),
    SEED,
    Number(
        "STEPS", "--steps", "Denoising steps", "By default the model's own number.", advanced=True, whole=True
    ),
    Text(
        "BACKBONE",
        "--backbone",
        "Backbone",
        "The folder or hub id of an sd21 model's backbone.",
        advanced=True,
    ),
    DEVICE,
)
LOOK = (
    Text("STYLE", "--style", "Landscape", "One that the model was trained on.", advanced=True),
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

SYNTH = Command(
    "synth",
    "Aerial imagery from OpenStreetMap",
    "Generates aerial imagery that lies on the map. Give an extent or polygons, and an OpenStreetMap file if "
    "you have one.\nThe picture is invented: roads and buildings are where the map has them, but their look "
    "is plausible, not observed.",
    (
        *AREA,
        *OSM,
        *GRID,
        *SAMPLING,
        *LOOK,
        Raster(
            "MAP", "--map", "Rendered map", "For sd21 models: a GeoTIFF or MBTiles of the map.", advanced=True
        ),
        Text("PROMPT", "--prompt", "Prompt", "For sd21 models.", advanced=True),
        Number("GUIDANCE", "--guidance", "Guidance", "For sd21 models.", advanced=True),
        ALLOW_EMPTY,
        CLUSTER,
        MAX_AREA,
        OVERWRITE,
    ),
    "Synthetic imagery",
)
SUPERRES = Command(
    "superres",
    "Sentinel-2 at 2.5 m",
    "Enlarges a scene four times, and keeps its CRS, bands and values. Give a layer, a product or a folder; "
    "or an extent and dates, to download a scene first. An area crops the scene.\nThe added detail is "
    "plausible, not observed. For analysis, set the denoising steps to 1, which adds no texture.",
    (
        Raster("INPUT", None, "Scene", "A raster file, or a COG on the web."),
        File("PRODUCT", None, "Or a zipped product", "As downloaded.", filter="Sentinel-2 products (*.zip)"),
        Folder("FOLDER", None, "Or a folder", "A .SAFE folder, or a folder of band files."),
        *AREA,
        DATE,
        CATALOG,
        Text(
            "BANDS", "--bands", "Names of the input's bands", "In order, such as B4,B3,B2,B8.", advanced=True
        ),
        Text("ONLY", "--only", "Bands to write", "Such as B4,B8; by default all.", advanced=True),
        Number(
            "SAMPLES",
            "--samples",
            "Samples",
            "Also writes their spread, as SPREAD.",
            advanced=True,
            whole=True,
        ),
        *SAMPLING,
        CLUSTER,
        MAX_AREA,
        OVERWRITE,
    ),
    "Enlarged scene",
)
RENDER = Command(
    "render",
    "Draw the map",
    "Draws the map that the imagery is generated from. Use it to check what the model will see.",
    (
        *AREA,
        *OSM,
        *GRID,
        Choice(
            "STYLE", "--style", "Style", "The bundled model's, or standard OSM.", choices=("geogen", "carto")
        ),
        ALLOW_EMPTY,
        MAX_AREA,
        OVERWRITE,
    ),
    "Map",
)
FETCH = Command(
    "fetch",
    "Download Sentinel-2",
    "Finds the Sentinel-2 L2A scene with the least cloud over the area within the dates, and saves that area "
    "on the scene's own grid.",
    (
        *AREA,
        Text(DATE.name, DATE.flag, DATE.label, DATE.help, required=True),
        CATALOG,
        Text("BANDS", "--bands", "Bands", "Such as B4,B3,B2,B8.", advanced=True),
        MAX_AREA,
        OVERWRITE,
    ),
    "Sentinel-2 scene",
)
BUILD_DATASET = Command(
    "dataset",
    "Build a dataset",
    "Cuts your own aerial imagery into training pairs: with its map for synth, or with Sentinel-2 for "
    "superres. Some ground is held out for scoring.\nThe folder holds a contact sheet and the chips' "
    "footprints. Use only imagery whose licence allows training.",
    (
        Choice("TASK", None, "Task", "The model that it is for.", choices=("synth", "superres")),
        Raster("INPUT", "--imagery", "Imagery", "An orthophoto in a file."),
        Folder("FOLDER", "--imagery", "Or a folder of sheets", "Orthophotos of one region."),
        Text(
            "SOURCE",
            "--imagery",
            "Or a catalogue",
            "Such as naip, a STAC address or an XYZ template.",
            advanced=True,
        ),
        Text("COLLECTION", "--collection", "Its collection", "For a STAC address.", advanced=True),
        *AREA,
        *OSM,
        Text(
            "CREDIT", "--credit", "Credit for the imagery", "It goes into the model's card and its outputs."
        ),
        Text("NAME", "--name", "Name of the landscape", "By default the folder's.", advanced=True),
        Number(RES.name, RES.flag, RES.label, "Of the chips.", advanced=True),
        Raster(
            "SCENE",
            "--scene",
            "Sentinel-2 scene",
            "For superres, in place of a simulated sensor.",
            advanced=True,
        ),
        Text(DATE.name, DATE.flag, "Or dates to search for one", DATE.help, advanced=True),
        CATALOG,
        MAX_AREA,
        OVERWRITE,
    ),
    "Dataset",
    raster=False,
)
TRAIN = Command(
    "train",
    "Tune a model",
    "Tunes the bundled model on a dataset, for a number of minutes or steps. Then choose the new folder as "
    "the model in the other algorithms.",
    (
        DATASET,
        Number("MINUTES", "--minutes", "Minutes", "Stop after this long."),
        Number("STEPS", "--steps", "Or steps", "Stop after this many steps.", whole=True),
        Folder("FROM", "--from", "Model to tune", "By default the bundled one.", advanced=True),
        Text("PRESET", "--preset", "Or start afresh from", "compact or sd21.", advanced=True),
        Text(
            "BACKBONE",
            "--backbone",
            "Backbone",
            "For sd21: Stable Diffusion 2.1's folder or hub id.",
            advanced=True,
        ),
        Number("BATCH", "--batch", "Batch size", "Crops a step.", advanced=True, whole=True),
        Number("LEARNING_RATE", "--learning-rate", "Learning rate", "At its peak.", advanced=True),
        SEED,
        DEVICE,
        OVERWRITE,
    ),
    "Tuned model",
    raster=False,
)
EVAL = Command(
    "eval",
    "Score a model",
    "Scores a model on the ground that a dataset holds out, beside baselines that use no model. It writes "
    "metrics.json, and a report with pictures that opens from the Results Viewer.",
    (DATASET, *SAMPLING, *LOOK, OVERWRITE),
    "Evaluation",
    raster=False,
)
COMMANDS = (SYNTH, SUPERRES, RENDER, FETCH, BUILD_DATASET, TRAIN, EVAL)
