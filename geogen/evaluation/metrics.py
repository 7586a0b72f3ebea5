"""The scores' arithmetic. Images are (height, width, bands) arrays with white at 1."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from geogen.errors import needs_extra
from geogen.networks.bands.projection import enlarge, reduce

with needs_extra("train"):
    from scipy.stats import spearmanr
    from skimage.metrics import structural_similarity

type Floats = NDArray[np.float32]
type Mask = NDArray[np.bool_]

SSIM_REACH = 3
"""SSIM's window reaches this many pixels from its centre."""
_SMALLEST_ERROR = 1e-10  # a perfect image scores 100 dB, which JSON can hold


def psnr(mean_squared_error: float) -> float:
    return float(-10 * np.log10(max(mean_squared_error, _SMALLEST_ERROR)))


def ssim_map(image: Floats, real: Floats) -> Floats:
    """scikit-image's SSIM at each pixel and band."""
    return structural_similarity(image, real, data_range=1, channel_axis=2, full=True)[1]


def kernel_distance(tokens: Floats, real: Floats) -> float | None:
    """KID's unbiased cubic-kernel MMD. Row i of both is one place, and such pairs are left out."""
    count, width = tokens.shape
    if count < 2:
        return None

    def mean_kernel(left: Floats, right: Floats) -> float:
        total, columns = 0.0, right.T.astype(np.float64)
        for start in range(0, count, 1024):
            kernel = (left[start : start + 1024] @ columns / width + 1) ** 3
            total += kernel.sum() - kernel.trace(start)
        return float(total / (count * (count - 1)))

    return mean_kernel(tokens, tokens) + mean_kernel(real, real) - 2 * mean_kernel(tokens, real)


def cosine_distances(tokens: Floats, real: Floats) -> Floats:
    """1 − cosine, row against row."""
    return 1 - np.vecdot(tokens, real) / (np.linalg.norm(tokens, axis=1) * np.linalg.norm(real, axis=1))


def frechet_distance(features: Floats, real: Floats) -> float | None:
    """Between Gaussians fitted to two sets of rows."""
    if min(len(features), len(real)) < 2:
        return None

    def covariance_root(rows: Floats) -> NDArray[np.float64]:
        centred = (rows - rows.mean(0, np.float64)) / np.sqrt(len(rows) - 1)
        return np.asarray(np.linalg.qr(centred, mode="r"))

    # The trace of the product's square root is this nuclear norm, which stays exact with few rows.
    left, right = covariance_root(features), covariance_root(real)
    shared = np.linalg.norm(left @ right.T, "nuc")
    shift = features.mean(0, np.float64) - real.mean(0, np.float64)
    return float(shift @ shift + (left**2).sum() + (right**2).sum() - 2 * shared)


def rank_correlation(first: Floats, second: Floats) -> float | None:
    """Spearman's coefficient; None where either side never varies."""
    if first.size < 2 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return None
    return float(spearmanr(first, second).statistic)


def back_projection(low: Tensor) -> Tensor:
    """Bicubic, then eight corrections toward the input."""
    high = enlarge(low)
    for _ in range(8):
        high = high + enlarge(low - reduce(high))
    return high
