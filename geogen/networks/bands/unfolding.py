"""A network's folded output as an image, on a CPU, where torch's own bicubic and shuffle are slow."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from geogen.networks.bands.grid import Banded
from geogen.networks.bands.projection import enlarge
from geogen.networks.interface import SCALE

_ROWS = 16
"""At a time, so that they stay in the cache."""


def unfold(low: Tensor, detail: Tensor, gain: Tensor, margin: int) -> Tensor:
    """`enlarge(low)` plus the pixel shuffle of `detail` times `gain`, less `margin` low pixels on each side.

    `low` and `gain` are (bands, height, width); `detail` has `SCALE`² times the bands, best channels-last.
    """
    bands, height, width = low.shape
    inner = slice(margin, height - margin), slice(margin, width - margin)
    folded = detail.permute(1, 2, 0)[inner].unflatten(2, (bands, SCALE**2))
    gains = gain.permute(1, 2, 0)[inner][..., None]
    rows, columns = folded.shape[:2]
    # NumPy asks for huge pages, which spares ten thousand page faults.
    image = torch.from_numpy(np.empty((bands, rows * SCALE, columns * SCALE), np.float32))
    # A row of one pixel's four subpixels moves as one 16-byte number.
    places = image.view(torch.complex128).view(bands, rows, SCALE, columns).permute(1, 3, 0, 2)
    for top in range(0, rows, _ROWS):
        part = slice(top, top + _ROWS)
        places[part] = (folded[part].float() * gains[part]).contiguous().view(torch.complex128)
    for band, base in zip(image, low.contiguous(), strict=True):
        _bicubic(height, margin)(_bicubic(width, margin).across(base), band, keep=1)
    return image


@lru_cache(maxsize=32)
def _bicubic(size: int, margin: int) -> Banded:
    impulses = enlarge(torch.eye(size)[None, :, :, None].contiguous(memory_format=torch.channels_last))
    return Banded(impulses[0, :, SCALE * margin : SCALE * (size - margin), 0].T.contiguous())
