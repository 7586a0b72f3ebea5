"""How rough the photo is, and detail finer than the model draws to match it."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox

from geogen.core.hashing import mix, uniform
from geogen.jobs.edit.photo import Photo
from geogen.mosaic.job import Window

FINER = 0.7
"""A photo whose pixels are below this share of the model's gets grain."""
TEXTURE_REACH = 12
_SAMPLE = 256


def texture(colour: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The detail of a few pixels' size, and its strength around each pixel."""
    detail = colour - _blurred(colour, 2)
    return detail, np.sqrt(_blurred(np.square(detail).mean(2), 2))


def grain_of(photo: Photo, square: GeoBox, res: float) -> float:
    """The usual size of the photo's detail below `res` metres, at the square's middle, in its own values."""
    if photo.metres > FINER * res:
        return 0.0
    assert photo.grid.crs is not None
    column, row = photo.grid.wld2pix(*square.extent.centroid.to_crs(photo.grid.crs).coords[0])
    window = Window(int(row), int(column), 0, 0).padded(_SAMPLE).clipped(photo.scene.whole)
    if min(window[2:]) < 8 or not (present := photo.present(patch := photo.stored(window))).any():
        return 0.0
    grey = np.nan_to_num(patch.pixels[photo.painted][photo.rgb].mean(0, np.float32))
    return 1.48 * float(np.median(abs(grey - _blurred(grey, 0.5 * res / photo.metres))[present]))


def white_noise(window: Window, seed: int) -> NDArray[np.float32]:
    rows, columns = np.ogrid[: window.height, : window.width]
    keys = mix(rows + window.row, columns + window.column, seed % 2**63)
    return uniform(keys, 0, -(3**0.5), 3**0.5).astype(np.float32)


def grain(window: Window, fineness: float, seed: int) -> NDArray[np.float32]:
    """Noise of unit size, fixed to the photo's pixels, in every octave up to `fineness` of them."""
    octaves = max(1, round(math.log2(fineness)))
    wide = window.padded(4 * 2**octaves)
    impulse = np.pad(np.ones((1, 1), np.float32), 4 * 2**octaves)

    def banded(image: NDArray[np.float32]) -> NDArray[np.float32]:
        sigmas = 0.55 * 2.0 ** np.arange(octaves)
        return np.sum([sigma * (_blurred(image, sigma) - _blurred(image, 2 * sigma)) for sigma in sigmas], 0)

    return (banded(white_noise(wide, seed))[window.within(wide)] / np.linalg.norm(banded(impulse))).astype(
        np.float32
    )


def _blurred(image: NDArray[np.float32], sigma: float) -> NDArray[np.float32]:
    return np.asarray(cv2.GaussianBlur(image, (2 * math.ceil(3 * sigma) + 1,) * 2, sigma), np.float32)
