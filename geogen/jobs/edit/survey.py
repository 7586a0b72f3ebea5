"""What the photo looks like around a change: its colours, its sun and its grain."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox

from geogen.core.landcover import COVERS, Layout
from geogen.core.masks import Mask, grown
from geogen.jobs.edit.changes import Changes
from geogen.jobs.edit.grain import grain_of, texture
from geogen.jobs.edit.photo import Photo
from geogen.jobs.edit.shadows import Sun, find_sun
from geogen.osm.source import MapSource

KINDS = np.array([cover.kind for cover in COVERS])
IS_WOODS = np.isin([cover.name for cover in COVERS], ["forest", "scrub", "hedge"])
IS_OPEN = (KINDS == "ground") & ~IS_WOODS

_NATURAL = np.array([cover.natural for cover in COVERS], np.float32)
_SIDE = 384
_MOST_SPOTS = 4
_LEAST_PIXELS = 200
_USUAL_MEDIAN = 110.0


@dataclass(frozen=True)
class Survey:
    """Colours run from 0 to 255."""

    gain: float
    """From the photo's values to colour."""
    covers: NDArray[np.float32]
    """Each cover's colour here, or else its natural one in the photo's tones."""
    is_seen: Mask
    roofs: NDArray[np.float32]
    ground: NDArray[np.float32]
    """The colour of sunlit open land."""
    black: NDArray[np.float32]
    sun: Sun
    to_bands: NDArray[np.float32]
    """(4, bands): from red, green, blue and 1 to the values of the photo's bands."""
    texture: float
    """Of plain open land."""
    grain: float


def survey(photo: Photo, before: MapSource, changes: Changes, site: shapely.Polygon, res: float) -> Survey:
    """From a few squares of the site, so that its size adds nothing to the cost."""
    count = min(_MOST_SPOTS, math.ceil(site.length / (4 * _SIDE * res)))
    rim = [site.exterior.interpolate(step / count, normalized=True) for step in range(count)]
    squares = [
        _square(point, res, changes) for point in (rim if count > 1 else [site.representative_point()])
    ]
    values, present = (np.concatenate(parts) for parts in zip(*map(photo.on, squares), strict=True))
    layouts = [before.layout(square) for square in squares]
    covers = np.concatenate([layout.covers[layout.pixel_regions()] for layout in layouts])
    usable = present if present.any() else ~present

    median = float(np.median(values[usable][:, photo.rgb]))
    gain = 1.0 if photo.scene.dtype == np.uint8 or median <= 0 else _USUAL_MEDIAN / median
    colour = values[..., photo.rgb] * np.float32(gain)
    grey = colour.mean(2)
    land = usable & IS_OPEN[covers]
    land = land if land.sum() > _LEAST_PIXELS else usable & (KINDS[covers] != "building")
    land = land if land.any() else usable
    lit = grey >= 0.8 * np.median(grey[land])
    # Roads that trees or shadows hide must not lend their colour.
    own = usable & np.where(np.isin(KINDS, ["road", "path", "paved"])[covers], lit & ~is_green(colour), True)
    sizes = np.bincount(covers[own], minlength=len(COVERS))
    is_seen = sizes >= _LEAST_PIXELS
    seen = np.array([np.median(colour[own & (covers == cover)], 0) for cover in np.flatnonzero(is_seen)])
    colours = _NATURAL.copy()
    if is_seen.any():
        colours *= np.median((seen / _NATURAL[is_seen]).mean(1)).clip(0.65, 1.35)
        colours[is_seen] = seen
    wooded = (usable & IS_OPEN[covers]).sum() <= _LEAST_PIXELS

    parts = zip(layouts, np.split(colour, count), np.split(usable, count), strict=True)
    roofs = np.concatenate([_roof_colours(*part) for part in parts])
    ground = colours[0] if wooded else np.median(colour[land & lit], 0)
    sample = np.s_[:: max(1, int(usable.sum()) // 20_000)]
    return Survey(
        gain,
        colours,
        is_seen,
        # A roof that looks like the land is in shade, or lies beside its footprint.
        roofs[(roofs.mean(1) > ground.mean()) & (np.linalg.norm(roofs - ground, axis=1) > 55)],
        ground,
        np.percentile(colour[usable][sample], 0.5, 0).astype(np.float32),
        find_sun(grey, usable, KINDS[covers] == "building", before.plane.centre[1]),
        _to_bands(colour[usable][sample], values[usable][sample], photo.rgb, gain),
        float(np.percentile(texture(colour)[1][land & lit], 18)),
        grain_of(photo, squares[0], res),
    )


def _square(middle: shapely.Point, res: float, changes: Changes) -> GeoBox:
    left, top = round(middle.x / res) - _SIDE // 2, round(middle.y / res) + _SIDE // 2
    return GeoBox((_SIDE, _SIDE), Affine(res, 0, left * res, 0, -res, top * res), changes.added.crs)


def is_green(colour: NDArray[np.float32]) -> Mask:
    return colour[..., 1] > np.maximum(colour[..., 0], colour[..., 2]) + 2


def _roof_colours(layout: Layout, colour: NDArray[np.float32], usable: Mask) -> NDArray[np.float32]:
    """Of the mapped buildings that the photo shows in the open."""
    regions = layout.pixel_regions()
    inner = usable & ~grown((KINDS[layout.covers] != "building")[regions], 1)
    owners, count = regions[inner], len(layout.covers)
    sizes = np.bincount(owners, minlength=count)
    smooth = cv2.medianBlur(np.ascontiguousarray(colour), 3)[inner]
    means = np.stack([np.bincount(owners, band, count) for band in smooth.T], 1) / sizes.clip(1)[:, None]
    return means[(sizes >= 25) & ~is_green(means)].astype(np.float32)


def _to_bands(
    colour: NDArray[np.float32], values: NDArray[np.float32], rgb: list[int], gain: float
) -> NDArray[np.float32]:
    """Bands that the model does not draw, such as near infrared, follow the colour as in the photo."""
    terms = np.column_stack([colour, np.ones(len(colour))])
    matrix = np.linalg.lstsq(terms, values)[0].astype(np.float32)
    matrix[:, rgb] = 0
    matrix[range(3), rgb] = 1 / gain / rgb.count(rgb[0])
    return matrix
