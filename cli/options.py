"""Every option, defined once. One that is not given is not passed on, so defaults live in the functions."""

from inspect import Parameter
from typing import Annotated, Any

import typer


def option(
    flag: str, kind: Any, metavar: str, text: str, *, name: str = "", required: bool = False
) -> Parameter:
    """The keyword is the flag with underscores, unless `name` says otherwise."""
    return _parameter(
        name or flag.removeprefix("--").replace("-", "_"),
        kind,
        typer.Option(flag, metavar=metavar, help=text, show_default=False),
        required,
    )


def switch(flag: str, text: str) -> Parameter:
    return option(flag, bool, "", text)


def argument(name: str, kind: Any, metavar: str, text: str, *, required: bool = True) -> Parameter:
    return _parameter(name, kind, typer.Argument(metavar=metavar, help=text, show_default=False), required)


def out(metavar: str, text: str) -> Parameter:
    return option("--out", str, metavar, text, required=True)


def _parameter(name: str, kind: Any, info: Any, required: bool) -> Parameter:
    if required:
        return Parameter(name, Parameter.KEYWORD_ONLY, annotation=Annotated[kind, info])
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=Annotated[kind | None, info], default=None)


FORMATS = ".tif, .png, .jpg, .mbtiles or .pmtiles"
PICTURE = out("FILE", f"The file to write: {FORMATS}.")
AREA = (
    option("--bbox", str, "W,S,E,N", "The area as a box, in degrees, longitude first."),
    option("--bbox-crs", str, "CRS", "The coordinate system of --bbox, if it is not in degrees."),
    option("--aoi", str, "FILE", "The area as the polygons of a vector file."),
    option("--place", str, "NAME", "The area as a place name, looked up in Nominatim."),
    option("--like", str, "RASTER", "The area as the grid of a raster."),
)
MAX_AREA = option("--max-area", float, "KM2", "The size limit. Default: 500 through Overpass, else 100,000.")
RES = option("--res", float, "METRES", "Pixel size, in metres of ground.")
CRS = option("--crs", str, "CRS", "Of the output. Default: the area's own projected one, else local UTM.")

OSM = (
    option(
        "--osm",
        list[str],
        "FILE",
        "A .osm.pbf, .osm, Overpass reply, Geofabrik shapefiles, or a vector file with OSM tags. "
        "Repeat it to merge several. Without it, Overpass is asked.",
    ),
    option("--overpass-url", str, "URL", "Another Overpass server."),
    switch("--no-map", "Use no OpenStreetMap data."),
)
CHANGES = (
    option("--remove", list[str], "FILE", "Clear what the map has within these polygons. Repeatable."),
    option(
        "--add",
        list[str],
        "COVER=FILE",
        "Draw a vector file as this cover, above the map, such as building=plan.gpkg. Repeatable.",
    ),
    switch("--no-infill", "Invent no buildings where a town has none mapped."),
)
LABELS = option(
    "--labels",
    str,
    "FILE",
    "Also write each pixel's cover (.tif, .png), or the drawn features (.gpkg, .geojson, .fgb).",
)
ALLOW_EMPTY = switch("--allow-empty", "Go on when the map has nothing in the area.")
MAP = option("--map", str, "SOURCE", "A rendered map for sd21 models: GeoTIFF, MBTiles or XYZ template.")
MAP_STYLE = option("--style", str, "NAME", "geogen (the compact model's colours) or carto (standard OSM).")
ZOOM = option("--zoom", str, "LEVELS", "The levels of an .mbtiles or .pmtiles, such as 17 or 14-17.")

SCENES = argument(
    "scene",
    list[str],
    "SCENE",
    "GeoTIFFs, COG addresses, band files, folders, NetCDF, Zarr, .SAFE or .zip.",
    required=False,
)
DATE = option(
    "--date", str, "RANGE", "When to look for Sentinel-2, such as 2024-06 or 2024-06-01/2024-08-31."
)
CATALOG = option(
    "--catalog", str, "NAME|URL", "earth-search (the default), planetary-computer or a STAC API."
)
INPUT_BANDS = option("--bands", list[str], "NAMES", "Names the scene's bands, in order, such as B4,B3,B2,B8.")
FETCHED_BANDS = option("--bands", list[str], "NAMES", "The bands to fetch, such as B4,B3,B2,B8.")
PHOTO_BANDS = option(
    "--bands", list[str], "NAMES", "Names the photo's bands, in order, such as blue,green,red."
)
ONLY = option("--only", list[str], "NAMES", "The bands to write. Default: all.")
GUIDING_SCENE = (
    option(
        "--scene", list[str], "SCENE", "Sentinel-2 of the area, for its true colours and unmapped houses."
    ),
    INPUT_BANDS,
    DATE,
    CATALOG,
)
SAMPLES = option("--samples", int, "N", "Also write each pixel's spread over N draws.")

MODEL = option("--model", str, "MODEL", "A name, folder or hub id. Default: the bundled model.")
BACKBONE = option("--backbone", str, "FOLDER|HUB_ID", "The Stable Diffusion weights under an sd21 model.")
SEED = option("--seed", int, "N", "The same seed gives the same result. Default: 0.")
STEPS = option("--steps", int, "N", "Denoising steps. Default: the model's own.")
DEVICE = option("--device", str, "NAME", "cpu, cuda, cuda:N or mps. Default: the fastest here.")
SAMPLING = (MODEL, BACKBONE, SEED, STEPS, DEVICE)
STYLE = option("--style", str, "NAME", "A landscape from `geogen models`. Default: one that suits the area.")
APPEARANCE = (
    STYLE,
    option("--map-weight", float, "X", "The strength of the map branch."),
    option("--wavelet-weight", float, "X", "The strength of the wavelet branch."),
)
PROMPT = (
    option("--prompt", str, "TEXT", "The text for an sd21 model."),
    option("--guidance", float, "X", "Classifier-free guidance for an sd21 model."),
)
CLUSTER = option("--cluster", str, "ADDRESS", "Run the windows on this Dask scheduler.")
OVERWRITE = switch("--overwrite", "Replace the output if it exists.")
DRY_RUN = switch("--dry-run", "Print the grid, size and likely time, and write nothing.")
JSON = switch("--json", "Print the result as one JSON object.")
RUN = (*SAMPLING, CLUSTER, MAX_AREA, OVERWRITE, DRY_RUN)

PAIRS = (
    option(
        "--imagery",
        str,
        "SOURCE",
        "Reference imagery: a file, a folder of sheets, MBTiles, an XYZ template or a STAC collection.",
        required=True,
    ),
    out("DIR", "The dataset folder to write."),
    *AREA,
    RES,
    option("--collection", str, "ID", "The collection to read, where --imagery is a STAC catalogue."),
    option("--val", str, "SOURCE", "Imagery of other ground for validation, in place of held-out blocks."),
    option("--val-share", float, "X", "The share of ground held out for validation. Default: 0.15."),
    option("--name", str, "TEXT", "The name of this landscape. Default: the folder's."),
    option("--credit", list[str], "TEXT", "Whom to credit for the imagery. Repeatable."),
    MAX_AREA,
    OVERWRITE,
)
TRUE_PAIRS = (
    option("--scene", str, "SCENE", "Pair with this Sentinel-2 scene, in place of a simulated one."),
    INPUT_BANDS,
    DATE,
    CATALOG,
)
CLASS_MAP = option("--osm", list[str], "FILE", "A map that gives each chip a class, for sd21's pretraining.")

VIEWING = (
    argument("raster", str, "RASTER", "The raster to show."),
    argument("other", str, "OTHER", "A second raster of the same ground, to swipe to.", required=False),
    out("FILE", "The .html file to write."),
    option("--bands", list[str], "NAMES", "Names the first raster's bands, in order, such as B4,B3,B2,B8."),
    OVERWRITE,
)

PACKING = (
    argument("dataset", str, "DATASET", "A folder that `geogen dataset` wrote."),
    out("DIR", "The folder of the copy."),
    option("--quality", int, "1-100", "The JPEG quality of its training imagery. Default: 95."),
    switch("--keep-maps", "Keep the carto maps, which only the sd21 preset reads."),
    OVERWRITE,
)

EVALUATION = (
    argument("dataset", list[str], "DATASET", "Folders that `geogen dataset` wrote, all for one task."),
    out("DIR", "The folder for metrics.json and report.html."),
    *SAMPLING,
    *APPEARANCE,
    *PROMPT,
    switch("--sweep", "Also score the paper's other branch weights, and each branch alone."),
    switch("--quick", "Leave out map fidelity and the spread, which take most of the time."),
    option("--fid-weights", str, "FILE", "Inception weights, as safetensors, to add FID."),
    option("--lpips-weights", str, "FILE", "LPIPS weights, as safetensors, to add LPIPS."),
    OVERWRITE,
)

TRAINING = (
    argument("datasets", list[str], "DATASET", "Folders that `geogen dataset` wrote, all for one task."),
    out("DIR", "The model folder to write. The same command resumes a run that was stopped."),
    option("--from", str, "MODEL", "The model to tune. Default: the bundled one.", name="start"),
    option("--preset", str, "NAME", "Start afresh from compact or sd21."),
    BACKBONE,
    option("--steps", int, "N", "Stop after this many steps."),
    option("--minutes", float, "M", "Stop after this long."),
    option("--batch", int, "N", "Crops a step."),
    option("--crop", int, "PIXELS", "The side of a crop."),
    option("--learning-rate", float, "X", "The peak learning rate."),
    option("--accumulate", int, "N", "Batches to a step."),
    option(
        "--without", list[str], "PART", "Leave out map, wavelet, wavevit, caption or metadata. Repeatable."
    ),
    option(
        "--set",
        list[str],
        "NAME=VALUE",
        "A setting of the preset; VALUE is JSON. Repeatable.",
        name="options",
    ),
    SEED,
    DEVICE,
    OVERWRITE,
)
