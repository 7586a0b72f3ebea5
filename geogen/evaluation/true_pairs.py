"""Making a reference fit to be compared with the enlargement of a real scene.

Images are (height, width, bands), with white at 0.3 reflectance. Nothing here sees the output under test.
"""

import numpy as np

from geogen.errors import needs_extra
from geogen.evaluation.metrics import Floats, Mask

with needs_extra("train"):
    from scipy.ndimage import gaussian_filter, shift
    from skimage.registration import phase_cross_correlation

RIM = 32
"""Output pixels on each side that are not scored: neither image has true context there."""
_BROAD = 8
"""The sigma, in output pixels, beyond which colours are the scene's."""
_FURTHEST = 4
"""A larger shift, in output pixels, means that the ground is too plain to align."""
_FAINTEST = 1e-3


def matched(reference: Floats, valid: Mask, bicubic: Floats) -> Floats:
    """The reference moved onto the scene's bicubic enlargement, and given its broad colours."""
    reference = np.where(valid[..., None], reference, bicubic)
    greys = (image[..., :3].mean(2) for image in (bicubic, reference))
    details = [grey - gaussian_filter(grey, _BROAD) for grey in greys]
    if all(np.ptp(detail) > _FAINTEST for detail in details) and (offset := _offset(*details)).any():
        reference = np.dstack([shift(band, offset, mode="nearest") for band in reference.transpose(2, 0, 1)])
    wanted, had = (gaussian_filter(image, _BROAD, axes=(0, 1)) for image in (bicubic, reference))
    return np.asarray(reference * wanted / np.maximum(had, _FAINTEST), np.float32)


def _offset(fixed: Floats, moving: Floats) -> Floats:
    found = phase_cross_correlation(fixed, moving, upsample_factor=10, normalization=None)[0]
    return np.asarray(found * (np.abs(found).max() <= _FURTHEST), np.float32)


def displayed(image: Floats) -> Floats:
    """As the judge sees reflectance: white at 0.25, and a gamma of 1.6."""
    return (image * (0.3 / 0.25)).clip(0, 1) ** (1 / 1.6)
