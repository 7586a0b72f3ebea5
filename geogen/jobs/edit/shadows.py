"""Where the photo's sun is, and where things cast their shadows."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from geogen.core.masks import Mask

_LEAST_RIM = 400
"""Pixels beside buildings. Fewer show no sun."""
_LEAST_CONTRAST = 0.04


def shadow_direction(grey: NDArray[np.float32], usable: Mask, buildings: Mask, latitude: float) -> float:
    """The side on which a north-up picture's buildings are darkest, in radians anticlockwise from east.

    Without buildings to tell, it is noon.
    """
    light, total, rim = np.log(grey.clip(1)), 0j, math.inf
    angles = np.arange(16) * math.tau / 16
    for angle in angles:
        beside = (moved(buildings, -3.5 * math.sin(angle), 3.5 * math.cos(angle)) > 0) & ~buildings & usable
        rim = min(rim, int(beside.sum()))
        total -= np.exp(1j * angle) * (light[beside].mean() if beside.any() else 0)
    if rim < _LEAST_RIM or 2 * abs(total) / len(angles) < _LEAST_CONTRAST:
        return math.copysign(math.pi / 2, latitude)
    return float(np.angle(total))


def moved(picture: NDArray[np.generic], down: float, right: float) -> NDArray[np.float32]:
    """By whole pixels, with zeros coming in."""
    shift = np.array([[1, 0, round(right)], [0, 1, round(down)]], float)
    result = cv2.warpAffine(picture.astype(np.float32), shift, picture.shape[::-1], flags=cv2.INTER_NEAREST)
    return np.asarray(result, np.float32)


def swept(lengths: NDArray[np.float32], way: tuple[float, float], through: Mask | None = None) -> Mask:
    """What lies within each pixel's length of it, along `way` (down, right), and unbroken in `through`."""
    down, right = np.array(way) / math.hypot(*way)
    front, reached = lengths, lengths > 0
    for step in range(1, math.ceil(lengths.max(initial=0))):
        stride = (round(step * part) - round((step - 1) * part) for part in (down, right))
        front = moved(front, *stride)
        if through is not None:
            front *= through | (lengths > 0)
        reached |= front > step
    return reached
