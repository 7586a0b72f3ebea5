"""The values that an output may take, and agreement with the measurement within them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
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
_OVERSHOOT = 2.0
"""How far detail may pass its neighbourhood's extremes, in heights of the narrow peaks or pits there."""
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

    def around(self, low: Tensor, step: float) -> tuple[Tensor, Tensor]:
        """The least and the most for the parts of each pixel, whose own value always lies between.

        A sensor flattens narrow things, so those may grow, but a plain edge gets no rim. The pixels are
        `step` of the scene's wide, and hide that much more.
        """
        lowest, highest = self.limits
        low = low.clamp(lowest, highest)
        darkest, brightest = _nearby(torch.minimum, low), _nearby(torch.maximum, low)
        pits, peaks = _nearby(torch.minimum, brightest) - low, low - _nearby(torch.maximum, darkest)
        floor = darkest - _OVERSHOOT * step * _nearby(torch.maximum, pits)
        ceiling = brightest + _OVERSHOOT * step * _nearby(torch.maximum, peaks)
        if self.bounds:
            lowest, highest = max(lowest, self.bounds[0]), min(highest, self.bounds[1])
        else:
            floor = floor.maximum(darkest - (1 - _DARKEST_SHARE) * (darkest - self.black).abs())
            # A pixel above zero, as reflectance or as stored, has no part at or below it.
            level = (self.white - self.black) / _LEVELS if self.dtype.kind == "f" else 1
            for zero in {0, self.black}:
                floor = torch.where(low >= zero, floor.clamp(min=zero + level), floor)
        return floor.clamp(min=lowest).minimum(low), ceiling.clamp(max=highest).maximum(low)


def _nearby(pick: Callable[[Tensor, Tensor], Tensor], image: Tensor) -> Tensor:
    """Of each pixel and its eight neighbours."""
    image = pad(image[None], [1] * 4, "replicate")[0]
    image = pick(pick(image[:-2], image[1:-1]), image[2:])
    return pick(pick(image[:, :-2], image[:, 1:-1]), image[:, 2:])


def settle(high: Tensor, low: Tensor, grid: BandGrid, floor: Tensor, ceiling: Tensor) -> None:
    """Bring a projected band within limits, in place, without changing the mean over any of `low`.

    Values that stray are clamped, and the pixel's others make up for it by the room that each has.
    """
    strays = (_extreme(torch.minimum, high, grid) < floor) | (_extreme(torch.maximum, high, grid) > ceiling)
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


def _extreme(pick: Callable[[Tensor, Tensor], Tensor], high: Tensor, grid: BandGrid) -> Tensor:
    """Over the scene's pixels that each of the band's touches."""
    for axis, side in enumerate(grid):
        of_scene = reduce(pick, high.unflatten(axis, (-1, SCALE)).unbind(axis + 1))
        # Every fourth member and the last touch them all.
        touched = torch.cat([side.members[:, ::SCALE], side.members[:, -1:]], 1) // SCALE
        high = reduce(pick, (of_scene.index_select(axis, pixels) for pixels in touched.T))
    return high
