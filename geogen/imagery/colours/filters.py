"""Filters whose result at a pixel does not depend on where the window begins."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from geogen.core.masks import Mask


def box_mean(image: NDArray[Any], radius: int) -> NDArray[np.float32]:
    """Its running sums are in double precision, so they leave no trace of the pixels that they passed."""
    return np.asarray(cv2.blur(np.asarray(image, np.float64), (2 * radius + 1,) * 2), np.float32)


def distance_to(mask: Mask) -> NDArray[np.float32]:
    """In pixels; very large if the mask is empty."""
    return np.asarray(cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE))


def smoothstep(share: NDArray[Any]) -> NDArray[np.float32]:
    """From 0 to 1 with no kink at either end."""
    share = share.clip(0, 1).astype(np.float32)
    return share * share * (3 - 2 * share)


def continued(
    image: NDArray[Any], weights: NDArray[Any], radii: tuple[int, ...], far: float
) -> NDArray[np.float32]:
    """A (rows, columns, bands) image's weighted mean around each pixel, from as near as there is weight.

    It reaches twice the last of the rising `radii`, and comes to `far` there.
    """
    weighted = np.dstack([image * weights[..., None], weights]).astype(np.float32)
    result = np.full(image.shape, far, np.float32)
    for radius in reversed(radii):
        mean = box_mean(box_mean(weighted, radius), radius)
        doubt = 1e-4 if radius == radii[-1] else 0.08
        result = (mean[..., :-1] + doubt * result) / (mean[..., -1:] + doubt)
    return result
