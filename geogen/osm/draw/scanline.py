"""Fill outlines into a raster of region numbers, all in one vectorised pass.

A sample belongs to an outline when its centre is inside, as in GDAL. GDAL pays a Python call for each
shape, and OpenCV and Pillow fatten shapes and move their edges when they clip them to a window.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geogen.osm.bounds import Bounds

# Vertices snap to this fraction of a sample, so that every window decides a tie the same way.
_SUBSAMPLES = 256
_BAND = 512
"""Rows filled at once, so that the work stays in the processor's cache."""


class Edges(NamedTuple):
    """Directed segments, with points as complex numbers x + iy."""

    start: NDArray[np.complex128]
    end: NDArray[np.complex128]
    owner: NDArray[np.int64]

    def where(self, chosen: NDArray[np.bool_] | NDArray[np.int64]) -> Edges:
        return Edges(self.start[chosen], self.end[chosen], self.owner[chosen])

    def meet(self, bounds: Bounds, margin: ArrayLike = 0.0) -> NDArray[np.bool_]:
        """Whether each one's box comes within `margin` of `bounds`."""
        west, south, east, north = bounds
        offsets, steps = self.start + self.end - complex(west + east, south + north), self.end - self.start
        slack = 2 * np.asarray(margin)
        return (abs(offsets.real) - abs(steps.real) <= east - west + slack) & (
            abs(offsets.imag) - abs(steps.imag) <= north - south + slack
        )

    def headings(self, count: int) -> NDArray[np.float64]:
        """For each of `count` owners, the angle of its longest edge, from 0 to π; 0 if it has none."""
        sides, longest, angles = self.end - self.start, np.zeros(count), np.zeros(count)
        np.maximum.at(longest, self.owner, np.abs(sides))
        chosen = np.abs(sides) == longest[self.owner]
        np.maximum.at(angles, self.owner[chosen], np.angle(sides[chosen]) % np.pi)
        return angles

    def shifted(self, by: int) -> Edges:
        """The same edges with higher owners."""
        return self._replace(owner=self.owner + by)

    def repeated(self, sources: NDArray[np.int64]) -> Edges:
        """For each position in `sources`, a copy of the edges of the owner named there."""
        order = self.owner.argsort(kind="stable")
        first, last = self.owner[order].searchsorted([sources, sources + 1])
        chosen = order[ranges(first, last - first)]
        return Edges(self.start[chosen], self.end[chosen], np.arange(len(sources)).repeat(last - first))

    def owned_by(self, owners: NDArray[np.int64]) -> Edges:
        """The same edges with each owner looked up in `owners`."""
        return self._replace(owner=owners[self.owner])


class Overlay(NamedTuple):
    """Owners from `first` on show only where the highest of the others is in their own group."""

    first: int
    groups: NDArray[np.int32]
    """By owner."""


def join(parts: Iterable[Edges]) -> Edges:
    return Edges(*map(np.concatenate, zip(*parts, strict=True)))


def ring_edges(corners: NDArray[np.complex128], owners: NDArray[np.int64]) -> Edges:
    """The outlines of polygons given as one row of corners each."""
    return Edges(corners.ravel(), np.roll(corners, -1, axis=1).ravel(), owners.repeat(corners.shape[1]))


def ranges(first: NDArray[np.int64], counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """`arange(first, first + count)` for each pair, end to end."""
    return np.arange(counts.sum()) + (first - counts.cumsum() + counts).repeat(counts)


def fill(outlines: Edges, shape: tuple[int, int], overlay: Overlay | None = None) -> NDArray[np.int32]:
    """At each sample, the highest owner whose outline winds round it, else 0. Points are column + i·row."""
    result = np.empty(shape, np.int32)
    upper, lower = (pick(outlines.start.imag, outlines.end.imag) for pick in (np.minimum, np.maximum))
    for row in range(0, shape[0], _BAND):
        start, end, owner = outlines.where(np.flatnonzero((lower > row) & (upper < row + _BAND)))
        band = result[row : row + _BAND]
        band[:] = _filled_band(Edges(start - 1j * row, end - 1j * row, owner), (len(band), shape[1]), overlay)
    return result


def _filled_band(outlines: Edges, shape: tuple[int, int], overlay: Overlay | None) -> NDArray[np.int32]:
    size = shape[0] * shape[1]
    starts, ends, span_owners = _spans(outlines, shape)
    # Between two neighbouring span ends nothing changes, so overlaps are settled once a run, not a sample.
    ends_of_runs = np.concatenate([starts, ends, [0, size]])
    order = np.sort(ends_of_runs << 31 | np.arange(len(ends_of_runs)))
    cuts = order >> 31
    rank = np.empty_like(order)
    rank[order & (2**31 - 1)] = np.arange(len(order))
    first, last = rank[:-2].reshape(2, -1)
    counts = np.maximum(last - first, 0)
    top = np.zeros(len(cuts) - 1, np.int32)
    runs, owners = ranges(first, counts), span_owners.astype(np.int32).repeat(counts)
    split = owners.searchsorted(np.int32(overlay.first)) if overlay else len(owners)
    np.maximum.at(top, runs[:split], owners[:split])
    if overlay:
        runs, owners = runs[split:], owners[split:]
        np.maximum.at(top, runs, owners * (overlay.groups[top[runs]] == overlay.groups[owners]))
    return top.repeat(np.diff(cuts)).reshape(shape)


def samples_inside(outlines: Edges, shape: tuple[int, int]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The flat position of each sample that an outline winds round, and its owner, overlaps included."""
    starts, ends, owners = _spans(outlines, shape)
    return ranges(starts, ends - starts), owners.repeat(ends - starts)


def _spans(outlines: Edges, shape: tuple[int, int]) -> tuple[NDArray[np.int64], ...]:
    """Each owner's stretches along the rows, as flat start and end positions, in the order of owners."""
    height, width = shape
    start, end = (np.round(points * _SUBSAMPLES) / _SUBSAMPLES for points in outlines[:2])
    down = end.imag > start.imag
    upper, lower = np.where(down, start, end), np.where(down, end, start)
    first, last = (np.ceil(points.imag - 0.5).clip(0, height).astype(np.int64) for points in (upper, lower))
    crossing = last > first
    upper, step, first, counts = (
        upper[crossing],
        (lower - upper)[crossing],
        first[crossing],
        (last - first)[crossing],
    )

    rows = ranges(first, counts)
    offset = (rows - (upper.imag - 0.5).repeat(counts)) * (step.real / step.imag).repeat(counts)
    offset = np.rint(offset * _SUBSAMPLES) / _SUBSAMPLES
    columns = np.ceil((upper.real - 0.5).repeat(counts) + offset).clip(0, width).astype(np.int64)

    # One sort orders the crossings by owner, then position; the lowest bit keeps the direction.
    labels = outlines.owner[crossing] << 33 | down[crossing]
    crossings = np.sort(labels.repeat(counts) | (rows * width + columns) << 1)
    outside = ((crossings & 1) * 2 - 1).cumsum() == 0
    starts, ends = crossings[np.roll(outside, 1)] >> 1, crossings[outside] >> 1
    spans = ends > starts
    return starts[spans] & (2**32 - 1), ends[spans] & (2**32 - 1), starts[spans] >> 32
