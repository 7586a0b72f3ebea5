"""Pix2Pix's `maps`: each picture is a square of aerial imagery beside the same square of map."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from geogen.datasets.folder import MAP_MARGIN, Chip, ChipRecord
from geogen.datasets.importers.layout import Import, chip_id, reading, splits
from geogen.errors import InputError

RES = 0.9
"""The files do not say; this is a web map's zoom 17 at New York, where they were taken."""
_PICTURES = {".jpg", ".jpeg", ".png"}
_GEOREFERENCING = {".xml", ".wld", ".jgw", ".jpgw", ".pgw", ".pngw", ".tif", ".tiff", ".jp2", ".vrt"}
_SAMPLES = 16
_SMOOTHER = 2
"""A map's pixels differ from their neighbours at least this many times less than imagery's do."""


def open_pix2pix(folder: Path, files: list[Path], res: float | None) -> Import | None:
    pictures = [path for path in files if path.suffix.lower() in _PICTURES]
    if not pictures or any(path.suffix.lower() in _GEOREFERENCING for path in files):
        return None
    samples = [halves for path in pictures[:: len(pictures) // _SAMPLES + 1] if (halves := _halves(path))]
    if not samples:
        return None
    left, right = (sum(map(_roughness, side)) for side in zip(*samples, strict=True))
    if _SMOOTHER * min(left, right) >= max(left, right):
        return None
    paths = {chip_id(folder, path): path for path in pictures}

    def read(record: ChipRecord) -> Chip:
        halves = _halves(paths[record.id])
        if halves is None:
            raise InputError(f"{paths[record.id]} is not two squares side by side like the rest. Remove it.")
        image, drawn = halves if left > right else halves[::-1]
        margins = ((MAP_MARGIN, MAP_MARGIN), (MAP_MARGIN, MAP_MARGIN), (0, 0))
        return Chip(image.copy(), np.ones(image.shape[:2], bool), map=np.pad(drawn, margins, "edge"))

    records = [ChipRecord(*each, "pix2pix") for each in zip(paths, splits(folder, pictures), strict=True)]
    credit = "Pictures in the layout of Pix2Pix's maps (Isola et al., 2017)"
    return Import("Pix2Pix side-by-side maps", credit, res or RES, records, pictures, read)


def _halves(path: Path) -> list[NDArray[np.uint8]] | None:
    with reading(path), Image.open(path) as picture:
        if picture.width != 2 * picture.height:
            return None
        return np.hsplit(np.asarray(picture.convert("RGB")), 2)


def _roughness(half: NDArray[np.uint8]) -> float:
    """The median step between neighbours, which a map's few sharp edges do not move."""
    return float(np.median(np.abs(np.diff(half.mean(2)))))
