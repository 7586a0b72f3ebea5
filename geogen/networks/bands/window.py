"""One window of a scene through an `Enlarger`: every band comes back, and agrees with its measurement."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from geogen.errors import ModelError
from geogen.networks.bands.grid import BandGrid, axis, blur
from geogen.networks.bands.guided import Guides
from geogen.networks.bands.measured import Measured
from geogen.networks.bands.plan import BandPlan, Frame
from geogen.networks.bands.spread import spread
from geogen.networks.bands.valid_range import Range, settle
from geogen.networks.interface import SCALE, SLOTS, Draw, Enlarger

_FILL_RADII = (2, 6, 18, 54)
_MODEL_RANGE = (-30, 30)
"""Outliers beyond it are left to the projection."""


def enlarge_bands(
    model: Enlarger, plan: BandPlan, frame: Frame, measured: Mapping[int, Measured], samples: int = 1
) -> list[NDArray[Any]]:
    """The wanted bands in the scene's dtype and, for several samples, their spread."""
    with torch.inference_mode():
        window = _Window(model, plan, frame, measured)
        first = window.draw(0)
        if samples == 1:
            return [first]
        bands = [measured[index] for index in plan.wanted]
        usable = np.stack([frame.nearest(band, band.usable) for band in bands])
        others = map(window.draw, range(1, samples))
        result = spread(first, others, window.draw(None) if model.has_mean else None, usable)
    for image, band in zip(result, bands, strict=True):
        image[~frame.nearest(band, band.valid)] = np.nan
    return [first, result]


class _Window:
    def __init__(
        self, model: Enlarger, plan: BandPlan, frame: Frame, measured: Mapping[int, Measured]
    ) -> None:
        self._model, self._plan, self._frame, self._measured = model, plan, frame, measured
        self._ranges = {
            i: Range(plan.dtype, plan.nodata, *plan.levels[i], plan.bounds.get(i))
            for i in measured
            if i not in plan.copied
        }
        self._filled = {i: _filled(measured[i], valid.black) for i, valid in self._ranges.items()}
        self._grids = {i: self._grid(measured[i]) for i in self._ranges}
        self._limits = {
            i: self._ranges[i].around(grid.cut(self._filled[i]), grid.rows.step)
            for i, grid in self._grids.items()
        }
        self._first_pass: Draw | None = None

    def draw(self, sample: int | None) -> NDArray[Any]:
        plan, frame = self._plan, self._frame
        out = np.empty((len(plan.wanted), *(SCALE * side.kept for side in frame.sides)), plan.dtype)
        for index, high in self._enlarged(sample):
            if index in plan.wanted:
                self._store(index, high, out[plan.wanted.index(index)])
        for index, pixels in zip(plan.wanted, out, strict=True):
            band = self._measured[index]
            if index in plan.copied:
                pixels[:] = frame.nearest(band, band.values)
            elif not band.usable.all():
                np.copyto(pixels, frame.nearest(band, band.values), where=frame.nearest(band, ~band.usable))
        return out

    def _enlarged(self, sample: int | None) -> Iterator[tuple[int, Tensor]]:
        """Each band, projected and in range. The guides come last, since storing changes them."""
        plan = self._plan
        leaders: dict[int, Tensor] = {}
        for slots in plan.passes[:1]:
            # Only this one is kept between draws: every other band may have a pass of its own.
            self._first_pass = self._first_pass or self._prepared(slots)
            leaders = self._projected(slots, self._first_pass(sample))
        for slots in plan.passes[1:]:
            yield from self._projected(slots, self._prepared(slots)(sample)).items()
        spans = [self._ranges[index].white - self._ranges[index].black for index in leaders]
        for grid in dict.fromkeys(self._grids[index] for index in plan.guided):
            guides = Guides(list(leaders.values()), [self._filled[index] for index in leaders], spans, grid)
            for index in plan.guided:
                if self._grids[index] == grid:
                    yield index, self._settled(index, guides.enlarge(grid.cut(self._filled[index])))
        yield from leaders.items()

    def _prepared(self, slots: Sequence[int | None]) -> Draw:
        frame = self._frame
        bands = {slot: index for slot, index in enumerate(slots) if index is not None}
        low = np.zeros((len(SLOTS), *(side.length + 2 * frame.context for side in frame.sides)), np.float32)
        for slot, index in bands.items():
            valid = self._ranges[index]
            scaled = ((self._filled[index] - valid.black) / (valid.white - valid.black)).clamp_(*_MODEL_RANGE)
            low[slot] = np.pad(scaled.numpy(), frame.padding, "symmetric")
        present = tuple(index is not None for index in slots)
        return self._model(low, present, frame.origin, self._plan.metadata)

    def _projected(self, slots: Sequence[int | None], drawn: NDArray[np.float32]) -> dict[int, Tensor]:
        highs, made = torch.from_numpy(drawn), {}
        for slot, index in enumerate(slots):
            if index is None:
                continue
            valid, grid = self._ranges[index], self._grids[index]
            made[index] = grid.project(highs[slot], grid.cut(self._filled[index]), valid.white - valid.black)
            if not made[index][::SCALE, 0].isfinite().all():
                raise ModelError(
                    "The model gave values that are not numbers. Use another, or train it again."
                )
        return {index: self._settled(index, high) for index, high in made.items()}

    def _settled(self, index: int, high: Tensor) -> Tensor:
        grid = self._grids[index]
        settle(high, grid.cut(self._filled[index]), grid, *self._limits[index])
        return high

    def _store(self, index: int, high: Tensor, out: NDArray[Any]) -> None:
        kept, valid = high[self._frame.kept], self._ranges[index]
        np.copyto(out, (kept if out.dtype.kind == "f" else kept.round_()).numpy(), casting="unsafe")
        if valid.nodata is not None and valid.limits[0] <= valid.nodata <= valid.limits[1]:
            nodata = out.dtype.type(valid.nodata)
            out[out == nodata] = np.nextafter(nodata, np.inf) if out.dtype.kind == "f" else nodata + 1

    def _grid(self, band: Measured) -> BandGrid:
        sides = zip((band.rows, band.columns), self._frame.sides, strict=True)
        return BandGrid(*(axis(cells, side.start, side.length, side.read) for cells, side in sides))


def _filled(band: Measured, last_resort: float) -> Tensor:
    """The band with its gaps filled from the nearest ground, so that the model sees no edge there."""
    if band.usable.all():
        return torch.from_numpy(band.values.astype(np.float32))
    values = torch.from_numpy(np.where(band.usable, band.values, 0).astype(np.float32))
    known = torch.from_numpy(band.usable)
    filled, missing = torch.where(known, values, last_resort), ~known
    for radius in _FILL_RADII:
        weight = blur(known.float(), radius)
        filled = torch.where(missing & (weight > 0), blur(values, radius) / weight, filled)
        missing &= weight == 0
        if not missing.any():
            break
    return filled
