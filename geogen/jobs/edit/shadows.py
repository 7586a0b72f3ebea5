"""Where the photo's sun is, and where things cast their shadows."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from geogen.core.masks import Mask

_LEAST_RIM = 150
"""Pixels beside buildings. Fewer show no sun."""
_LEAST_CONTRAST = 0.04
_LONGEST_SOUGHT = 16


class Sun(NamedTuple):
    direction: float
    """Of the shadows, in radians anticlockwise from east."""
    length: float | None = None
    """Of the usual building's shadow, in pixels."""


def find_sun(grey: NDArray[np.float32], usable: Mask, buildings: Mask, latitude: float) -> Sun:
    """From the side on which a north-up picture's buildings are darkest. With none to tell, it is noon."""
    light, angles = np.log(grey.clip(1)), np.arange(16) * math.tau / 16

    def beside(angle: float, distance: float) -> Mask:
        shifted = moved(buildings, -distance * math.sin(angle), distance * math.cos(angle))
        return (shifted > 0) & ~buildings & usable

    rims = [beside(angle, 3.5) for angle in angles]
    enough = min(rim.sum() for rim in rims) >= _LEAST_RIM
    darkness = -np.mean([light[rim].mean() for rim in rims] * np.exp(1j * angles)) if enough else 0
    if 2 * abs(darkness) < _LEAST_CONTRAST:
        return Sun(math.copysign(math.pi / 2, latitude))
    direction, passed, steps = float(np.angle(darkness)), np.zeros_like(buildings), list[float]()
    for distance in range(1, _LONGEST_SOUGHT + 1):
        strip = beside(direction, distance) & ~passed
        passed |= strip
        steps.append(float(np.median(grey[strip]) if strip.any() else steps[-1] if steps else grey.max()))
    darkest = int(np.argmin(steps))
    recovered = np.array(steps[darkest:]) >= (steps[darkest] + max(steps[darkest:])) / 2
    return Sun(direction, darkest + int(recovered.argmax()))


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
