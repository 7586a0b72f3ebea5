"""A few fixed patches of each band, so that little is read and no crop changes what is concluded."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray

from geogen.imagery.scene import SceneBand
from geogen.imagery.sources import Source
from geogen.mosaic.job import Window
from geogen.networks.bands.measured import LARGEST_VALUE, SATURATED

USUAL_FILLS = (-99999, -32768, -32767, -10000, -9999, -999, 32767, SATURATED)
_CORNER_FILLS = (-99, -2, -1, 255, 9999)
"""These could be measurements, but hardly all over a corner."""
_SIDE = 120
_CORNER = 4
_SPOTS = ((0.5, 0.5), *product((0, 1), repeat=2))
_MORE_SPOTS = [spot for spot in product(np.linspace(0, 1, 7), repeat=2) if spot not in _SPOTS]


@dataclass(frozen=True)
class Sample:
    patches: Sequence[tuple[Window, NDArray[np.float64]]] = ()
    """With NaN where there is no measurement."""
    fills: tuple[float, ...] = ()
    """The values that were seen to stand for none, without a tag."""

    @cached_property
    def values(self) -> NDArray[np.float64]:
        """In rising order."""
        return np.sort(np.concatenate([[], *(pixels[~np.isnan(pixels)] for _, pixels in self.patches)]))

    @cached_property
    def distinct(self) -> NDArray[np.float64]:
        return np.unique(self.values)

    def quantile(self, share: float) -> float:
        """0 for an empty sample."""
        return float(self.values[int(share * (self.values.size - 1))]) if self.values.size else 0


def take_samples(bands: Sequence[SceneBand]) -> list[Sample]:
    samples: dict[int, Sample] = {}
    for source in dict.fromkeys(band.source for band in bands):
        own = {number: band for number, band in enumerate(bands) if band.source is source}
        patches = {window: _read(source, list(own.values()), window) for window in _windows(source, _SPOTS)}
        for window in _windows(source, _MORE_SPOTS):
            if max(np.count_nonzero(stack > 0) / len(own) for stack in patches.values()) > _SIDE**2 / 4:
                break
            if window not in patches:  # those so far lay in a gap
                patches[window] = _read(source, list(own.values()), window)
        for place, number in enumerate(own):
            samples[number] = _without_fills([(w, stack[place]) for w, stack in patches.items()], source)
    return [samples[number] for number in range(len(bands))]


def _windows(source: Source, spots: Sequence[Sequence[float]]) -> list[Window]:
    whole = source.grid.shape.yx
    height, width = (side if side <= 3 * _SIDE else _SIDE for side in whole)
    corners = ((int(down * (whole[0] - height)), int(across * (whole[1] - width))) for down, across in spots)
    return [Window(row, column, height, width) for row, column in dict.fromkeys(corners)]


def _read(source: Source, bands: Sequence[SceneBand], window: Window) -> NDArray[np.float64]:
    stored = source.read([band.index for band in bands], window)
    with np.errstate(invalid="ignore"):
        stack = stored.astype(np.float64)
    for band, values, pixels in zip(bands, stored, stack, strict=True):
        pixels[np.abs(pixels) >= LARGEST_VALUE] = np.nan
        if band.nodata is not None and abs(band.nodata) < LARGEST_VALUE:
            pixels[values == float(band.nodata)] = np.nan
    if source.masked:
        stack[:, ~source.read_mask(window)] = np.nan
    return stack


def _without_fills(patches: list[tuple[Window, NDArray[np.float64]]], source: Source) -> Sample:
    """A fill is a usual one, or lies far below all other values, or is flat in a corner of the scene."""
    raw = Sample(patches)
    usual = np.isin(raw.distinct, USUAL_FILLS)
    rest = raw.distinct[~usual]
    fills = {fill for fill in raw.distinct[usual].tolist() if not (rest.size and rest[0] < fill < rest[-1])}
    if rest.size > 24:
        lowest, highest = rest[0], rest[-1]
        # Dark water is a little below zero, in digital numbers or in reflectance.
        impossible = lowest < (-0.0998 if highest < 10 else -998)
        if impossible and rest[1] - lowest > (highest - rest[1]) / 2:
            fills.add(float(lowest))
        for corner in _corners(patches, source):
            value = float(corner.flat[0])
            likely = value == 0 or (value in (lowest, highest) and value in _CORNER_FILLS)
            if likely and (corner == value).all():
                fills.add(value)
    cleared = [(window, np.where(np.isin(pixels, list(fills)), np.nan, pixels)) for window, pixels in patches]
    return Sample(cleared, tuple(sorted(fills))) if fills else raw


def _corners(patches: list[tuple[Window, NDArray[np.float64]]], source: Source) -> list[NDArray[np.float64]]:
    height, width = source.grid.shape.yx
    corners = [
        Window(*place, _CORNER, _CORNER) for place in product((0, height - _CORNER), (0, width - _CORNER))
    ]
    return [
        pixels[corner.within(window)]
        for corner, (window, pixels) in product(corners, patches)
        if corner.clipped(window) == corner
    ]
