"""Moving between a band's own pixels and the output's, for any ratio, offset and edge.

A band's pixel is the mean of the output pixels whose centres it covers. Every operator is a banded matrix
along each axis, so that a pass over the output is one matrix product.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from geogen.networks.bands.measured import Cells
from geogen.networks.devices import full_precision, sent
from geogen.networks.interface import SCALE

_STRIP = 48
_NEGLIGIBLE = 1e-8
"""Smaller weights would make subnormal numbers, which slow a processor down a hundredfold."""


class Banded:
    """A matrix whose weight lies near its diagonal, kept as dense strips."""

    def __init__(self, matrix: Tensor) -> None:
        kept = matrix.abs() > _NEGLIGIBLE
        self._matrix = matrix * kept
        height = _STRIP * min(matrix.shape) // matrix.shape[1] or 1
        self._strips = []
        for top in range(0, len(matrix), height):
            rows = slice(top, top + height)
            used = kept[rows].numpy().any(0).nonzero()[0].tolist() or [0]
            columns = slice(used[0], used[-1] + 1)
            self._strips.append((rows, columns, self._matrix[rows, columns].contiguous()))

    def __call__(self, image: Tensor, out: Tensor | None = None, keep: float = 0) -> Tensor:
        """The matrix times `image`, plus `keep` times `out`.

        One band on the CPU is written to `out`. A batch may be on any device, and is differentiable.
        """
        if image.ndim > 2:
            with full_precision(image.device):
                product = sent(self._matrix, image.device).to(image.dtype) @ image
            return product if out is None else product.add(out, alpha=keep)
        out = image.new_empty(len(self._matrix), image.shape[1]) if out is None else out
        for rows, columns, strip in self._strips:
            out[rows].addmm_(strip, image[columns], beta=keep)
        return out

    def across(self, image: Tensor) -> Tensor:
        """The same along each row."""
        out = image.new_empty(len(image), len(self._matrix)).T if image.ndim == 2 else None
        return self(image.mT, out).mT


class Axis:
    """One side of a window: a band's pixels over all of it, and the output pixels of its canvas."""

    @torch.inference_mode(False)  # one first made while sampling must still serve in training
    def __init__(self, cells: Cells, start: int, length: int, ground: int) -> None:
        """The canvas starts at `start` of a window that is `ground` long, and may reach past its ends."""
        self.step = cells.step
        owners = torch.from_numpy(cells.under(0, ground, SCALE))
        first, counts = int(owners[0]), torch.bincount(owners - owners[0])
        self.cells = slice(first, first + len(counts))
        """The band's pixels that cover any output pixel."""
        places = torch.arange(int(counts.max()))
        members = (counts.cumsum(0) - counts)[:, None] + places.minimum(counts[:, None] - 1)
        self.shares = (places < counts[:, None]) / counts[:, None]

        def means(columns: Tensor, size: int, weights: Tensor = self.shares) -> Banded:
            return Banded(torch.zeros(len(counts), size).scatter_add_(1, columns, weights))

        self.from_scene = means(members // SCALE, ground)
        on_canvas = members - SCALE * start
        self.members = on_canvas.clamp(0, SCALE * length - 1)
        """A row for each of `cells`: its pixels of the canvas, the last repeated with `shares` of 0."""
        self.whole = (self.members == on_canvas).all(1)
        """Which of `cells` lie on the canvas. `down` gives 0 for the others."""
        self.down = means(self.members, SCALE * length, self.shares * self.whole[:, None])

        def enlarging(near: int, size: int, kernel: Callable[[Tensor], Tensor]) -> Tensor:
            """(output pixels, cells), with the outermost cells repeated."""
            centres = near + (torch.arange(size * SCALE, dtype=torch.float64) + 0.5) / SCALE
            position = ((centres - cells.start) / cells.step - first - 0.5)[:, None]
            taps = position.floor() + torch.arange(-1, 3)
            index, weights = taps.long().clamp(0, len(counts) - 1), kernel((position - taps).abs()).float()
            return torch.zeros(len(taps), len(counts)).scatter_add_(1, index, weights)

        self.linear = Banded(enlarging(start, length, lambda distance: (1 - distance).clamp(min=0)))
        inverse = torch.linalg.inv(means(members, SCALE * ground)(enlarging(0, ground, catmull_rom)).double())
        inverse = torch.where(inverse.abs() > _NEGLIGIBLE, inverse, 0).float()
        self.lift = Banded(Banded(enlarging(start, length, catmull_rom))(inverse))
        """Enlarges smoothly, so that `down` undoes it."""


axis = lru_cache(maxsize=32)(Axis)


class BandGrid(NamedTuple):
    rows: Axis
    columns: Axis

    @classmethod
    def of(cls, low: Tensor) -> BandGrid:
        """For an image that is its own canvas."""
        return cls(*(axis(Cells(0, 1, side), 0, side, side) for side in low.shape[-2:]))

    def cut(self, image: Tensor) -> Tensor:
        """The part of a window's band that covers any output pixel."""
        return image[self.rows.cells, self.columns.cells]

    def reduce(self, high: Tensor) -> Tensor:
        return self.columns.down.across(self.rows.down(high))

    def reduce_scene(self, fine: Tensor) -> Tensor:
        """From the scene's own pixels, over the whole window."""
        return self.columns.from_scene.across(self.rows.from_scene(fine))

    def lift(self, low: Tensor, high: Tensor | None = None, gain: float = 0) -> Tensor:
        """The smooth surface that reduces to `low`, plus `gain` times `high`."""
        return self.rows.lift(self.columns.lift.across(low), high, gain)

    def project(self, high: Tensor, low: Tensor, gain: float = 1) -> Tensor:
        """`high` times `gain` plus the smooth surface that makes it reduce to `low`. In place for a band.

        Beyond the canvas, `high` is taken to be detail with a mean of 0.
        """
        return self.lift(low - gain * self.reduce(high), high, gain)

    def linear(self, low: Tensor, out: Tensor | None = None) -> Tensor:
        return self.rows.linear(self.columns.linear.across(low), out)


def blur(image: Tensor, radius: int) -> Tensor:
    """The local mean under a tent that falls to nothing at `radius` pixels."""
    return _tent(image.shape[-1], radius).across(_tent(image.shape[-2], radius)(image))


@lru_cache(maxsize=64)
@torch.inference_mode(False)
def _tent(size: int, radius: int) -> Banded:
    places = torch.arange(size, dtype=torch.float32)
    weights = (radius - (places[:, None] - places).abs()).clamp(min=0)
    return Banded(weights / weights.sum(1, keepdim=True))


def catmull_rom(distance: Tensor) -> Tensor:
    """The weight of bicubic interpolation, at a distance from 0 to 2."""
    near = (1.5 * distance - 2.5) * distance**2 + 1
    far = ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
    return torch.where(distance < 1, near, far)
