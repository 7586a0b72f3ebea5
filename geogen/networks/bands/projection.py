"""Between the two resolutions: the reduction that defines agreement, and the correction that restores it.

All take (N, C, H, W) tensors on any device, and are differentiable.
"""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from geogen.networks.interface import SCALE


def reduce(high: Tensor, factor: int = SCALE) -> Tensor:
    """Antialiased bilinear reduction, by which an output is compared with its input."""
    size = (high.shape[-2] // factor, high.shape[-1] // factor)
    if size[1] == 1 < size[0]:  # for a result one pixel wide, torch repeats the first row
        return reduce(high.mT, factor).mT
    return interpolate(_precise(high), size, mode="bilinear", antialias=True)


def enlarge(low: Tensor, factor: int = SCALE) -> Tensor:
    """Bicubic enlargement."""
    return interpolate(_precise(low), scale_factor=factor, mode="bicubic")


def project(high: Tensor, low: Tensor) -> Tensor:
    """`high` plus the bicubic surface that makes it reduce to `low`. It knows no valid range."""
    factor = high.shape[-1] // low.shape[-1]
    with torch.autocast(high.device.type, enabled=False):
        residual = low - reduce(high, factor)
        rows, columns = (_lift(size, factor, high.device, residual.dtype) for size in low.shape[-2:])
        return high + rows @ residual @ columns.T


def _precise(image: Tensor) -> Tensor:
    return image.to(torch.promote_types(image.dtype, torch.float32))


@lru_cache(maxsize=32)
@torch.inference_mode(False)  # a matrix first made while sampling must still serve in training
def _lift(size: int, factor: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    """Along one axis, the (size * factor, size) matrix that enlarges so that `reduce` undoes it."""
    impulses = torch.eye(size, dtype=torch.float64)[None, :, :, None].expand(-1, -1, -1, 2)
    enlarged = enlarge(impulses, factor)
    blurred = reduce(enlarged, factor)
    lift = torch.linalg.solve(blurred[0, :, :, 0], enlarged[0, :, :, 0]).T
    # The far tails would be subnormal numbers, which slow a processor down a hundredfold.
    return torch.where(lift.abs() < 1e-12, 0, lift).to(dtype).to(device)
