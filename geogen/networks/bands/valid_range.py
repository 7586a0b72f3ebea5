"""Agreement with the measurement within the valid range, and beside pixels that have no measurement."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from geogen.networks.bands.grid import BandGrid
from geogen.networks.bands.measured import BLOCK, LARGEST_VALUE, SATURATED
from geogen.networks.interface import SCALE

_ROUNDS = ((0.0, 8, 0.35), (1.0, 10, 0.6), (5.0, 20, 0.75))
"""The error in `_LEVELS` that a round leaves alone, its iterations, and their momentum."""
_STEP = 2.3
_LEVELS = 3000
"""Between black and white, as in Sentinel-2's digital numbers."""


@dataclass(frozen=True)
class Range:
    """The values that one band's output may take."""

    dtype: np.dtype[Any]
    nodata: float | None
    black: float
    white: float

    @property
    def level(self) -> float:
        return (self.white - self.black) / _LEVELS

    @property
    def step(self) -> float:
        """The least difference that counts."""
        return self.level if self.dtype.kind == "f" else 1

    @property
    def limits(self) -> tuple[float, float]:
        if self.dtype.kind == "f":
            return -LARGEST_VALUE, LARGEST_VALUE
        held = np.iinfo(self.dtype)
        reserved = (self.nodata, SATURATED if self.dtype == np.uint16 else None)
        lowest, highest = held.min + (held.min in reserved), held.max - (held.max in reserved)
        inward = 1 if self.dtype.itemsize < 4 else 1 - 2**-23  # float32 would round these past the type's end
        return lowest * inward, highest * inward

    def floor(self, low: Tensor) -> Tensor | float:
        """A pixel above zero, as reflectance or as stored, has no part at or below it."""
        if low.min() >= max(self.black, 0) + self.step:
            return max(self.black, 0) + self.step
        floor = torch.full_like(low, self.limits[0])
        for zero in sorted((0, self.black)):
            floor = torch.where(low >= zero, low.clamp(max=zero + self.step), floor)
        return floor


def settle(high: Tensor, low: Tensor, usable: Tensor, grid: BandGrid, valid: Range) -> None:
    """Bring a projected band into its range, in place, keeping as much agreement as the range allows.

    Only usable pixels count, on both sides; the others are left at 0. It is a least-squares problem with
    bounds, solved by dual ascent in the few blocks that need it.
    """
    floor: Any = valid.floor(low)
    ceiling: Any = valid.limits[1]
    weight = usable.float()
    if usable.all() and not torch.is_tensor(floor):
        residual = _clamp_strays(high, floor, ceiling, grid, low.shape)
    else:
        floor, ceiling = grid.nearest(floor * weight), grid.nearest(ceiling * weight)
        low, weight = low * weight, weight / grid.cover(usable).clamp(min=1e-3)
        residual = low - weight * grid.reduce(high.clamp_(floor, ceiling))

    for tolerance, iterations, momentum in _ROUNDS:
        wrong = residual.abs() > max(0.2 * valid.step, tolerance * valid.level)
        if not wrong.any():
            return
        chosen = wrong[grid.rows.block_cells].any(1)[:, grid.columns.block_cells].any(2)
        blocks = _Blocks(grid, chosen, low.shape[1])
        start = blocks.take(high)
        bounds = [blocks.take(bound) if torch.is_tensor(bound) else bound for bound in (floor, ceiling)]
        shares, error = weight.flatten()[blocks.cells], residual.flatten()[blocks.cells]
        target = error + shares * blocks.reduce(start)
        push, velocity, pixels = torch.zeros_like(error), torch.zeros_like(error), torch.empty_like(start)
        for _ in range(iterations):
            push.add_(velocity.mul_(momentum).add_(error, alpha=_STEP))
            blocks.add_linear(start, push, pixels).clamp_(*bounds)
            error = target.addcmul(shares, blocks.reduce(pixels), value=-1)
        blocks.put(high, pixels)
        residual.view(-1)[blocks.cells] = error


def _clamp_strays(high: Tensor, floor: float, ceiling: float, grid: BandGrid, shape: torch.Size) -> Tensor:
    """Clamp in place and give the error that this makes, touching only the blocks that leave the range."""
    squares, residual = _squares(high), torch.zeros(shape)
    chosen = (squares.amin(1).amin(2) < floor) | (squares.amax(1).amax(2) > ceiling)
    if chosen.any():
        blocks = _Blocks(grid, chosen, shape[1])
        pixels = blocks.take(high)
        clamped = pixels.clamp(floor, ceiling)
        blocks.put(high, clamped)
        residual.view(-1)[blocks.cells] = blocks.reduce(pixels - clamped)
    return residual


def _squares(high: Tensor) -> Tensor:
    return high.unflatten(1, (-1, BLOCK * SCALE)).unflatten(0, (-1, BLOCK * SCALE))


class _Blocks:
    """Some squares of a canvas as one batch, with the band's pixels that they reach as one vector."""

    def __init__(self, grid: BandGrid, chosen: Tensor, width: int) -> None:
        rows, columns = chosen.nonzero().T
        self._where = rows, slice(None), columns
        reached = grid.rows.block_cells[rows, :, None] * width + grid.columns.block_cells[columns, None]
        self.cells, self._places = reached.unique(return_inverse=True)
        self._down = grid.rows.block_down[rows].mT.contiguous(), grid.columns.block_down[columns]
        self._linear = grid.rows.block_linear[rows], grid.columns.block_linear[columns].mT.contiguous()

    def take(self, high: Tensor) -> Tensor:
        return _squares(high)[self._where]

    def put(self, high: Tensor, pixels: Tensor) -> None:
        _squares(high)[self._where] = pixels

    def reduce(self, pixels: Tensor) -> Tensor:
        parts = self._down[0] @ pixels @ self._down[1]
        return parts.new_zeros(len(self.cells)).scatter_add_(0, self._places.flatten(), parts.flatten())

    def add_linear(self, pixels: Tensor, values: Tensor, out: Tensor) -> Tensor:
        return torch.baddbmm(pixels, self._linear[0], values.take(self._places) @ self._linear[1], out=out)
