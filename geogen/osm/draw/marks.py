"""What shows on a feature from the air: rails, lane marks, pitch lines, parked cars, panels and glazing bars.

The network's reach is too short to keep such lines straight. Each has its feature's cover and a colour of
its own, and shows only where that feature is on top.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geogen.core.hashing import uniform
from geogen.core.landcover import Roof
from geogen.osm.bounds import Bounds
from geogen.osm.draw.placed import Placed
from geogen.osm.draw.scanline import Edges, ranges, ring_edges
from geogen.osm.draw.shapes import NO_SHAPES, Shapes, grid_in
from geogen.osm.draw.strokes import dash

type Marks = tuple[NDArray[np.int64], Shapes]
"""The row of each one's feature, and its shape."""

_LINE = 0.5
"""In metres: one sample at 1 m. Real lines are thinner, so these are duller than paint."""
_SLEEPERS, _LANE_PAINT, _PITCH_PAINT, _PANEL, _GLAZING_BAR = 0x5E5048, 0xB4B4B2, 0xB4C4AC, 0x38425C, 0x98A4A4
_CARS = np.array([0xDCDEE0, 0xDCDEE0, 0xB4B8BC, 0x9094A0, 0x44484E, 0x34383E, 0x3C4C6C, 0x984440])
_AISLE_SPACING = 16.0
_SMALLEST_FOOTBALL_PITCH = 55.0
_LARGEST_PANEL_TABLE = 600.0


def marks_in(placed: Placed, bounds: Bounds) -> Marks:
    parts = [(np.empty(0, np.int64), NO_SHAPES)]
    for draw in (_rails, _lane_marks, _pitch_lines, _cars, _panels, _glazing_bars):
        parts += draw(placed, bounds)
    rows, shapes = np.concatenate([rows for rows, _ in parts]), Shapes.joined(shapes for _, shapes in parts)
    features = placed.features
    return rows, replace(
        shapes,
        covers=features.covers[rows],
        heights=features.heights[rows],
        roofs=np.full(len(rows), Roof.FLAT),
    )


def _areas(placed: Placed, cover: str) -> NDArray[np.int64]:
    return np.flatnonzero(placed.has_cover(cover) & (placed.features.widths == 0))


def _along(lines: Edges, widths: ArrayLike, colour: int) -> Marks:
    steps = lines.end - lines.start
    return lines.owner, Shapes.of(
        lines.start + steps / 2, np.sign(steps), abs(steps), widths, 0, colours=colour
    )


def _rails(placed: Placed, bounds: Bounds) -> Iterator[Marks]:
    lines = placed.edges.where(
        (placed.has_cover("railway") & (placed.features.widths > 0))[placed.edges.owner]
    )
    lines = lines.where(lines.meet(bounds, 5))
    yield _along(lines, placed.features.widths[lines.owner] * 0.45, _SLEEPERS)


def _lane_marks(placed: Placed, bounds: Bounds) -> Iterator[Marks]:
    lanes, widths = placed.features.lanes, placed.features.widths
    west, south, east, north = bounds
    wider = (west - 50, south - 50, east + 50, north + 50)
    dashes = dash(
        placed.edges.where(lanes[placed.edges.owner] > 1), np.full((len(lanes), 2), (4.0, 5.0)), wider
    )
    dashes = dashes.where(dashes.meet(bounds, widths[dashes.owner]))
    counts = lanes[dashes.owner] - 1
    rows, shapes = _along(dashes.where(np.arange(len(counts)).repeat(counts)), _LINE, _LANE_PAINT)
    across = (ranges(np.ones_like(counts), counts) / lanes[rows] - 0.5) * widths[rows]
    yield rows, replace(shapes, centres=shapes.at(0, across))


def _pitch_lines(placed: Placed, bounds: Bounds) -> Iterator[Marks]:
    rows = _areas(placed, "pitch")
    boxes = placed.boxes(rows)
    fits = (placed.features.areas[rows] > 0.88 * boxes.lengths * boxes.widths) & (boxes.widths > 7)
    fits &= (boxes.lengths < 130) & (boxes.lengths > 1.15 * boxes.widths)
    rows, boxes = rows[fits], boxes[fits]
    court = replace(boxes, lengths=boxes.lengths * 0.94, widths=boxes.widths * 0.92)
    rings = [(rows, court.corners()), (rows, replace(court, lengths=court.lengths * 0).corners())]
    large = court.lengths > _SMALLEST_FOOTBALL_PITCH
    rows, field = rows[large], court[large]
    for end in (-1, 1):
        box = replace(field, lengths=field.lengths * 0.16, widths=field.widths * 0.6)
        rings.append((rows, replace(box, centres=field.at(end * 0.42 * field.lengths, 0)).corners()))
    circle = np.outer(np.exp(2j * np.pi * np.arange(16) / 16), field.lengths * 0.087)
    rings.append((rows, field.at(circle.real, circle.imag).T))
    for owners, corners in rings:
        yield _along(ring_edges(corners, owners), _LINE, _PITCH_PAINT)


def _cars(placed: Placed, bounds: Bounds) -> Iterator[Marks]:
    rows = _areas(placed, "parking")
    boxes = placed.boxes(rows)
    # Two rows stand nose to nose between aisles. A strip has room for one, and a narrower lot for one a side.
    spread = np.select([boxes.widths < 9, boxes.widths < 22], [0, boxes.widths / 2 - 2.5], 2.5)
    taken = uniform(boxes.keys, 0, 0.25, 0.75) * np.where(spread == 0, 0.6, 1)
    spacing = np.where(boxes.widths < 22, 50, _AISLE_SPACING)
    west, south, east, north = bounds
    box, points, keys = grid_in(boxes, (2.6, spacing), (west - 12, south - 12, east + 12, north + 12))
    for draw, side in enumerate((-1, 1)):
        parked = uniform(keys, draw) < taken[box]
        directions = boxes.directions[box[parked]]
        centres = points[parked] + side * 1j * directions * spread[box[parked]]
        colours = _CARS[keys[parked] // np.uint64(1 + 8 * draw) % len(_CARS)]
        yield rows[box[parked]], Shapes.of(centres, directions, 1.8, 4.3, 0, colours=colours)


def _panels(placed: Placed, bounds: Bounds) -> Iterator[Marks]:
    rows = _areas(placed, "solar_farm")
    box, points, _ = grid_in(placed.boxes(rows, heading=0), (40, 7), bounds)
    widths = np.where(placed.features.areas[rows[box]] > _LARGEST_PANEL_TABLE, 4.0, 7.0)
    yield rows[box], Shapes.of(points, 1 + 0j, 40.0, widths, 0, colours=_PANEL)


def _glazing_bars(placed: Placed, bounds: Bounds) -> Iterator[Marks]:
    rows = _areas(placed, "greenhouse")
    boxes = placed.boxes(rows)
    box, points, _ = grid_in(boxes, (40, 5), bounds)
    yield rows[box], Shapes.of(points, boxes.directions[box], 40.0, 2 * _LINE, 0, colours=_GLAZING_BAR)
