"""A window's features on the plane, in the order seen from above."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from geogen.core.landcover import COVER_INDEX, COVERS
from geogen.osm.bounds import Bounds
from geogen.osm.draw.scanline import Edges, join
from geogen.osm.draw.shapes import Shapes, boxes_round
from geogen.osm.draw.strokes import stroke
from geogen.osm.draw.view import View
from geogen.osm.features import Features
from geogen.osm.tags import ADDED_LEVEL, REMOVED

TOWN_LAND = ("landuse=residential", "landuse=commercial", "landuse=retail", "landuse=industrial")
"""The mapped ground that infill may build on."""

# Bottom first. Covers that are not listed lie beneath all these, largest first.
_STACK = (
    *("sea", "dry_bed", "water", "pool", "pier", "apron", "hedge", "track", "footway", "service_road"),
    *("railway", "minor_road", "major_road", "greenhouse", "building"),
)
_RANKS = np.array([_STACK.index(cover.name) + 1 if cover.name in _STACK else 0 for cover in COVERS])


@dataclass(frozen=True)
class Placed:
    features: Features
    """Bottom first."""
    edges: Edges
    """Owned by the features' rows; a line's follow one another."""

    @classmethod
    def of(cls, features: Features, view: View) -> Placed:
        # A river's centre line goes beneath its banks' polygon, which has the key.
        size = np.where(features.widths > 0, np.inf, features.areas)
        size[(features.widths > 0) & (_RANKS[features.covers] == 0)] = 0
        ranks = np.where(features.kinds == REMOVED.kind, -1, _RANKS[features.covers])
        features = features[np.lexsort((features.covers, features.keys, -size, ranks, features.levels))]
        return cls(features, view.edges(features.geometries))

    @cached_property
    def headings(self) -> NDArray[np.float64]:
        """Of each area's longest side; 0 for lines."""
        return self.edges.where(self.features.widths[self.edges.owner] == 0).headings(len(self.features))

    @cached_property
    def is_town_land(self) -> NDArray[np.bool_]:
        return self.has_kind(*TOWN_LAND) & (self.features.widths == 0)

    @cached_property
    def has_round_ends(self) -> NDArray[np.bool_]:
        """Runways, piers and bridges are cut square."""
        return ~self.has_cover("apron", "pier") & np.isin(self.features.levels, (0, ADDED_LEVEL))

    def has_kind(self, *kinds: str) -> NDArray[np.bool_]:
        return np.array([kind in kinds for kind in self.features.kinds], bool)

    def has_cover(self, *names: str) -> NDArray[np.bool_]:
        return np.isin(self.features.covers, [COVER_INDEX[name] for name in names])

    def boxes(self, rows: NDArray[np.int64], heading: float | None = None) -> Shapes:
        """A rectangle round each of these areas, along its longest side or at `heading`."""
        headings = self.headings[rows] if heading is None else np.full(len(rows), heading)
        return boxes_round(self.edges.repeated(rows), headings, self.features.keys[rows].astype(np.uint64))

    def outlines(self, bounds: Bounds, thinnest: float = 0.0) -> Edges:
        """Of all that can show in `bounds`, with no line under `thinnest` metres wide."""
        features = self.features
        is_line = features.widths[self.edges.owner] > 0
        widths = features.widths.clip(min=thinnest)
        lines = self.edges.where(is_line)
        lines = lines.where(lines.meet(bounds, widths[lines.owner]))
        return join([self.edges.where(~is_line), stroke(lines, widths, self.has_round_ends)])
