"""Detail for bands that the model does not make, borrowed from those that it does."""

from collections.abc import Sequence

import torch
from torch import Tensor

from geogen.networks.bands.grid import BandGrid, blur

_FINEST = 2
"""Of the blur that sets a band's finest variation apart, in its own pixels."""
_NEIGHBOURHOOD = 4
_RIDGE = 0.02
"""As a share of each guide's variance. The guides are so alike that a plain fit would amplify noise."""
_NOISE = 0.002
"""As a share of white. A guide that varies less than this lends nothing."""


class Guides:
    """A local regression on the guides, fitted at a band's own resolution and applied at the output's."""

    def __init__(
        self, highs: Sequence[Tensor], lows: Sequence[Tensor], spans: Sequence[float], grid: BandGrid
    ) -> None:
        """`highs` are projected on the canvas, and `lows` are the same bands over the whole window.

        `spans` are the distances from their black to their white.
        """
        self._grid = grid
        self._details, variations = [], []
        for high, low, span in zip(highs, lows, spans, strict=True):
            seen = grid.reduce_scene(low) / span
            self._details.append(grid.lift(-seen).add_(high, alpha=1 / span))
            variations.append(_variation(seen).clamp_(-1e3, 1e3))
        self._variations = variations
        count = len(variations)
        covariance = torch.empty(count, count, *seen.shape)
        for i, one in enumerate(variations):
            for j, other in enumerate(variations[: i + 1]):
                covariance[i, j] = covariance[j, i] = blur(one * other, _NEIGHBOURHOOD)
            covariance[i, i].mul_(1 + _RIDGE).add_(_NOISE**2)
        self._inverse = _inverted(covariance)

    def enlarge(self, low: Tensor) -> Tensor:
        """The band at the output's resolution, projected to agree with `low`."""
        variation = _variation(low)
        shared = torch.stack([blur(variation * guide, _NEIGHBOURHOOD) for guide in self._variations])
        gains = (self._inverse * shared).sum(1)
        high, scratch = self._grid.linear(gains[0]).mul_(self._details[0]), None
        for gain, detail in zip(gains[1:], self._details[1:], strict=True):
            scratch = self._grid.linear(gain, scratch)
            high.addcmul_(scratch, detail)
        return self._grid.project(high, low)


def _variation(image: Tensor) -> Tensor:
    return image - blur(image, _FINEST)


def _inverted(matrices: Tensor) -> Tensor:
    """Gauss-Jordan in place on (k, k, height, width); far quicker than a library call for each pixel."""
    for pivot, row in enumerate(matrices):
        scale = row[pivot].reciprocal()
        row[pivot] = 1
        row.mul_(scale)
        for index, other in enumerate(matrices):
            if index != pivot:
                factor = other[pivot].clone()
                other[pivot] = 0
                other.addcmul_(row, factor, value=-1)
    return matrices
