"""Which files of a folder geogen wrote, by what the folder's own index says. It deletes no others."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from geogen.core.formats import ZARR_INDEX

DESKTOP_FILES = (".DS_Store", "Thumbs.db", "desktop.ini", ".directory")
"""File managers leave these in any folder that is opened. They move to the folder that replaces it."""


def foreign_file(folder: Path, marker: str) -> Path | None:
    """Something in the folder that is no part of the result which `marker` stands for."""
    try:
        own = _OWN_FILES[marker](folder)
    except OSError, ValueError, LookupError, TypeError, AttributeError:  # somebody else's index
        own = set()
    own |= {f"{name}.aux.xml" for name in own if name.endswith((".png", ".jpg"))}
    folders = {parent.as_posix() for name in own for parent in Path(f"{name}_").parents}
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        known = name in folders if path.is_dir() else name in own or path.name in DESKTOP_FILES
        if path.is_symlink() or not known:
            return path
    return None


def _scores(folder: Path) -> set[str]:
    metrics, report = json.loads((folder / "metrics.json").read_bytes()), folder / "report.html"
    if not (metrics["geogen"] and metrics["model"]["sha256"]):
        return set()
    titled = report.is_file() and f"geogen {metrics['task']} report</title>".encode() in report.read_bytes()
    return {"metrics.json", "report.html"} if titled else {"metrics.json"}


def _dataset(folder: Path) -> set[str]:
    manifest = json.loads((folder / "manifest.json").read_bytes())
    if not (manifest["format"] and manifest["build"].keys() & {"geogen", "jpeg_quality"}):
        return set()
    chips = {f"{chip['split']}/{chip['id']}.npz" for chip in manifest["chips"]}
    sheet = set() if "jpeg_quality" in manifest["build"] else {"contact-sheet.png"}  # a packed copy has none
    return {"manifest.json", "footprints.geojson", "train/", "val/", *sheet, *chips}


def _model(folder: Path) -> set[str]:
    card = json.loads((folder / "card.json").read_bytes())
    if not card["training"][-1]["command"].startswith("geogen train "):
        return set()
    weights = {"model.safetensors"}
    if (card["preset"], card["task"]) == ("sd21", "synth"):
        parts = ("config.json", "diffusion_pytorch_model.safetensors")
        weights = {f"{branch}/{part}" for branch in ("map", "wavelet") for part in parts}
    history = folder / "samples" / "history.json"
    steps = [entry["step"] for entry in json.loads(history.read_bytes())] if history.exists() else []
    return {"card.json", *weights, "samples/history.json", *(f"samples/{step:06}.jpg" for step in steps)}


def _zarr(folder: Path) -> set[str]:
    arrays = json.loads((folder / ".zattrs").read_bytes())["GEOGEN_ARRAYS"].split()
    parts = (path for array in arrays for path in (folder / array).glob("*"))
    own = (path for path in parts if re.fullmatch(r"\.zarray|\.zattrs|\d+(\.\d+)?", path.name))
    return {ZARR_INDEX, ".zattrs", ".zgroup", *(path.relative_to(folder).as_posix() for path in own)}


_OWN_FILES: dict[str, Callable[[Path], set[str]]] = {
    "metrics.json": _scores,
    "manifest.json": _dataset,
    "footprints.geojson": _dataset,
    "card.json": _model,
    ZARR_INDEX: _zarr,
}
