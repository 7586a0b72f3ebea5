"""A raster resampled to every level of web tiles that shows it."""

import math
from functools import partial
from pathlib import Path

import mercantile
import numpy as np
import rasterio
from affine import Affine
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from rasterio.io import DatasetReader

from geogen.core.progress import Progress
from geogen.mosaic.job import Patch, Window
from geogen.mosaic.write.drafts import Draft
from geogen.mosaic.write.pictures import picture_of
from geogen.mosaic.write.tiles import MAX_ZOOM, TILE, Level, write_tiles

_SMALLEST_SIDE = 32
"""Of the raster on the lowest level, in pixels."""
_TOLERANCE = 0.1
"""Of a level: tiles may be 7% coarser than the raster, which spares four times as many."""


def levels_of(grid: GeoBox) -> list[Level]:
    """From the level where the raster is a thumbnail to the first that keeps its detail."""
    degrees = _degrees(grid)
    Level.over(degrees, 0)  # refuses what tiles do not reach
    native = _native_zoom(grid)
    finest = min(max(math.ceil(native - _TOLERANCE), 0), MAX_ZOOM)
    lowest = min(max(math.ceil(native - math.log2(max(grid.shape) / _SMALLEST_SIDE)), 0), finest)
    return [Level.over(degrees, zoom) for zoom in range(lowest, finest + 1)]


def write_pyramid(draft: Draft, path: Path, progress: Progress) -> None:
    from geogen.mosaic.remap import remapped  # OpenCV would slow the start of every run

    picture = picture_of(draft, path.parent, progress, masked=True)
    grid, classes = draft.raster.grid, draft.raster.bands[0].categorical
    native = _native_zoom(grid)
    with rasterio.open(picture.path) as file:
        overviews = len(file.overviews(1))

    def draw(sheet: GeoBox) -> Patch:
        zoom = math.log2(mercantile.CE / TILE / sheet.affine.a)
        halvings = min(round(native - zoom), overviews)
        with rasterio.open(
            picture.path, **({"overview_level": halvings - 1} if halvings > 0 else {})
        ) as file:
            source = GeoBox(file.shape, grid.affine @ Affine.scale(2 ** max(halvings, 0)), grid.crs)
            pixels = remapped(source, sheet, partial(_rgba, file), nearest=classes)
        return Patch(pixels[:3], pixels[3] > 0)

    write_tiles(path, levels_of(grid), draw, picture.raster.tags, progress, _degrees(grid))


def _rgba(file: DatasetReader, part: Window) -> NDArray[np.uint8]:
    return np.concatenate([file.read(window=part.ranges), file.read_masks([1], window=part.ranges)])


def _degrees(grid: GeoBox) -> tuple[float, float, float, float]:
    return grid.footprint("EPSG:4326").boundingbox.bbox


def _native_zoom(grid: GeoBox) -> float:
    """The level, not a whole one, whose pixels are as large as the grid's."""
    pixel = math.sqrt(grid.footprint("EPSG:3857").area / math.prod(grid.shape))
    return math.log2(mercantile.CE / TILE / pixel)
