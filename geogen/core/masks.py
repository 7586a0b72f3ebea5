"""Boolean pictures."""

import cv2
import numpy as np
from numpy.typing import NDArray

type Mask = NDArray[np.bool_]


def grown(mask: Mask, pixels: int) -> Mask:
    return cv2.dilate(mask.astype(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)).astype(bool)
