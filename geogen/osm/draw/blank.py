"""What lies where the map says nothing: gardens round buildings, verges, quays and wide unmapped land.

Decided on a lattice fixed to the plane, from nearby features only, so every window agrees.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from geogen.osm.draw.lattice import Lattice
from geogen.osm.draw.scanline import Edges, join
from geogen.osm.draw.view import View, moved

_CELL = 3.0
_GARDEN = 25.0
_WIDE = 20.0
"""Blank ground is wide where a disc of this radius fits..."""
_FIELD = 36.0
_NEAR_FIELD = 60.0
"""...this near to room for a field-sized disc, so that no small round field appears in a town."""
_SMOOTHING = 3

_QUAY = 24.0
_NEAR_PIER = 110.0

OPEN, GARDEN, QUAY = range(3)
OTHER, HOUSE, SEA, PIER = range(1, 5)


def cell_metres(view: View) -> float:
    """The lattice's step, which grows for coarse pixels so that a wide window stays cheap."""
    return _CELL * min(max(1, round(view.pixel_metres / _CELL)), 100)


def reach(view: View) -> float:
    """No feature further away than this changes blank ground."""
    return _GARDEN + _FIELD + _NEAR_FIELD + _WIDE + (_SMOOTHING + 6) * cell_metres(view)


def narrow_ground(outlines: Edges, roles: NDArray[np.int64], view: View) -> Edges:
    """Outlines, owned by OPEN, GARDEN and QUAY, of all in view that is not wide and blank.

    `roles` says which features are a HOUSE, the SEA, a PIER or OTHER.
    """
    cell = cell_metres(view)
    lattice = Lattice.over(view.bounds(reach(view)), cell)
    drawn = lattice.fill(outlines.owned_by(roles))
    gardens = _distance(drawn == HOUSE, cell) <= _GARDEN
    room = _distance(gardens | (drawn > 0), cell)
    centres = (room > _WIDE) & (_distance(room > _FIELD, cell) <= _NEAR_FIELD)
    # Growing back a little further lets fields reach the roads and most of the way into corners.
    wide = _distance(centres, cell) <= _WIDE + 2 * cell
    traced = [_trace(~wide, OPEN), _trace(gardens, GARDEN)]
    if SEA in roles and PIER in roles:
        harbour = _distance(drawn == PIER, cell) <= _NEAR_PIER
        traced.append(_trace(harbour & ~wide & (_distance(drawn == SEA, cell) <= _QUAY), QUAY))
    return moved(join(traced), lambda cells: lattice.to_plane(cells + 0.5 + 0.5j))


def _distance(mask: NDArray[np.bool_], cell: float) -> NDArray[np.floating]:
    """Metres to the nearest cell of the mask, less a trifle so that no threshold meets a tie."""
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) * cell - 0.01


def _trace(mask: NDArray[np.bool_], owner: int) -> Edges:
    """The mask's outlines through its border cells, with the stair steps averaged away."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    points = np.concatenate([np.empty((0, 1, 2)), *contours]).view(np.complex128).ravel()
    lengths = np.array([len(contour) for contour in contours], np.int64)
    first, length = (lengths.cumsum() - lengths).repeat(lengths), lengths.repeat(lengths)
    along = np.arange(len(points)) - first
    shifts = np.arange(-_SMOOTHING, _SMOOTHING + 1)[:, None]
    smooth = points[first + (along + shifts) % length].mean(axis=0)
    return Edges(smooth, smooth[first + (along + 1) % length], np.full(len(points), owner))
