"""Moving between a band's own pixels and the output's, for any ratio, offset and edge.

Every operator is a banded matrix along each axis, so that a pass over the output is one matrix product.
"""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from geogen.networks.bands.measured import BLOCK, Cells
from geogen.networks.interface import SCALE

_STRIP = 48
_NEGLIGIBLE = 1e-8


class Banded:
    """A matrix whose weight lies near its diagonal, kept as dense strips."""

    def __init__(self, matrix: Tensor) -> None:
        self.size = len(matrix)
        kept = matrix.abs() > _NEGLIGIBLE
        height = _STRIP * min(matrix.shape) // matrix.shape[1] or 1
        self._strips = []
        for top in range(0, self.size, height):
            rows = slice(top, top + height)
            used = kept[rows].any(0).nonzero().flatten().tolist() or [0]
            columns = slice(used[0], used[-1] + 1)
            self._strips.append((rows, columns, matrix[rows, columns] * kept[rows, columns]))

    def __call__(self, image: Tensor, out: Tensor | None = None, keep: float = 0) -> Tensor:
        """The matrix times `image`, plus `keep` times what `out` held."""
        out = image.new_empty(self.size, image.shape[1]) if out is None else out
        for rows, columns, strip in self._strips:
            out[rows].addmm_(strip, image[columns], beta=keep)
        return out

    def across(self, image: Tensor) -> Tensor:
        """The same along each row."""
        return self(image.T, image.new_empty(len(image), self.size).T).T


class Axis:
    """One side of a canvas, and the pixels of a band that meet it."""

    def __init__(self, cells: Cells, start: int, length: int, ground: int) -> None:
        """The canvas starts at `start` of a window that is `ground` long, and may reach past its ends."""
        near, far = max(start, 0), min(start + length, ground)
        first, own = Cells.meeting(near, far - near, cells.start, cells.step)
        self.cells = slice(first, first + own.size)
        self.nearest = torch.from_numpy(own.under(start - near, length, SCALE))

        centres = start + (torch.arange(length * SCALE, dtype=torch.float64) + 0.5) / SCALE
        position = ((centres - near - own.start) / own.step - 0.5)[:, None]
        taps = position.floor() + torch.arange(-1, 3)
        distance = (position - taps).abs()

        def matrix(weights: Tensor) -> Tensor:
            """(output pixels, cells), with the outermost cells repeated."""
            index = taps.long().clamp(0, own.size - 1)
            return torch.zeros(len(taps), own.size).scatter_add_(1, index, weights.float())

        on_ground = ((centres > 0) & (centres < ground))[:, None] & (taps >= 0) & (taps < own.size)
        tent = matrix((1 - distance).clamp(min=0) * on_ground)
        down, linear = (tent / tent.sum(0)).T, matrix((1 - distance).clamp(min=0))
        cubic = matrix(_catmull_rom(distance))
        self.down, self.linear = Banded(down), Banded(linear)
        inverse = torch.linalg.inv(self.down(cubic).double())
        self.lift = Banded(Banded(cubic)(torch.where(inverse.abs() > _NEGLIGIBLE, inverse, 0).float()))
        """Enlarges so that `down` undoes it."""
        self.cover = Banded(torch.zeros(own.size, own.size).index_add_(1, self.nearest, down))
        """`down` after an enlargement by nearest neighbour."""

        side = BLOCK * SCALE
        reach = taps[::side, 1:2].long() + torch.arange(int(BLOCK / own.step) + 3)
        self.block_cells = reach.clamp(0, own.size - 1)
        index = self.block_cells[:, None].expand(-1, side, -1)
        real = (reach == self.block_cells)[:, None]
        self.block_down = down.T.reshape(-1, side, own.size).gather(2, index) * real
        self.block_linear = linear.view(-1, side, own.size).gather(2, index) * real
        """These two are (blocks, output pixels, `block_cells`)."""


axis = lru_cache(maxsize=64)(Axis)


class BandGrid(NamedTuple):
    rows: Axis
    columns: Axis

    def cut(self, image: Tensor) -> Tensor:
        """The part of a window's band that meets the canvas."""
        return image[self.rows.cells, self.columns.cells]

    def reduce(self, high: Tensor) -> Tensor:
        return self.columns.down.across(self.rows.down(high))

    def project(self, high: Tensor, low: Tensor, gain: float = 1) -> Tensor:
        """In place, `high` times `gain` plus the smooth surface that makes it reduce to `low`."""
        return self.add_lifted(high, low - gain * self.reduce(high), gain)

    def add_lifted(self, high: Tensor, low: Tensor, gain: float = 1) -> Tensor:
        return self.rows.lift(self.columns.lift.across(low), high, gain)

    def linear(self, low: Tensor, out: Tensor | None = None) -> Tensor:
        return self.rows.linear(self.columns.linear.across(low), out)

    def nearest(self, low: Tensor) -> Tensor:
        return low.index_select(1, self.columns.nearest).index_select(0, self.rows.nearest)

    def cover(self, usable: Tensor) -> Tensor:
        """The share of each pixel's weight in `reduce` that falls on usable ground."""
        return self.columns.cover.across(self.rows.cover(usable.float()))


def blur(image: Tensor, radius: int) -> Tensor:
    """The local mean under a tent that falls to nothing at `radius` pixels."""
    return _tent(image.shape[1], radius).across(_tent(len(image), radius)(image))


@lru_cache(maxsize=128)
def _tent(size: int, radius: int) -> Banded:
    places = torch.arange(size, dtype=torch.float32)
    weights = (radius - (places[:, None] - places).abs()).clamp(min=0)
    return Banded(weights / weights.sum(1, keepdim=True))


def _catmull_rom(distance: Tensor) -> Tensor:
    near = (1.5 * distance - 2.5) * distance**2 + 1
    far = ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
    return torch.where(distance < 1, near, far)
