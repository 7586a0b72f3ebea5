"""Gardens and rough ground, as the network is shown them where no scene says what is there.

A local network spreads its trees evenly, so it is told where some stand. And in training these covers lie
only close to buildings and roads: on an expanse of either it draws a lattice, so it is shown grass there.
"""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from geogen.core.hashing import mix, uniform
from geogen.core.landcover import COVER_INDEX, COVERS, SUPERSAMPLING, Layout
from geogen.networks.interface import SCENE_CELL, Origin

_IS_GARDEN = np.array([cover.name in ("residential", "open") for cover in COVERS])
_ADDED_COVERS = np.array([COVER_INDEX["grass"], COVER_INDEX["hedge"]], np.uint8)
_CELL = 2
_WIDEST, _FRINGE = 36, 14
"""In pixels: the radius of the largest disc that a garden may hold, and what is left round an expanse."""
_PATTERN = 701
"""The trees repeat after this many pixels."""
_PIXELS_A_TREE = 900
_CROWNS = (3.5, 10.5)


def planted(layout: Layout, seed: int, origin: Origin, seen: NDArray[np.bool_] | None = None) -> Layout:
    """`seen` is by scene cell. The result is exact from 60 pixels inside the edge, for an even origin."""
    regions, grass = layout.regions.copy(), len(layout.covers)
    is_garden = _IS_GARDEN[layout.covers]
    if (vacant := _expanses(is_garden[regions[:: _CELL * SUPERSAMPLING, :: _CELL * SUPERSAMPLING]])).any():
        if seen is not None:
            vacant &= ~_enlarged(seen, SCENE_CELL // _CELL)
        regions[_enlarged(vacant, _CELL * SUPERSAMPLING)] = grass

    crowns = _crowns(seed % 2**63)
    for axis, (start, size) in enumerate(zip(origin, regions.shape, strict=True)):
        crowns = crowns.take((np.arange(size) + start * SUPERSAMPLING) % (_PATTERN * SUPERSAMPLING), axis)
    if seen is not None:
        crowns &= ~_enlarged(seen, SCENE_CELL * SUPERSAMPLING)
    # The plots of infill have their own trees.
    takes_trees = np.append(is_garden & ~(layout.invented & (layout.keys != 0)), True)
    places = np.flatnonzero(crowns)
    regions.put(places[takes_trees[regions.take(places)]], grass + 1)
    zeros = np.zeros(2, np.float32)
    return layout.extended(
        Layout(regions, _ADDED_COVERS, zeros.astype(np.uint64), zeros, zeros, invented=zeros == 0)
    )


def _expanses(gardens: NDArray[np.bool_]) -> NDArray[np.bool_]:
    middles = cv2.distanceTransform(gardens.view(np.uint8), cv2.DIST_L2, 5) * _CELL > _WIDEST
    if not middles.any():
        return middles
    return cv2.distanceTransform((~middles).view(np.uint8), cv2.DIST_L2, 5) * _CELL < _WIDEST - _FRINGE


def _enlarged(mask: NDArray[np.bool_], factor: int) -> NDArray[np.bool_]:
    return mask.repeat(factor, 1).repeat(factor, 0)


@lru_cache(maxsize=2)
def _crowns(seed: int) -> NDArray[np.bool_]:
    """One repeat of the pattern, in samples."""
    side, keys = _PATTERN * SUPERSAMPLING, mix(np.arange(_PATTERN**2 // _PIXELS_A_TREE), seed)
    radii = np.interp(uniform(keys, 0) ** 2, (0, 1), _CROWNS) * SUPERSAMPLING / 2
    reach = int(_CROWNS[1] * SUPERSAMPLING / 2)
    offsets = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1)
    trees, inside = np.nonzero(np.hypot(*offsets) < radii[:, None])
    rows, columns = (
        uniform(keys, draw, 0, side).astype(int)[trees] + offsets[draw - 1, inside] for draw in (1, 2)
    )
    crowns = np.zeros((side, side), bool)
    crowns[rows % side, columns % side] = True
    return crowns
