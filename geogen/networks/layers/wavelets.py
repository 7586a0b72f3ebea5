"""The stationary wavelet transform that conditions the second ControlNet."""

import math

import torch
from torch import Tensor

WAVELET_REACH = 6
"""How many pixels at a map's border get a transform that depends on the padding."""

_ROOT3 = math.sqrt(3)
_LOW = tuple(tap / (4 * math.sqrt(2)) for tap in (1 + _ROOT3, 3 + _ROOT3, 3 - _ROOT3, 1 - _ROOT3))
_HIGH = (_LOW[3], -_LOW[2], _LOW[1], -_LOW[0])
_LUMA = (0.299, 0.587, 0.114)


def _filter(values: Tensor, taps: tuple[float, ...], dim: int, spacing: int) -> Tensor:
    length = values.shape[dim] - 3 * spacing
    result = values.narrow(dim, 0, length) * taps[0]
    for index in (1, 2, 3):
        result.add_(values.narrow(dim, index * spacing, length), alpha=taps[index])
    return result


def wavelet_details(picture: Tensor) -> Tensor:
    """LH, HL and HH of a (batch, 3, height, width) map's grey: db2, averaged over two levels.

    Away from the borders this equals PyWavelets' `swt2`; here it also runs in batches and on a GPU.
    """
    height, width = picture.shape[-2:]
    grey = picture[:, :1] * _LUMA[0] + picture[:, 1:2] * _LUMA[1] + picture[:, 2:] * _LUMA[2]
    smooth = torch.nn.functional.pad(grey.contiguous(), (3, WAVELET_REACH, 3, WAVELET_REACH), "replicate")
    levels = []
    for spacing, start in ((1, 2), (2, 0)):
        low, high = _filter(smooth, _LOW, -2, spacing), _filter(smooth, _HIGH, -2, spacing)
        bands = [
            _filter(half, taps, -1, spacing) for half, taps in ((high, _LOW), (low, _HIGH), (high, _HIGH))
        ]
        levels.append(torch.cat(bands, 1)[..., start : start + height, start : start + width])
        smooth = _filter(low, _LOW, -1, spacing)
    return (levels[0] + levels[1]) / 2
