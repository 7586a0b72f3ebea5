"""The rectangles and discs that geogen adds to a map, and the grids that it sets them out on."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geogen.core.hashing import mix
from geogen.core.landcover import COVER_INDEX
from geogen.osm.bounds import Bounds
from geogen.osm.draw.scanline import Edges, join, ranges, ring_edges
from geogen.osm.draw.view import Points
from geogen.osm.looks.colours import UNSTATED

_NO_KEY = np.uint64(0)
_SQUARE = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2
_OCTAGON = np.exp(2j * np.pi * np.arange(8) / 8) * 0.527  # of the area of a circle one wide


@dataclass(frozen=True)
class Columns:
    """A table of arrays. A single value stands for a whole column."""

    def __post_init__(self) -> None:
        for name, column in vars(self).items():
            if not np.ndim(column):
                object.__setattr__(self, name, np.full(len(self), column))

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, rows: NDArray[np.bool_] | NDArray[np.int64]) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))


@dataclass(frozen=True)
class Shapes(Columns):
    """On the plane, bottom first. A `hedge` is a tree's round crown; any other is a rectangle."""

    centres: Points
    directions: Points
    """Unit vectors along `lengths`."""
    lengths: NDArray[np.float64]
    widths: NDArray[np.float64]
    covers: NDArray[np.int64]
    keys: NDArray[np.uint64]
    colours: NDArray[np.int64]
    heights: NDArray[np.float64]
    roofs: NDArray[np.int64]

    @classmethod
    def of(
        cls,
        centres: Points,
        directions: ArrayLike,
        lengths: ArrayLike,
        widths: ArrayLike,
        covers: ArrayLike,
        keys: ArrayLike = _NO_KEY,
        colours: ArrayLike = UNSTATED,
        heights: ArrayLike = 0.0,
        roofs: ArrayLike = 0,
    ) -> Shapes:
        return cls(
            centres, *map(np.asarray, (directions, lengths, widths, covers, keys, colours, heights, roofs))
        )

    @property
    def is_round(self) -> NDArray[np.bool_]:
        return self.covers == COVER_INDEX["hedge"]

    def at(self, along: ArrayLike, across: ArrayLike) -> Points:
        """Points this many metres from each centre."""
        return self.centres + self.directions * (np.asarray(along) + 1j * np.asarray(across))

    def corners(self, grown: ArrayLike = 0.0) -> Points:
        """(shapes, 4), anticlockwise, with each side `grown` metres longer."""
        return self.at(*(np.outer(part, sides + grown) for part, sides in self._axes(_SQUARE))).T

    def outlines(self) -> Edges:
        rows, discs = np.arange(len(self)), self[self.is_round]
        circles = discs.at(*(np.outer(part, sides) for part, sides in discs._axes(_OCTAGON))).T
        boxes = ring_edges(self.corners()[~self.is_round], rows[~self.is_round])
        return join([boxes, ring_edges(circles, rows[self.is_round])])

    def headings(self) -> NDArray[np.float64]:
        """Of the longer side, from 0 to π."""
        return np.angle(self.directions * np.where(self.widths > self.lengths, 1j, 1)) % np.pi

    def _axes(self, ring: Points) -> list[tuple[NDArray[np.float64], NDArray[np.float64]]]:
        return [(ring.real, self.lengths), (ring.imag, self.widths)]


NO_SHAPES = Shapes.of(np.empty(0, np.complex128), 1j, 0.0, 0.0, 0)


def within(points: Points, bounds: Bounds, margin: ArrayLike = 0.0) -> NDArray[np.bool_]:
    west, south, east, north = bounds
    x, y, more = points.real, points.imag, np.asarray(margin)
    return (west - more <= x) & (x < east + more) & (south - more <= y) & (y < north + more)


def boxes_round(edges: Edges, headings: NDArray[np.float64], keys: NDArray[np.uint64]) -> Shapes:
    """For each owner, the smallest rectangle at its heading that holds it."""
    directions = np.exp(1j * headings)
    turned = edges.start / directions[edges.owner]
    spans = []
    for places in (turned.real, turned.imag):
        low, high = np.full(len(keys), 1e9), np.full(len(keys), -1e9)
        np.minimum.at(low, edges.owner, places)
        np.maximum.at(high, edges.owner, places)
        spans.append(((low + high) / 2, high - low))
    (along, lengths), (across, widths) = spans
    return Shapes.of((along + 1j * across) * directions, directions, lengths, widths, 0, keys)


def grid_in(
    boxes: Shapes, steps: tuple[ArrayLike, ArrayLike], bounds: Bounds
) -> tuple[NDArray[np.int64], Points, NDArray[np.uint64]]:
    """Points `steps` apart along and across each box from its centre, if within a step of `bounds`.

    Returns each one's box, place and key.
    """
    west, south, east, north = bounds
    corners = np.array([west + 1j * south, east + 1j * south, east + 1j * north, west + 1j * north])
    turned = (corners[:, None] - boxes.centres) / boxes.directions
    along, across = (np.broadcast_to(np.asarray(step, float), len(boxes)) for step in steps)
    firsts, counts = [], []
    for places, sides, step in ((turned.real, boxes.lengths, along), (turned.imag, boxes.widths, across)):
        first = np.round(np.maximum(places.min(0), -sides / 2) / step).astype(np.int64)
        last = np.round(np.minimum(places.max(0), sides / 2) / step).astype(np.int64)
        firsts.append(first)
        counts.append((last - first + 1).clip(0))
    totals = counts[0] * counts[1]
    box = np.arange(len(boxes)).repeat(totals)
    columns, rows = np.divmod(ranges(totals * 0, totals), counts[1][box])
    columns, rows = columns + firsts[0][box], rows + firsts[1][box]
    points = boxes.centres[box] + boxes.directions[box] * (columns * along[box] + 1j * rows * across[box])
    near = within(points, bounds, np.maximum(along, across)[box])
    return box[near], points[near], mix(boxes.keys[box], columns, rows)[near]
