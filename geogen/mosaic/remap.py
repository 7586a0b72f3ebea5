"""A picture on a grid of another projection, for showing. Under a mask, GDAL's warper is far slower."""

import math
from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox

from geogen.mosaic.job import Window

_STEP = 32
"""Target pixels between the points that are projected exactly."""


def remapped(
    source: GeoBox, target: GeoBox, read: Callable[[Window], NDArray[np.uint8]], *, nearest: bool
) -> NDArray[np.uint8]:
    """(4, height, width) RGBA on `target`, whose pixels must be about as large as those of `source`.

    `read` gives a window of the source in that form, black where it is clear.
    """
    assert source.crs and target.crs
    rows, columns = ((np.arange(-1, side // _STEP + 2) + 0.5) * _STEP for side in target.shape.yx)
    world = target.crs.transformer_to_crs(source.crs)(*target.pix2wld(*np.meshgrid(columns, rows)))
    with np.errstate(invalid="ignore"):  # beyond the projection's reach
        mesh = np.dstack(source.wld2pix(*world))
    known = mesh[np.isfinite(mesh).all(2)]
    part = Window(0, 0, 0, 0)
    if known.size:
        (left, top), (right, bottom) = known.min(0).tolist(), known.max(0).tolist()
        part = Window(int(top), int(left), math.ceil(bottom - top), math.ceil(right - left)).padded(3)
    part = part.clipped(Window(0, 0, *source.shape.yx))
    if 0 in part[2:]:
        return np.zeros((4, *target.shape.yx), np.uint8)

    local = (mesh - (part.column + 0.5, part.row + 0.5)).astype(np.float32)
    places = cv2.resize(local, None, fx=_STEP, fy=_STEP)[_STEP:, _STEP:][: target.height, : target.width]
    rgba = cv2.remap(
        cv2.merge(list(read(part))),
        np.nan_to_num(places, nan=-9, posinf=-9, neginf=-9),
        None,
        cv2.INTER_NEAREST if nearest else cv2.INTER_CUBIC,
    )
    # Dividing by the alpha keeps clear ground from darkening the pixels beside it.
    planes = np.array(cv2.split(cv2.cvtColor(rgba, cv2.COLOR_mRGBA2RGBA)), np.uint8)
    planes[3] = (planes[3] > 127) * np.uint8(255)
    return planes
