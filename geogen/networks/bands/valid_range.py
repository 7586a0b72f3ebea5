"""The values that an output may take, and agreement with the measurement within them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from geogen.networks.bands.grid import BandGrid
from geogen.networks.bands.measured import LARGEST_VALUE, SATURATED
from geogen.networks.interface import SCALE

_DARKEST_SHARE = 0.6
"""Of the light in the darkest of a pixel and its eight neighbours. No part of the pixel has less."""
_LEVELS = 3000
"""Between black and white, as in Sentinel-2's digital numbers."""


@dataclass(frozen=True)
class Range:
    """The values that one band's output may take."""

    dtype: np.dtype[Any]
    nodata: float | None
    black: float
    white: float
    bounds: tuple[float, float] | None = None
    """Those of a quantity that is not light."""

    @property
    def limits(self) -> tuple[float, float]:
        if self.dtype.kind == "f":
            return -LARGEST_VALUE, LARGEST_VALUE
        held = np.iinfo(self.dtype)
        reserved = (self.nodata, SATURATED if self.dtype == np.uint16 else None)
        lowest, highest = held.min + (held.min in reserved), held.max - (held.max in reserved)
        inward = 1 if self.dtype.itemsize < 4 else 1 - 2**-23  # float32 would round these past the type's end
        return lowest * inward, highest * inward

    def around(self, low: Tensor) -> tuple[Tensor, Tensor]:
        """The least and the most for the parts of each pixel. The pixel's own value always lies between."""
        lowest, highest = self.limits
        low = low.clamp(lowest, highest)
        if self.bounds:
            return low.clamp(max=max(lowest, self.bounds[0])), low.clamp(min=min(highest, self.bounds[1]))
        darkest = pad(low[None], [1] * 4, "replicate")[0]
        for _ in range(2):
            darkest = darkest[:-2].minimum(darkest[1:-1]).minimum(darkest[2:]).T
        floor = darkest - (1 - _DARKEST_SHARE) * (darkest - self.black).abs()
        # A pixel above zero, as reflectance or as stored, has no part at or below it.
        step = (self.white - self.black) / _LEVELS if self.dtype.kind == "f" else 1
        for zero in {0, self.black}:
            floor = torch.where(low >= zero, floor.clamp(min=zero + step), floor)
        return floor.clamp(min=lowest).minimum(low), torch.full_like(low, highest)


def settle(high: Tensor, low: Tensor, grid: BandGrid, valid: Range) -> None:
    """Bring a projected band into its range, in place, without changing the mean over any of `low`.

    Values that stray are clamped, and the pixel's others make up for it by the room that each has.
    """
    floor, ceiling = valid.around(low)
    strays = _least(high, grid) < floor
    if high.amax() > ceiling.amin():
        strays |= _least(-high, grid) < -ceiling
    rows, columns = (strays & grid.rows.whole[:, None] & grid.columns.whole).nonzero().T
    places = grid.rows.members[rows, :, None] * high.shape[1] + grid.columns.members[columns, None]
    shares = grid.rows.shares[rows, :, None] * grid.columns.shares[columns, None]
    low, floor, ceiling = (part[rows, columns, None, None] for part in (low, floor, ceiling))

    def mean(values: Tensor) -> Tensor:
        return (values * shares).sum((1, 2), keepdim=True)

    pixels = high.take(places).clamp_(floor, ceiling)
    lacking = low - mean(pixels)
    room = torch.where(lacking < 0, pixels - floor, ceiling - pixels)
    pixels.addcmul_(room.div_(mean(room).clamp_(min=1e-30)), lacking)
    high.put_(places, pixels.clamp_(floor, ceiling))


def _least(high: Tensor, grid: BandGrid) -> Tensor:
    """Over the scene's pixels that each of the band's touches."""
    for side in grid:
        least = high.unflatten(0, (-1, SCALE)).amin(1)
        # Every fourth member and the last touch them all.
        touched = torch.cat([side.members[:, ::SCALE], side.members[:, -1:]], 1) // SCALE
        high = least[touched].amin(1).T.contiguous()
    return high
