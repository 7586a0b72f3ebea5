"""A network's folded output as an image, on a CPU, where torch's own pixel shuffle is slow."""

import numpy as np
import torch
from torch import Tensor

from geogen.networks.interface import SCALE

_ROWS = 16
"""At a time, so that they stay in the cache."""


def unfold(output: Tensor, gain: Tensor, margin: int) -> Tensor:
    """The pixel shuffle of `output` times `gain`, less `margin` of their pixels on each side.

    `gain` is (bands, height, width); `output` has `SCALE`² times the bands, best channels-last.
    """
    bands, height, width = gain.shape
    inner = slice(margin, height - margin), slice(margin, width - margin)
    folded = output.permute(1, 2, 0)[inner].unflatten(2, (bands, SCALE**2))
    gains = gain.permute(1, 2, 0)[inner][..., None]
    rows, columns = folded.shape[:2]
    # NumPy asks for huge pages, which spares ten thousand page faults.
    image = torch.from_numpy(np.empty((bands, rows * SCALE, columns * SCALE), np.float32))
    # A row of one pixel's four subpixels moves as one 16-byte number.
    places = image.view(torch.complex128).view(bands, rows, SCALE, columns).permute(1, 3, 0, 2)
    for top in range(0, rows, _ROWS):
        part = slice(top, top + _ROWS)
        places[part] = (folded[part].float() * gains[part]).contiguous().view(torch.complex128)
    return image
