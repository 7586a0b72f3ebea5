"""Fill outlines into a raster of region numbers, all in one vectorised pass.

A sample belongs to an outline when its centre is inside, as in GDAL. GDAL pays a Python call for each
shape, and OpenCV and Pillow fatten shapes and move their edges when they clip them to a window.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geogen.osm.bounds import Bounds

# Vertices snap to this fraction of a sample, so that every window decides a tie the same way.
_SUBSAMPLES = 256


class Edges(NamedTuple):
    """Directed segments, with points as complex numbers x + iy."""

    start: NDArray[np.complex128]
    end: NDArray[np.complex128]
    owner: NDArray[np.int64]

    def where(self, chosen: NDArray[np.bool_]) -> Edges:
        return Edges(self.start[chosen], self.end[chosen], self.owner[chosen])

    def meet(self, bounds: Bounds) -> NDArray[np.bool_]:
        """Whether each one's box meets `bounds`."""
        west, south, east, north = bounds
        x, y = np.sort([self.start.real, self.end.real], 0), np.sort([self.start.imag, self.end.imag], 0)
        return (x[1] >= west) & (x[0] <= east) & (y[1] >= south) & (y[0] <= north)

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


def join(parts: Iterable[Edges]) -> Edges:
    return Edges(*map(np.concatenate, zip(*parts, strict=True)))


def ring_edges(corners: NDArray[np.complex128], owners: NDArray[np.int64]) -> Edges:
    """The outlines of polygons given as one row of corners each."""
    return Edges(corners.ravel(), np.roll(corners, -1, axis=1).ravel(), owners.repeat(corners.shape[1]))


def ranges(first: NDArray[np.int64], counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """`arange(first, first + count)` for each pair, end to end."""
    return np.arange(counts.sum()) + (first - counts.cumsum() + counts).repeat(counts)


def fill(outlines: Edges, shape: tuple[int, int]) -> NDArray[np.int32]:
    """At each sample, the highest owner whose outline winds round it, else 0. Points are column + i·row."""
    size = shape[0] * shape[1]
    starts, ends, owners = _spans(outlines, shape)
    # Between two neighbouring span ends nothing changes, so overlaps are settled once a run, not a sample.
    ends_of_runs = np.concatenate([starts, ends, [0, size]])
    order = np.sort(ends_of_runs << 31 | np.arange(len(ends_of_runs)))
    cuts = order >> 31
    rank = np.empty_like(order)
    rank[order & (2**31 - 1)] = np.arange(len(order))
    first, last = rank[:-2].reshape(2, -1)
    counts = np.maximum(last - first, 0)
    top = np.zeros(len(cuts) - 1, np.int32)
    np.maximum.at(top, ranges(first, counts), owners.astype(np.int32).repeat(counts))
    return top.repeat(np.diff(cuts)).reshape(shape)


def _spans(outlines: Edges, shape: tuple[int, int]) -> tuple[NDArray[np.int64], ...]:
    """Each owner's stretches along the rows, as flat start and end positions."""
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
