"""The one fixed curve from reflectance to display colour."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Fitted so that woods, fields, towns and desert in Level-2A scenes get the tones they have in orthophotos.
_VEIL = np.array([0.014, 0.018, 0.022], np.float32)
"""The air's own light, which lifts a photograph's shadows and makes them a little blue."""
_HALF = 0.165
_LIMIT = 275.0


def display_colour(reflectance: ArrayLike) -> NDArray[np.float32]:
    """(red, green and blue, ...) reflectance as values from 0 to 255, like those of an orthophoto.

    It depends on the pixel alone, so neighbouring runs agree. NaN stays NaN.
    """
    light = (np.clip(np.asarray(reflectance, np.float32), 0, 2).T + _VEIL).T
    return _LIMIT * light / (light + _HALF)
