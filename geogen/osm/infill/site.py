"""Which ground is free to build on, at 2 m, and sharing it out among rival buildings."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from geogen.core.landcover import COVERS
from geogen.osm.bounds import Bounds
from geogen.osm.draw.lattice import Lattice
from geogen.osm.draw.placed import Placed
from geogen.osm.draw.scanline import ring_edges
from geogen.osm.draw.shapes import Shapes
from geogen.osm.draw.view import Points
from geogen.osm.infill.streets import Street, Streets

CELL = 2.0
_THINNEST_LINE = 3.0
_FREE, _HEDGE, _WAY, _STREET, _OTHER = range(5)
_USES = np.array(
    [
        _WAY if cover.kind in ("road", "path") else _HEDGE if cover.name == "hedge" else _OTHER
        for cover in COVERS
    ]
)


class Site:
    def __init__(self, placed: Placed, streets: Streets, lanes: Shapes, bounds: Bounds) -> None:
        self._lattice = Lattice.over(bounds, CELL)
        by_row = np.select(
            [placed.is_town_land, streets.classes > Street.NONE],
            [_FREE, _STREET],
            _USES[placed.features.covers],
        )
        rows = self._lattice.fill(placed.outlines(bounds, _THINNEST_LINE).shifted(1))
        uses = np.append(_FREE, by_row).astype(np.uint8).take(rows)

        cells, owners = self._cells(lanes, 0)
        clear = np.bincount(owners, uses.take(cells) == _OTHER, len(lanes)) == 0
        uses.put(cells[clear[owners]], _STREET)
        self.lanes = lanes[clear]
        """Those that cross nothing but ways and hedges."""

        # A garden may hold a mapped tree, though a house may not stand on one.
        self._ends_plots = uses > _HEDGE
        self._near_mapped = cv2.dilate(uses, np.ones((3, 3), np.uint8)) > _FREE
        self._taken = uses > _FREE
        self._street_distance = cv2.distanceTransform((uses != _STREET).view(np.uint8), cv2.DIST_L2, 5)

    def probe(self, points: Points) -> tuple[NDArray[np.bool_], NDArray[np.floating]]:
        """Whether something mapped lies at each point, and how many metres away the nearest street is."""
        cells = self._lattice.cells_at(points)
        return self._ends_plots.take(cells), self._street_distance.take(cells).astype(np.float32) * CELL

    def is_free(self, points: Points) -> NDArray[np.bool_]:
        return ~self._taken.take(self._lattice.cells_at(points))

    def build(self, shapes: Shapes, spacing: ArrayLike = 0.0) -> NDArray[np.bool_]:
        """Which of them stand: those on free ground that no later one comes within `spacing` of."""
        fits = ~self._near_mapped.take(self._lattice.cells_at(shapes.corners(-CELL / 2))).any(1)
        cells, owners = self._cells(shapes, spacing)
        fits &= np.bincount(owners, self._taken.take(cells), len(shapes)) == 0
        cells, owners = cells[fits[owners]], owners[fits[owners]].astype(np.int32)
        latest = np.zeros(self._taken.size, np.int32)
        np.maximum.at(latest, cells, owners)
        fits[owners[latest[cells] != owners]] = False
        self._taken.put(self._cells(shapes[fits], 0)[0] if np.any(spacing) else cells[fits[owners]], True)
        return fits

    def _cells(self, shapes: Shapes, grown: ArrayLike) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        return self._lattice.cells_inside(ring_edges(shapes.corners(grown), np.arange(len(shapes))))
