"""The streets that plots may face, and lanes for town land that has none."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from geogen.core.hashing import mix, uniform
from geogen.core.landcover import COVER_INDEX
from geogen.osm.bounds import Bounds
from geogen.osm.draw.placed import Placed
from geogen.osm.draw.scanline import Edges, join
from geogen.osm.draw.shapes import Shapes, grid_in
from geogen.osm.draw.view import Points
from geogen.osm.looks.values import by_word
from geogen.osm.tags import ADDED_LEVEL


class Street(IntEnum):
    """At a corner, the higher has the building."""

    NONE = 0
    SERVICE = 1
    LANE = 2
    """An invented one."""
    COUNTRY = 3
    RESIDENTIAL = 4
    PEDESTRIAN = 5
    MAIN = 6


_CLASSES = by_word(
    {
        Street.SERVICE: "highway=service",
        Street.COUNTRY: "highway=unclassified highway=road",
        Street.RESIDENTIAL: "highway=residential highway=living_street",
        Street.PEDESTRIAN: "highway=pedestrian",
        Street.MAIN: "highway=tertiary highway=secondary highway=primary highway=trunk",
    }
)
_LANE_WIDTH = 5.0
_LANE_PIECE = 40.0
_LANE_SPACING = (66.0, 80.0)
_PIECES_A_BLOCK = 5


@dataclass(frozen=True)
class Streets:
    edges: Edges
    """Those of one street follow one another, and owners rise."""
    classes: NDArray[np.int64]
    widths: NDArray[np.float64]
    one_way: NDArray[np.bool_]
    keys: NDArray[np.uint64]

    @classmethod
    def mapped(cls, placed: Placed, seed: int) -> Streets:
        """With a row for every feature, so that a raster of features can look its class up."""
        features = placed.features
        classes = np.array([_CLASSES.get(kind, Street.NONE) for kind in features.kinds], np.int64)
        classes *= (features.widths > 0) & np.isin(features.levels, (0, ADDED_LEVEL))
        edges = placed.edges.where(
            (classes > 0)[placed.edges.owner] & (placed.edges.start != placed.edges.end)
        )
        # The parts of one way share its key.
        lengths = np.bincount(edges.owner, edge_lengths(edges), len(features))
        return cls(edges, classes, features.widths, features.one_way, mix(features.keys, seed, lengths * 64))

    def with_lanes(self, lanes: Shapes) -> Streets:
        start, end = (lanes.at(way * _LANE_PIECE / 2, 0) for way in (-1, 1))
        return Streets(
            join([self.edges, Edges(start, end, np.arange(len(lanes)) + len(self.keys))]),
            np.append(self.classes, np.full(len(lanes), Street.LANE)),
            np.append(self.widths, lanes.widths),
            np.append(self.one_way, np.zeros(len(lanes), bool)),
            np.append(self.keys, lanes.keys),
        )


class Route:
    """Places along streets, by the distance from each one's start."""

    def __init__(self, streets: Streets) -> None:
        self._edges, self._steps = streets.edges, edge_lengths(streets.edges)
        self.lengths = np.bincount(streets.edges.owner, self._steps, len(streets.keys))
        self._ends, self._starts = self._steps.cumsum(), self.lengths.cumsum() - self.lengths

    def at(self, streets: NDArray[np.int64], shares: NDArray[np.float64]) -> Points:
        """`shares` run from 0 to 1."""
        metres = self._starts[streets] + shares.clip(1e-6, 1 - 1e-6) * self.lengths[streets]
        edge = self._ends.searchsorted(metres)
        start, end = self._edges.start[edge], self._edges.end[edge]
        return end - (end - start) * (self._ends[edge] - metres) / self._steps[edge]


def edge_lengths(edges: Edges) -> NDArray[np.float64]:
    """In 64ths of a metre, so that sums are exact whichever other streets a window holds."""
    return np.ceil(abs(edges.end - edges.start) * 64) / 64


def possible_lanes(placed: Placed, bounds: Bounds, seed: int) -> tuple[NDArray[np.int64], Shapes]:
    """Pieces of a street grid along each town polygon's longest side, and each one's polygon."""
    rows = np.flatnonzero(placed.is_town_land)
    boxes = placed.boxes(rows)
    boxes = replace(boxes, keys=mix(boxes.keys, seed))
    is_homes = placed.features.covers[rows] == COVER_INDEX["residential"]
    spacing = np.where(is_homes, uniform(boxes.keys, 0, *_LANE_SPACING), 3 * _LANE_PIECE)
    box, points, keys = grid_in(boxes, (_LANE_PIECE, spacing), bounds)
    along = Shapes.of(
        points, boxes.directions[box], _LANE_PIECE, _LANE_WIDTH, COVER_INDEX["service_road"], keys
    )

    shifted = replace(
        boxes, centres=boxes.at(_LANE_PIECE * (_PIECES_A_BLOCK // 2 + 0.5), 0), keys=mix(boxes.keys)
    )
    cross_box, points, keys = grid_in(shifted, (_LANE_PIECE * _PIECES_A_BLOCK, _LANE_PIECE), bounds)
    directions = 1j * boxes.directions[cross_box]
    across = Shapes.of(points, directions, _LANE_PIECE, _LANE_WIDTH, COVER_INDEX["service_road"], keys)
    return rows[np.append(box, cross_box)], Shapes.joined([along, across])
