"""Between the two resolutions for whole (N, C, H, W) batches, as training and scoring need."""

from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from geogen.networks.bands.grid import BandGrid
from geogen.networks.interface import SCALE


def reduce(high: Tensor, factor: int = SCALE) -> Tensor:
    """Block means, by which an output is compared with its input."""
    return avg_pool2d(high, factor)


def enlarge(low: Tensor, factor: int = SCALE) -> Tensor:
    """Bicubic enlargement."""
    return interpolate(low, scale_factor=factor, mode="bicubic")


def project(high: Tensor, low: Tensor) -> Tensor:
    """`high` plus the smooth surface that makes it reduce to `low`. It knows no valid range."""
    return BandGrid.of(low).project(high, low)
