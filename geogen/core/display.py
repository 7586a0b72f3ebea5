"""The one fixed curve from reflectance to display colour."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

_MIDTONE = 0.165
_GAMMA = 0.85
_SATURATION = 0.85


def display_colour(reflectance: ArrayLike) -> NDArray[np.float32]:
    """(red, green and blue, ...) reflectance as values from 0 to 255, like those of an orthophoto.

    It depends on the pixel alone, so neighbouring runs agree. NaN stays NaN.
    """
    light = np.maximum(np.asarray(reflectance, np.float32), 0) / _MIDTONE
    colour = -255 * np.expm1(-(light**_GAMMA))
    grey = colour.mean(0)
    return grey + _SATURATION * (colour - grey)
