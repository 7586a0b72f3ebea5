"""A raster's bands at the size that a page can show."""

import io
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from html import unescape
from pathlib import Path
from typing import Any

import mercantile
import numpy as np
from affine import Affine
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from PIL import Image
from pmtiles.reader import MmapSource, Reader
from pmtiles.tile import MagicNumberNotFound, SpecVersionUnsupported, TileType
from rasterio.enums import Resampling

from geogen.core.progress import Progress
from geogen.errors import InputError
from geogen.imagery.scene import Scene
from geogen.imagery.sources import FileSource
from geogen.mosaic.job import Window
from geogen.mosaic.windows import split
from geogen.mosaic.write.tiles import TILE, Level

LONGEST_SIDE = 8192
_BLOCK = 1024


@dataclass(frozen=True)
class Reduced:
    values: NDArray[np.float32]
    """(bands, height, width) as stored, and NaN in gaps."""
    grid: GeoBox
    factor: int
    """How many of the raster's pixels lie along one of these."""


def reduction(part: Window, pixels: float) -> int:
    """The least whole factor that brings the window within so many pixels."""
    height, width = part.height, part.width
    return max(math.ceil(math.sqrt(height * width / pixels)), math.ceil(max(height, width) / LONGEST_SIDE))


def read_scene(scene: Scene, indexes: list[int], part: Window, pixels: float, progress: Progress) -> Reduced:
    """Means of the valid pixels, or for classes the nearest."""
    factor = reduction(part, pixels)
    whole = Window(0, 0, part.height, part.width).coarsened(factor)
    bands = [scene.bands[index] for index in indexes]
    source, classes = bands[0].source, bands[0].info.categorical
    if factor > 1 and isinstance(source, FileSource) and len(scene.sources) == 1:
        with source.opened() as file:
            if file.overviews(1):
                found = file.read(
                    [band.index + 1 for band in bands],
                    window=part.ranges,
                    out_shape=whole[2:],
                    out_dtype="float32",
                    masked=True,
                    resampling=Resampling.nearest if classes else Resampling.average,
                )
                np.copyto(found.data, np.nan, where=found.mask)
                return Reduced(found.data, part.on(scene.grid).zoom_to(whole[2:]), factor)

    values = np.empty((len(indexes), *whole[2:]), np.float32)
    blocks = split(whole, max(_BLOCK // factor, 1)).values()
    for done, block in enumerate(blocks, 1):
        row, column, height, width = block.scaled(factor)
        read = scene.read(Window(part.row + row, part.column + column, height, width), indexes)
        for index, plane in zip(indexes, values, strict=True):
            band = read[index]
            fine = np.where(band.valid, band.values, np.nan).astype(np.float32)
            fine = fine[band.rows.under(0, height, 1)][:, band.columns.under(0, width, 1)]
            plane[block.within(whole)] = fine[::factor, ::factor] if classes else _means(fine, factor)
        progress("Reading", done, len(blocks))
    grid = part.on(scene.grid)
    return Reduced(values, GeoBox(whole[2:], grid.affine @ Affine.scale(factor), grid.crs), factor)


def _means(values: NDArray[np.float32], factor: int) -> NDArray[np.float32]:
    squares = values.reshape(len(values) // factor, factor, -1, factor)
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(squares).sum(1).sum(2) / np.isfinite(squares).sum(1).sum(2, np.float32)


class TileArchive:
    """A PMTiles file of pictures, which GDAL does not read."""

    def __init__(self, path: Path) -> None:
        self.name = path.name
        try:
            with path.open("rb") as file:
                self._reader = Reader(MmapSource(file))
            header, metadata = self._reader.header(), self._reader.metadata()
        except (
            OSError,
            ValueError,
            EOFError,
            IndexError,
            MagicNumberNotFound,
            SpecVersionUnsupported,
        ) as error:
            raise InputError(f"{path} is missing, damaged or not a PMTiles file. Check the path.") from error
        if header["tile_type"] == TileType.MVT:
            raise InputError(f"{self.name} holds vector tiles. Give a raster.")
        self.tags: dict[str, str] = {key: str(value) for key, value in metadata.items()}
        west, south, east, north = (
            header[f"{e}_e7"] / 1e7 for e in ("min_lon", "min_lat", "max_lon", "max_lat")
        )
        self._zooms = range(header["min_zoom"], header["max_zoom"] + 1)
        self._world = Level(self._zooms[-1], Window(0, 0, 0, 0)).world
        left, top = self._world.wld2pix(*mercantile.xy(west, min(north, 85.05)))
        right, bottom = self._world.wld2pix(*mercantile.xy(east, max(south, -85.05)))
        self._part = Window(int(top), int(left), math.ceil(bottom) - int(top), math.ceil(right) - int(left))
        self.grid = self._part.on(self._world)

    def read(self, part: Window, pixels: float) -> Reduced:
        halvings = math.ceil(math.log2(reduction(part, pixels)))
        if halvings >= len(self._zooms):
            raise InputError(f"Even the lowest level of {self.name} is too large for a page. Give a GeoTIFF.")
        moved = part._replace(row=part.row + self._part.row, column=part.column + self._part.column)
        level = Level(self._zooms[-1 - halvings], moved.coarsened(2**halvings))
        values = np.full((3, *level.pixels[2:]), np.nan, np.float32)
        for (row, column), piece in split(level.pixels, TILE).items():
            if (tile := self._tile(level.zoom, column, row)) is not None:
                tile = tile[:, *piece.within(Window(row, column, 1, 1).scaled(TILE))]
                values[:, *piece.within(level.pixels)] = np.where(tile[3] > 127, tile[:3], np.nan)
        return Reduced(values, level.grid, 2**halvings)

    def _tile(self, zoom: int, column: int, row: int) -> NDArray[Any] | None:
        try:
            if (data := self._reader.get(zoom, column, row)) is None:
                return None
            picture = Image.open(io.BytesIO(data)).convert("RGBA").resize((TILE, TILE))
        except (OSError, ValueError, EOFError) as error:
            raise InputError(f"{self.name} is cut short or damaged. Copy or export it again.") from error
        return np.asarray(picture).transpose(2, 0, 1)

    @property
    def credits(self) -> list[str]:
        return tile_credits(self.tags)


def tile_credits(tags: Mapping[str, str]) -> list[str]:
    """Tile files hold theirs as HTML."""
    return (tags.get("CREDITS") or unescape(re.sub("<[^>]*>", "", tags.get("attribution", "")))).split("; ")
