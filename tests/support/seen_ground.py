"""Made-up scenes and photos of the sample village's ground."""

import numpy as np
from affine import Affine
from odc.geo.geobox import GeoBox

from tests.support.scenes import write
from tests.support.village import CRS, EAST, NORTH, bounds

SOIL = np.array([0.16, 0.11, 0.07, 0.25])
"""The reflectance of a bare field: red, green, blue and near infrared."""
BANDS = ("B04", "B03", "B02", "B08")


def grid_over(x, y, width, height, res=1):
    return GeoBox.from_bbox(bounds(x, y, width, height), CRS, resolution=res)


def soil(side=200, seed=0):
    return SOIL[:, None, None] * np.random.default_rng(seed).normal(1, 0.02, (side, side))


def write_scene(path, reflectance, classes=None, corner=(-500, 1500), **options):
    """At 10 m, in digital numbers, with its top left corner at a place in the village."""
    pixels = np.concatenate([reflectance * 10_000, *([] if classes is None else [classes[None]])])
    place = {"crs": CRS, "transform": Affine(10, 0, EAST + corner[0], 0, -10, NORTH + corner[1])}
    return write(path, pixels.round().astype("uint16"), (*BANDS, "SCL")[: len(pixels)], **place | options)


def disc(side, row, column, radius):
    """1 within the radius, falling to 0 over four pixels."""
    return (
        (radius - np.hypot(*(np.mgrid[:side, :side] - np.array([row, column])[:, None, None]))) / 4 + 1
    ).clip(0, 1)
