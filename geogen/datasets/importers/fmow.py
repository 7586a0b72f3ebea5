"""Functional Map of the World: `CLASS/SITE/NAME_rgb.jpg`, each with `NAME_rgb.json` beside it."""

import json
from datetime import datetime
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import rasterio
import shapely
from numpy.typing import NDArray
from PIL import Image, ImageOps
from PIL.JpegImagePlugin import JpegImageFile
from rasterio.enums import Resampling

from geogen.datasets.folder import Chip, ChipRecord
from geogen.datasets.importers.layout import Import, chip_id, reading, splits
from geogen.errors import InputError
from geogen.networks.interface import SCALE, Metadata

SIZE = 512
_SENTINEL_BANDS = 13
_SENTINEL_RGB = (4, 3, 2)
_CREDIT = "Functional Map of the World (Christie et al., 2018), imagery © DigitalGlobe"
_SENTINEL_CREDIT = "fMoW-Sentinel (Cong et al., 2022), contains modified Copernicus Sentinel data"


def open_fmow(folder: Path, files: list[Path], sentinel: Path | None) -> Import | None:
    notes = {path for path in files if path.name.endswith("_rgb.json")}
    pictures = [path for path in files if path.name.endswith("_rgb.jpg")]
    if not notes or not pictures:
        return None
    lows = _sentinel_files(sentinel, pictures) if sentinel else {}
    pictures = list(lows) or pictures
    paths = {chip_id(folder, path): path for path in pictures}
    records = []
    # All the dates of a site lie in one folder, and so in one split.
    for (name, path), split in zip(paths.items(), splits(folder, [p.parent for p in pictures]), strict=True):
        with reading(path.with_suffix(".json")):
            # Python writes a missing number as NaN.
            fields = json.loads(path.with_suffix(".json").read_bytes(), parse_constant=lambda _: None)
            metadata, label = _describe(fields, whole=bool(lows))
        records.append(ChipRecord(name, split, "fmow", metadata=metadata, label=label))
    sizes = [record.metadata.pixel_size for record in records if record.metadata.pixel_size]
    if not sizes:
        raise InputError(f"No metadata in {folder} has gsd, img_width and img_height. Use fMoW's own files.")

    def read(record: ChipRecord) -> Chip:
        path = paths[record.id]
        image = _resized(path, whole=bool(lows))
        low = _true_low(lows[path], image) if lows else None
        return Chip(np.asarray(image), np.ones((SIZE, SIZE), bool), low=low)

    credit = f"{_CREDIT}; {_SENTINEL_CREDIT}" if lows else _CREDIT
    used = [*pictures, *(path.with_suffix(".json") for path in pictures), *lows.values()]
    return Import("fMoW images", credit, round(median(sizes) / SCALE, 3), records, used, read)


def _describe(fields: Any, whole: bool) -> tuple[Metadata, str | None]:
    """Releases differ in what they hold: the challenge's has no place, and its test set no class."""
    fields = dict(fields)
    box = dict(next(iter(fields.get("bounding_boxes") or []), {}))
    longitude = latitude = pixel_size = None
    if outline := fields.get("raw_location") or box.get("raw_location"):
        shape = shapely.from_wkt(outline, on_invalid="ignore")
        if shape is None or shape.is_empty:
            raise ValueError("raw_location is not a polygon")
        longitude, latitude = round(shape.centroid.x, 5), round(shape.centroid.y, 5)
    if all(fields.get(key) for key in ("gsd", "img_width", "img_height")):
        sides = float(fields["img_width"]), float(fields["img_height"])
        pixel_size = round(float(fields["gsd"]) * (sum(sides) / 2 if whole else min(sides)) / SIZE * SCALE, 4)
    cloud_cover = None if fields.get("cloud_cover") is None else float(fields["cloud_cover"])
    day = datetime.fromisoformat(fields["timestamp"]).timetuple()[:3] if fields.get("timestamp") else ()
    return Metadata(longitude, latitude, pixel_size, cloud_cover, *day), box.get("category")


def _resized(path: Path, whole: bool) -> Image.Image:
    """The central square, or for a true pair the whole picture, as the paper takes them."""
    # Opened as a JPEG to be decoded at a fraction of its size: airports pass `Image.open`'s pixel limit.
    with reading(path), JpegImageFile(path) as picture:
        picture.draft("RGB", (2 * SIZE, 2 * SIZE))
        colour = picture.convert("RGB")
    return colour.resize((SIZE, SIZE)) if whole else ImageOps.fit(colour, (SIZE, SIZE))


def _sentinel_files(folder: Path, pictures: list[Path]) -> dict[Path, Path]:
    """For each picture whose site has any, the Sentinel-2 file of the same number, or else the first."""
    sites: dict[tuple[str, ...], dict[str, Path]] = {}
    for path in sorted(folder.rglob("[!.]*.tif")):
        sites.setdefault(_site(path), {})[path.stem] = path
    pairs = {
        picture: files.get(picture.stem.removesuffix("_rgb"), next(iter(files.values())))
        for picture in pictures
        if (files := sites.get(_site(picture)))
    }
    if not pairs:
        raise InputError(
            f"{folder} has none of these fMoW sites. Give fMoW-Sentinel's folder of SPLIT/CLASS/SITE/*.tif."
        )
    return pairs


def _site(path: Path) -> tuple[str, ...]:
    """Split, class and site: the numbers of sites start again in each split."""
    return path.absolute().parts[-4:-1]


def _true_low(path: Path, image: Image.Image) -> NDArray[np.uint8]:
    """Sentinel-2's visible bands, brought to the picture's own brightness and contrast."""
    side = SIZE // SCALE
    with reading(path), rasterio.open(path) as source:
        if source.count != _SENTINEL_BANDS:
            raise ValueError(f"it has {source.count} bands, and fMoW-Sentinel has {_SENTINEL_BANDS}")
        bands = source.read(_SENTINEL_RGB, out_shape=(3, side, side), resampling=Resampling.cubic)
    low, wanted = np.nan_to_num(bands.transpose(1, 2, 0).astype(float)), np.asarray(image.reduce(SCALE))
    standard = (low - low.mean((0, 1))) / (low.std((0, 1)) + 1e-9)
    return np.rint(standard * wanted.std((0, 1)) + wanted.mean((0, 1))).clip(0, 255).astype(np.uint8)
