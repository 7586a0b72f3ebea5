"""Housing land and rough ground with nothing on it.

In training, these covers lie only close to buildings and roads. Given an expanse of either, the network
repeats one mark in a lattice, so it is shown grass there.
"""

import cv2
import numpy as np

from geogen.core.landcover import COVER_INDEX, COVERS, SUPERSAMPLING, Layout

_NARROW_ONLY = np.array([cover.name in ("residential", "open") for cover in COVERS])
_CELL = 2
_WIDEST, _FRINGE = 34, 12
"""In pixels: the radius of the largest disc that such ground may hold, and what is left round an expanse."""


def with_vacant_land_as_grass(layout: Layout) -> Layout:
    """Exact from 60 pixels inside the edge, in a window whose origin is even."""
    step = _CELL * SUPERSAMPLING
    empty = _NARROW_ONLY[layout.covers][layout.regions[::step, ::step]]
    middles = cv2.distanceTransform(empty.view(np.uint8), cv2.DIST_L2, 5) * _CELL > _WIDEST
    if not middles.any():
        return layout
    vacant = cv2.distanceTransform((~middles).view(np.uint8), cv2.DIST_L2, 5) * _CELL < _WIDEST - _FRINGE
    height, width = layout.regions.shape
    samples = vacant.repeat(step, 0).repeat(step, 1)[:height, :width]
    nothing = np.zeros(1, np.float32)
    grass = np.array([COVER_INDEX["grass"]], np.uint8)
    regions = np.where(samples, np.int32(len(layout.covers)), layout.regions)
    return layout.extended(
        Layout(regions, grass, np.zeros(1, np.uint64), nothing, nothing, invented=np.ones(1, bool))
    )
