"""The commands that the plugin offers, with their options and help."""

from typing import NamedTuple, Sequence

from .common import (
    ALLOW_EMPTY,
    APPEARANCE,
    AREA,
    BANDS,
    CATALOG,
    CHANGES,
    CLUSTER,
    DATASET,
    DATE,
    DEVICE,
    GRID,
    LABELS,
    MAX_AREA,
    MODEL,
    OSM,
    OVERWRITE,
    RES,
    SAMPLING,
    SEED,
    STEPS,
    STYLE,
)
from .options import Choice, File, Folder, Number, Raster, Text


class Command(NamedTuple):
    name: str
    title: str
    help: str
    options: Sequence[Text]
    output: str
    """The label of OUTPUT."""
    writes: str = "raster"
    """What OUTPUT is: a raster, a page or a folder."""


SCENE_FILES = "Sentinel-2 products (*.zip *.nc)"
SCENE_FOLDERS = "A .SAFE or .zarr folder, or a folder of band files."

SYNTH = Command(
    "synth",
    "Aerial imagery from OpenStreetMap",
    "Generates aerial imagery that lies on the map. Give an extent or polygons, and an OpenStreetMap file if "
    "you have one. With a Sentinel-2 scene, or dates to fetch one, it has the real place's colours.\n"
    "Mapped shapes and the scene's colours are observed. Everything finer is invented.",
    (
        *AREA,
        *OSM,
        Raster("SCENE", "--scene", "Sentinel-2 scene", "For the real place's colours and unmapped houses."),
        File(
            "SCENE_FILE",
            "--scene",
            "Or a zipped product or NetCDF",
            advanced=True,
            filter=SCENE_FILES,
        ),
        Folder("SCENE_FOLDER", "--scene", "Or a folder", SCENE_FOLDERS, advanced=True),
        Text(DATE.name, DATE.flag, "Or dates to search for one", DATE.help),
        CATALOG,
        BANDS,
        *CHANGES,
        *GRID,
        *SAMPLING,
        *APPEARANCE,
        Raster(
            "MAP", "--map", "Rendered map", "For sd21 models: a GeoTIFF or MBTiles of the map.", advanced=True
        ),
        Text("PROMPT", "--prompt", "Prompt", "For sd21 models.", advanced=True),
        Number("GUIDANCE", "--guidance", "Guidance", "For sd21 models.", advanced=True),
        ALLOW_EMPTY,
        CLUSTER,
        MAX_AREA,
        OVERWRITE,
        LABELS,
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
        File("PRODUCT", None, "Or a zipped product or NetCDF", "As downloaded.", filter=SCENE_FILES),
        Folder("FOLDER", None, "Or a folder", SCENE_FOLDERS),
        *AREA,
        DATE,
        CATALOG,
        BANDS,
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
EDIT = Command(
    "edit",
    "Paint a plan into an orthophoto",
    "Paints the layers to add, and the ground to clear, into a real orthophoto, on its own grid and in its "
    "own colours. The rest of the photo stays as it is.\nThe changes are invented, and the file is marked "
    "as a composite.",
    (
        Raster("INPUT", None, "Orthophoto", "A raster file. It is left as it is.", required=True),
        *CHANGES,
        *OSM,
        Text(BANDS.name, BANDS.flag, "Names of the photo's bands", "Such as blue,green,red.", advanced=True),
        MODEL,
        SEED,
        STEPS,
        DEVICE,
        STYLE,
        CLUSTER,
        MAX_AREA,
        OVERWRITE,
        LABELS,
    ),
    "Edited orthophoto",
)
VIEW = Command(
    "view",
    "Make a page to show",
    "Writes one web page that shows a raster, or swipes between two. It works offline, with no GIS, and "
    "opens from the Results Viewer.",
    (
        Raster("INPUT", None, "Raster", "A raster file.", required=True, repeatable=True),
        Raster("OTHER", None, "Raster to swipe to", "Of the same ground.", repeatable=True),
        Text(BANDS.name, BANDS.flag, "Names of the first raster's bands", BANDS.help, advanced=True),
        OVERWRITE,
    ),
    "Page",
    writes="page",
)
RENDER = Command(
    "render",
    "Draw the map",
    "Draws the map that the imagery is generated from. Use it to check what the model will see.",
    (
        *AREA,
        *OSM,
        *CHANGES,
        *GRID,
        SEED,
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
    writes="folder",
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
    writes="folder",
)
EVAL = Command(
    "eval",
    "Score a model",
    "Scores a model on the ground that a dataset holds out, beside baselines that use no model. It writes "
    "metrics.json, and a report with pictures that opens from the Results Viewer.",
    (DATASET, *SAMPLING, *APPEARANCE, OVERWRITE),
    "Evaluation",
    writes="folder",
)
COMMANDS = (SYNTH, SUPERRES, EDIT, VIEW, RENDER, FETCH, BUILD_DATASET, TRAIN, EVAL)
