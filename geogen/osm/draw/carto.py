"""The map in the standard OSM style, without labels, for models that were trained on OSM's tiles."""

import math
from collections.abc import Iterator
from enum import IntEnum, auto
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geogen.core.landcover import COVER_INDEX, COVERS, paint
from geogen.osm.draw import carto_style as style
from geogen.osm.draw.scanline import join
from geogen.osm.draw.shapes import NO_SHAPES, Shapes
from geogen.osm.draw.strokes import dash, stroke
from geogen.osm.draw.view import View
from geogen.osm.features import Features

_ZOOM_0_PIXEL = 156_543.034
_RANKS = {kind: rank for rank, kind in enumerate(style.LINES)}


class _Step(IntEnum):
    GROUND = auto()
    WATER = auto()
    PIER = auto()
    BUILDING = auto()
    BARRIER = auto()
    CASING = auto()
    SQUARE = auto()
    ROAD = auto()


class _Coat(NamedTuple):
    """One pass of paint over one feature. Sorting coats puts them bottom first."""

    level: int
    step: _Step
    rank: float
    key: int
    pass_number: int
    colour: str
    feature: int
    width: float = 0.0
    """In metres; 0 fills the feature."""
    dash: tuple[float, float] = (0.0, 0.0)


def margin(view: View) -> float:
    """How many metres outside a window a feature can matter."""
    return min(20 * view.pixel_metres, 1000) + 120


def draw_carto(features: Features, view: View, infill: Shapes = NO_SHAPES) -> NDArray[np.uint8]:
    zoom = round(math.log2(_ZOOM_0_PIXEL * math.cos(math.radians(view.plane.centre[1])) / view.pixel_metres))
    buildings = infill[infill.covers == COVER_INDEX["building"]]
    coats = sorted(_coats(features, buildings, zoom, view.pixel_metres))
    widths = np.array([coat.width for coat in coats])
    dashes = np.reshape([coat.dash for coat in coats], (-1, 2))
    edges = join([view.edges(features.geometries), buildings.outlines().shifted(len(features))])
    edges = edges.repeated(np.array([coat.feature for coat in coats], np.int64))

    bounds = view.bounds(margin(view))
    is_line, is_dashed = widths[edges.owner] > 0, dashes[edges.owner, 0] > 0
    solid = edges.where(is_line & ~is_dashed & edges.meet(bounds))
    lines = join([solid, dash(edges.where(is_dashed), dashes, bounds)])
    round_ends = np.array([coat.colour != style.BRIDGE_CASING and not coat.dash[0] for coat in coats], bool)
    regions = view.fill(join([edges.where(~is_line), stroke(lines, widths, round_ends)]).shifted(1))

    colours = bytes.fromhex("".join([style.LAND, *(coat.colour for coat in coats)]).replace("#", ""))
    return paint(regions, np.frombuffer(colours, np.uint8).reshape(-1, 3))


def _coats(features: Features, buildings: Shapes, zoom: int, pixel: float) -> Iterator[_Coat]:
    nearest = min(max(zoom, style.ZOOMS[0]), style.ZOOMS[-1])
    column = style.ZOOMS.index(nearest)
    # Beyond the table, lines thin quickly when zooming out and thicken slowly when zooming in.
    unit = pixel * (0.65 ** (nearest - zoom) if zoom < nearest else 1.25 ** min(zoom - nearest, 2))
    columns = (
        features.kinds,
        features.covers,
        features.widths,
        features.levels,
        features.keys,
        features.areas,
    )
    rows = zip(*(column.tolist() for column in columns), strict=True)
    invented = (("building=yes", COVER_INDEX["building"], 0, 0, key, 0) for key in buildings.keys.tolist())
    for feature, (kind, cover, width, level, key, area) in enumerate(chain(rows, invented)):
        if width and (line := style.LINES.get(kind)):
            yield from _line_coats(line, _RANKS[kind], level, feature, column, unit)
        elif fill := style.FILLS.get(kind):
            step = _step(kind, COVERS[cover].kind)
            yield _Coat(level, step, -area, key, 0, fill, feature, width)
            if step is _Step.BUILDING and zoom >= 15:
                yield _Coat(level, step, -area, key, 1, style.BUILDING_OUTLINE, feature, 0.75 * pixel)


def _line_coats(
    line: style.Line, rank: int, level: int, feature: int, column: int, unit: float
) -> Iterator[_Coat]:
    width = line.widths[column] * unit
    if line.fill == style.WATER:
        yield _Coat(level, _Step.WATER, rank, 0, 0, line.fill, feature, width)
        return
    dashes = (line.dash[0] * unit, line.dash[1] * unit) if line.dash else (0.0, 0.0)
    if level:
        yield _Coat(
            level, _Step.CASING, rank, 0, 0, style.BRIDGE_CASING, feature, width + 2 * unit * bool(line.dash)
        )
    # What shows between dashes belongs to the line; a road's casing goes beneath every road.
    if line.casing and (line.dash or not level):
        yield _Coat(level, _Step.ROAD if line.dash else _Step.CASING, rank, 0, 1, line.casing, feature, width)
    inner = width - 2 * line.edges[column] * unit if line.casing else width
    yield _Coat(level, _Step.ROAD, rank, 0, 2, line.fill, feature, inner, dashes)


def _step(kind: str, cover_kind: str) -> _Step:
    if cover_kind in ("building", "water"):
        return _Step[cover_kind.upper()]
    if kind.startswith(("highway=", "railway=", "aeroway=runway", "aeroway=taxi")):
        return _Step.SQUARE
    if kind.startswith("man_made=") and cover_kind == "paved":
        return _Step.PIER
    return _Step.BARRIER if kind == "barrier=hedge" else _Step.GROUND
