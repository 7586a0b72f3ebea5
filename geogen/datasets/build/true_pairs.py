"""True pairs: a real Sentinel-2 scene, left as it is, and reference imagery brought onto its grid."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from affine import Affine
from odc.geo import Geometry
from odc.geo.geobox import GeoBox

from geogen.aoi.projections import WGS84, projected
from geogen.core.masks import grown
from geogen.datasets.build.cells import Site
from geogen.datasets.build.dropped import CHANGED, CLOUDY
from geogen.datasets.build.matching import REACH, Mask, find_shift, match_radiometry
from geogen.imagery.reference.reader import Pixels
from geogen.imagery.scene import Scene
from geogen.imagery.sentinel2.bands import CLASSES
from geogen.mosaic.job import Window
from geogen.networks.interface import SCALE

OBSCURED = (0, 1, 3, 8, 9, 10)
"""The scene's classes for no data, defects, cloud shadow, cloud and cirrus."""
CLOUD_RIM = 2
"""Coarse pixels around a cloud that its classes miss."""


class Pair(NamedTuple):
    image: Pixels
    valid: Mask
    low: Pixels
    shift: list[float] | None
    dropped: dict[str, int]


def on_scene_grid(site: Site, scene: Scene) -> Site | None:
    """The site on the scene's own pixels divided by `SCALE`, or None if the scene misses it."""
    assert site.outline and scene.grid.crs
    shared = projected(scene.grid.extent, WGS84).geom & site.outline
    if not shared.area:
        return None
    pixels = projected(Geometry(shared, WGS84), scene.grid.crs).transform(~scene.grid.transform).boundingbox
    rows = slice(max(0, math.floor(pixels.bottom)), math.ceil(pixels.top))
    part = scene.grid[rows, max(0, math.floor(pixels.left)) : math.ceil(pixels.right)]
    grid = GeoBox(
        (part.height * SCALE, part.width * SCALE), part.transform @ Affine.scale(1 / SCALE), part.crs
    )
    return replace(site, grid=grid, outline=shared, align=SCALE)


def true_pair(read: Callable[[GeoBox], tuple[Pixels, Mask]], scene: Scene, grid: GeoBox) -> Pair:
    """`read` gives the reference imagery on any grid. It is resampled once, already shifted."""
    low, clear = _read_scene(scene, grid)
    wide, wide_valid = read(grid.pad(REACH))
    inner = np.s_[REACH:-REACH, REACH:-REACH]
    shift = find_shift(wide, wide_valid, low, clear)
    if shift is None:
        image, covered, same = wide[inner], wide_valid[inner], np.zeros_like(clear)
    else:
        image, covered = read(grid.translate_pix(*shift))
        low = low[..., : image.shape[2]]
        image, same = match_radiometry(image[..., : low.shape[2]], covered, low, clear)
    clear, same = (mask.repeat(SCALE, 0).repeat(SCALE, 1) for mask in (clear, same))
    dropped = {CLOUDY: int((covered & ~clear).sum()), CHANGED: int((covered & clear & ~same).sum())}
    coarse_shift = [round(distance / SCALE, 3) for distance in shift] if shift else None
    return Pair(image * covered[..., None], covered & same, low, coarse_shift, dropped)


def _read_scene(scene: Scene, grid: GeoBox) -> tuple[Pixels, Mask]:
    """The `SLOTS` that the scene has, scaled as a model gets them, and where they are clear."""
    column, row = ~scene.grid.transform @ grid.transform @ (0, 0)
    window = Window(round(row), round(column), grid.height // SCALE, grid.width // SCALE)
    slots = [index for index in scene.slots if index is not None]
    classes = [index for index, band in enumerate(scene.bands) if band.id == CLASSES]
    measured = scene.read(window, slots + classes)
    clear = np.all([measured[index].usable for index in slots], axis=0)
    black, white = np.array([scene.levels[index] for index in slots], np.float32).T
    low = (np.dstack([measured[index].values for index in slots]) - black) / (white - black)
    low = np.where(clear[..., None], low, 0).astype(np.float32)
    for layer in map(measured.__getitem__, classes):
        under = np.ix_(layer.rows.under(0, window.height, 1), layer.columns.under(0, window.width, 1))
        clear &= ~grown(np.isin(layer.values, OBSCURED)[under], CLOUD_RIM)
    return low, clear
