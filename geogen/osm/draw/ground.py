"""The map as the synthesis model reads it: every feature at its true size, in the order seen from above."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geogen.core.landcover import COVER_INDEX, COVERS, Layout
from geogen.osm.draw import blank
from geogen.osm.draw.marks import marks_in
from geogen.osm.draw.parcels import parcels_in
from geogen.osm.draw.placed import Placed
from geogen.osm.draw.scanline import Edges, Overlay, join
from geogen.osm.draw.shapes import NO_SHAPES, Shapes
from geogen.osm.draw.view import View
from geogen.osm.looks.colours import UNSTATED

_WIDEST_LINE = 240.0
_SMALLEST_HOUSE = 30.0
_COARSEST_FIELD_PIXEL = 20.0
_COARSEST_MARK_PIXEL = 2.5
_BUILDABLE = 0
"""The group of the regions that infill may cover."""
_TAKES_OWN_COLOUR = np.array([cover.kind == "building" or cover.name == "residential" for cover in COVERS])


@dataclass(frozen=True)
class _Layer:
    """Regions, bottom first, and the outlines that they own. The columns are those of `Layout`."""

    outlines: Edges
    covers: NDArray[np.int64]
    keys: ArrayLike = 0
    areas: ArrayLike = 0
    headings: ArrayLike = 0
    heights: ArrayLike = 0
    roofs: ArrayLike = 0
    colours: ArrayLike = UNSTATED
    invented: ArrayLike = False
    groups: ArrayLike = _BUILDABLE
    """As in `Overlay`."""


def margin(view: View) -> float:
    """How many metres outside a window a feature can matter."""
    return blank.reach(view) + _WIDEST_LINE / 2


def draw_layout(placed: Placed, view: View, details: bool, infill: Shapes = NO_SHAPES) -> Layout:
    """`details` adds what no photograph would match: fields on unmapped land, and marks on features."""
    layers = [_Layer(NO_SHAPES.outlines(), _covers("unmapped"))]
    if details and view.pixel_metres <= _COARSEST_FIELD_PIXEL:
        layers += _field_layers(view)
    layers += [_blank_layer(placed, view), _mapped_layer(placed, view)]
    first_overlay = sum(len(layer.covers) for layer in layers)
    layers.append(_shape_layer(infill, _BUILDABLE, invented=True))
    if details and view.pixel_metres <= _COARSEST_MARK_PIXEL:
        rows, marks = marks_in(placed, view.bounds(0))
        layers.append(_shape_layer(marks, rows + 1, invented=False))

    def column[T: np.generic](name: str, dtype: type[T]) -> NDArray[T]:
        return np.concatenate([np.full(len(layer.covers), getattr(layer, name), dtype) for layer in layers])

    firsts = np.cumsum([0, *(len(layer.covers) for layer in layers[:-1])])
    outlines = join(layer.outlines.shifted(first) for layer, first in zip(layers, firsts, strict=True))
    colours = column("colours", np.int32)[:, None]
    return Layout(
        view.fill(outlines, overlay=Overlay(first_overlay, column("groups", np.int32))),
        column("covers", np.uint8),
        column("keys", np.uint64),
        column("areas", np.float32),
        column("headings", np.float32),
        column("heights", np.float32),
        column("roofs", np.uint8),
        np.where(colours == UNSTATED, np.nan, colours >> [16, 8, 0] & 255).astype(np.float32),
        column("invented", np.bool_),
    )


def _field_layers(view: View) -> list[_Layer]:
    outlines, hedges, keys, areas = parcels_in(view.bounds(0))
    unmapped = _covers("unmapped").repeat(len(keys))
    return [
        _Layer(outlines, unmapped, keys, areas, outlines.headings(len(keys)), invented=True),
        _Layer(hedges, _covers("hedge"), invented=True),
    ]


def _blank_layer(placed: Placed, view: View) -> _Layer:
    # Thin lines must not slip between the cells of the coarse lattice.
    coarse = placed.outlines(view.bounds(blank.reach(view)), blank.cell_metres(view))
    has_garden = placed.has_cover("building") & (placed.features.areas >= _SMALLEST_HOUSE)
    is_sea, is_pier = placed.has_cover("sea"), placed.has_kind("man_made=pier")
    roles = np.select([has_garden, is_sea, is_pier], [blank.HOUSE, blank.SEA, blank.PIER], blank.OTHER)
    return _Layer(blank.narrow_ground(coarse, roles, view), _covers("open", "residential", "pier"))


def _mapped_layer(placed: Placed, view: View) -> _Layer:
    features = placed.features
    return _Layer(
        placed.outlines(view.bounds(0)),
        features.covers,
        features.keys * (features.areas > 0),
        features.areas,
        (placed.headings + features.crosswise * np.pi / 2) % np.pi,
        features.heights,
        features.roofs,
        features.colours,
        groups=np.where(placed.is_town_land, _BUILDABLE, np.arange(len(features)) + 1),
    )


def _shape_layer(shapes: Shapes, groups: ArrayLike, invented: bool) -> _Layer:
    keyed = _TAKES_OWN_COLOUR[shapes.covers] & (shapes.keys != 0)
    return _Layer(
        shapes.outlines(),
        shapes.covers,
        shapes.keys * keyed,
        shapes.lengths * shapes.widths * keyed,
        shapes.headings() * keyed,
        shapes.heights,
        shapes.roofs,
        shapes.colours,
        invented,
        groups,
    )


def _covers(*names: str) -> NDArray[np.int64]:
    return np.array([COVER_INDEX[name] for name in names])
