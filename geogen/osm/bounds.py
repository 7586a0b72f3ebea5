"""A box, in degrees or on a plane."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Bounds = tuple[float, float, float, float]
"""West, south, east and north."""

type Region = Sequence[Bounds] | None
"""Boxes in degrees; None for everywhere."""


def envelope(boxes: ArrayLike) -> Bounds:
    corners = np.reshape(boxes, (-1, 2))
    (west, south), (east, north) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
    return west, south, east, north


def extent(boxes: ArrayLike) -> list[Bounds]:
    """The box in degrees around these: none for none, and two where it crosses the 180th meridian."""
    boxes = np.reshape(boxes, (-1, 4))
    if not len(boxes):
        return []
    west, south, east, north = envelope(boxes)
    before, beyond = boxes[:, 0] > 90, boxes[:, 2] < -90
    if east - west > 180 and (before | beyond).all():
        return [
            (envelope(boxes[before])[0], south, 180, north),
            (-180, south, envelope(boxes[beyond])[2], north),
        ]
    return [(west, south, east, north)]


def padded(box: Bounds, degrees: float) -> Bounds:
    west, south, east, north = box
    return west - degrees, south - degrees, east + degrees, north + degrees


def meeting(boxes: NDArray[np.float64], region: Region) -> NDArray[np.bool_]:
    """Which rows of an (n, 4) array meet the region."""
    found = np.full(len(boxes), region is None)
    for west, south, east, north in region or ():
        found |= (
            (boxes[:, 2] >= west) & (boxes[:, 3] >= south) & (boxes[:, 0] <= east) & (boxes[:, 1] <= north)
        )
    return found
