"""The map as the synthesis model reads it: every feature at its true size, in the order seen from above."""

import numpy as np
from numpy.typing import NDArray

from geogen.landcover import COVER_INDEX, COVERS, Layout
from geogen.osm import blank
from geogen.osm.features import Features
from geogen.osm.scanline import Edges, join
from geogen.osm.strokes import stroke
from geogen.osm.view import View

MARGIN = blank.REACH + 130.0
"""How far outside a window a feature can matter: blank ground's reach, and half the widest river."""

_SMALLEST_HOUSE = 30.0
# Bottom first. Covers that are not listed lie beneath all these, largest first.
_STACK = (
    *("sea", "water", "parking", "apron", "hedge", "track", "footway", "service_road", "railway"),
    *("minor_road", "major_road", "building"),
)
_HEIGHTS = np.array([_STACK.index(cover.name) + 1 if cover.name in _STACK else 0 for cover in COVERS])


def draw_layout(features: Features, view: View) -> Layout:
    features = features[_stacking_order(features)]
    edges = view.edges(features.geometries)
    has_garden = (features.covers == COVER_INDEX["building"]) & (features.areas >= _SMALLEST_HOUSE)
    # Thin lines must not slip between the cells of the coarse lattice.
    coarse = _outlines(features, edges, features.widths.clip(min=blank.CELL))
    narrow = blank.narrow_ground(coarse, has_garden, view.bounds(blank.REACH))

    filler = [COVER_INDEX[name] for name in ("unmapped", "open", "residential")]
    outlines = _outlines(features, edges, features.widths)
    layers = [narrow._replace(owner=narrow.owner + 1), outlines._replace(owner=outlines.owner + len(filler))]
    return Layout(
        regions=view.fill(join(layers)),
        covers=np.concatenate([filler, features.covers]).astype(np.uint8),
        keys=np.pad(features.keys, (len(filler), 0)).astype(np.uint64),
        areas=np.pad(features.areas, (len(filler), 0)).astype(np.float32),
    )


def _stacking_order(features: Features) -> NDArray[np.int64]:
    # A river's centre line goes beneath its banks' polygon, which has the key.
    size = np.where((features.widths > 0) & (features.covers == COVER_INDEX["water"]), np.inf, features.areas)
    return np.lexsort((features.covers, features.keys, -size, _HEIGHTS[features.covers], features.levels))


def _outlines(features: Features, edges: Edges, widths: NDArray[np.float64]) -> Edges:
    is_line = features.widths[edges.owner] > 0
    round_ends = (features.covers != COVER_INDEX["apron"]) & (features.levels == 0)
    return join([edges.where(~is_line), stroke(edges.where(is_line), widths, round_ends)])
