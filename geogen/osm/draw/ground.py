"""The map as the synthesis model reads it: every feature at its true size, in the order seen from above."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geogen.core.landcover import COVER_INDEX, COVERS, Layout
from geogen.osm.draw import blank
from geogen.osm.draw.parcels import parcels_in
from geogen.osm.draw.scanline import Edges, join
from geogen.osm.draw.strokes import stroke
from geogen.osm.draw.view import View
from geogen.osm.features import Features

_WIDEST_LINE = 240.0
_SMALLEST_HOUSE = 30.0
_COARSEST_FIELD_PIXEL = 20.0
# Bottom first. Covers that are not listed lie beneath all these, largest first.
_STACK = (
    *(
        "sea",
        "dry_bed",
        "water",
        "pool",
        "pier",
        "apron",
        "hedge",
        "track",
        "footway",
        "service_road",
        "railway",
    ),
    *("minor_road", "major_road", "greenhouse", "building"),
)
_HEIGHTS = np.array([_STACK.index(cover.name) + 1 if cover.name in _STACK else 0 for cover in COVERS])
_NOTHING = Edges(np.empty(0, np.complex128), np.empty(0, np.complex128), np.empty(0, np.int64))


class _Layer(NamedTuple):
    """Regions, bottom first, and the outlines that they own."""

    outlines: Edges
    covers: NDArray[np.int64]
    keys: ArrayLike = 0
    areas: ArrayLike = 0
    headings: ArrayLike = 0


def margin(view: View) -> float:
    """How many metres outside a window a feature can matter."""
    return blank.reach(view) + _WIDEST_LINE / 2


def draw_layout(features: Features, view: View, fields: bool) -> Layout:
    layers = [_Layer(_NOTHING, _covers("unmapped"))]
    if fields and view.pixel_metres <= _COARSEST_FIELD_PIXEL:
        parcels = parcels_in(view.bounds(0))
        unmapped = _covers("unmapped").repeat(len(parcels.keys))
        headings = parcels.outlines.headings(len(unmapped))
        layers.append(_Layer(parcels.outlines, unmapped, parcels.keys, parcels.areas, headings))
        layers.append(_Layer(parcels.hedges, _covers("hedge")))
    layers += _mapped_layers(features[_stacking_order(features)], view)

    firsts = np.cumsum([0, *(len(layer.covers) for layer in layers[:-1])])
    return Layout(
        regions=view.fill(
            join(layer.outlines.shifted(first) for layer, first in zip(layers, firsts, strict=True))
        ),
        covers=np.concatenate([layer.covers for layer in layers]).astype(np.uint8),
        keys=np.concatenate([np.full(len(layer.covers), layer.keys, np.uint64) for layer in layers]),
        areas=np.concatenate([np.full(len(layer.covers), layer.areas, np.float32) for layer in layers]),
        headings=np.concatenate([np.full(len(layer.covers), layer.headings, np.float32) for layer in layers]),
    )


def _mapped_layers(features: Features, view: View) -> list[_Layer]:
    edges = view.edges(features.geometries)
    is_line = features.widths[edges.owner] > 0
    areas, lines = edges.where(~is_line), edges.where(is_line & edges.meet(view.bounds(margin(view))))
    round_ends = (features.covers != COVER_INDEX["apron"]) & (features.levels == 0)

    # Thin lines must not slip between the cells of the coarse lattice.
    coarse = join([areas, stroke(lines, features.widths.clip(min=blank.cell_metres(view)), round_ends)])
    has_garden = (features.covers == COVER_INDEX["building"]) & (features.areas >= _SMALLEST_HOUSE)
    outlines = join([areas, stroke(lines, features.widths, round_ends)])
    keys = features.keys * (features.areas > 0)
    return [
        _Layer(blank.narrow_ground(coarse, has_garden, view), _covers("open", "residential")),
        _Layer(outlines, features.covers, keys, features.areas, areas.headings(len(features))),
    ]


def _covers(*names: str) -> NDArray[np.int64]:
    return np.array([COVER_INDEX[name] for name in names])


def _stacking_order(features: Features) -> NDArray[np.int64]:
    # A river's centre line goes beneath its banks' polygon, which has the key.
    size = np.where((features.widths > 0) & (features.covers == COVER_INDEX["water"]), np.inf, features.areas)
    return np.lexsort((features.covers, features.keys, -size, _HEIGHTS[features.covers], features.levels))
