"""What each part of the map is: a town or not, how dense, and whether its buildings are mapped."""

from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from geogen.core.landcover import COVER_INDEX
from geogen.osm.bounds import Bounds
from geogen.osm.draw.lattice import Lattice
from geogen.osm.draw.placed import Placed
from geogen.osm.draw.scanline import ranges
from geogen.osm.infill.streets import Street, Streets
from geogen.osm.tags import ADDED_LEVEL

type Field = NDArray[np.float64]
"""One value for each cell of the survey's lattice, flattened."""

_CELL = 12.0
_CLOSE, _NEAR, _WIDE = 9, 15, 29
"""The sides, in cells, of the squares that are summed: 108 m, 180 m and 348 m."""
REACH = (_WIDE // 2 + 3) * _CELL

# Metres of street in the wide square, which one straight road crosses in 350 to 490.
_TOWN_STREETS = 520
_CITY_STREETS = 900
_INNER_STREETS = 1000
_ESTATE_ROADS = 600
_TOWN_WEIGHTS = {
    Street.SERVICE: 0.3,
    Street.COUNTRY: 0.45,
    Street.RESIDENTIAL: 1,
    Street.PEDESTRIAN: 1,
    Street.MAIN: 0.35,
}
_LAND_A_STREET_METRE = 80
# In m² of roof for a metre of street. A mapped suburb has about 12.
_HARDLY_MAPPED, _FEW_HOUSES, _GAP_IN_MAPPING = 0.15, 0.5, 2.0
_GAP_STREETS = 420
_LARGEST_COUNTED = 800
_ROOMY_CELLS = 18
"""Out of 25."""


class Survey:
    """All sums are of whole numbers, so that they do not depend on the window."""

    def __init__(self, placed: Placed, streets: Streets, bounds: Bounds) -> None:
        west, south, east, north = bounds
        wider = (west - REACH, south - REACH, east + REACH, north + REACH)
        self.lattice, self._placed = Lattice.over(wider, _CELL), placed

        edges = streets.edges.where(streets.edges.meet(wider))
        steps = edges.end - edges.start
        counts = np.ceil(abs(steps) / _CELL).astype(np.int64)
        edge = np.arange(len(counts)).repeat(counts)
        steps = (steps / counts)[edge]
        self._street_cells = self.lattice.cells_at(
            edges.start[edge] + steps * (ranges(counts * 0, counts) + 0.5)
        )
        self._metres = abs(steps)
        self._classes, self._one_way = streets.classes[edges.owner[edge]], streets.one_way[edges.owner[edge]]

        features = placed.features
        is_ground = (features.widths == 0) & ~placed.has_cover("building")
        rows = self.lattice.fill(placed.edges.where(is_ground[placed.edges.owner]).shifted(1)).ravel() - 1
        self.land = np.where(np.append(placed.is_town_land, False)[rows], rows, -1)
        """The row of the town land on top, or -1."""
        self._is_buildable = (rows < 0) | (self.land >= 0)
        self.land_covers = np.append(features.covers, -1)[self.land]

    @cached_property
    def is_unbuilt(self) -> NDArray[np.bool_]:
        """Where streets or land use call for far more buildings than are mapped, and on added land."""
        counts, areas = self._buildings
        land = (self.land >= 0) * round(_CELL**2 / _LAND_A_STREET_METRE)
        # A street between mapped woods, fields or car parks is not short of houses.
        has_room = self._summed(self._is_buildable, 5) > _ROOMY_CELLS
        streets, side_streets = self._streets(1) * has_room, self._side_streets * has_room
        wide = np.maximum(self._summed(streets, _WIDE), self._summed(land, _WIDE))
        allowed = _HARDLY_MAPPED * wide + _FEW_HOUSES * self._summed(side_streets, _WIDE)
        unmapped = self._summed(areas, _WIDE) < allowed
        # Beside mapped buildings, only side streets and housing land are sure to have houses.
        homes = side_streets + land * (self.land_covers == COVER_INDEX["residential"])
        lacking = homes * (self._summed(areas, _CLOSE) < _GAP_IN_MAPPING * self._summed(homes, _CLOSE))
        gap = (self._summed(lacking, _WIDE - _CLOSE + 1) > _GAP_STREETS) & (self._summed(lacking, _CLOSE) > 0)
        added = np.append(self._placed.features.levels == ADDED_LEVEL, False)[self.land]
        return (gap | unmapped) & (self._summed(counts, 3) == 0) | added

    @cached_property
    def town_streets(self) -> Field:
        """Metres in the wide square, of which roads that also cross open country count only in part."""
        weights = np.array([_TOWN_WEIGHTS.get(street, 0) for street in Street])[self._classes]
        carriageways = self._one_way & (self._classes == Street.MAIN)
        return self._summed(self._streets(weights / (1 + carriageways)), _WIDE)

    @cached_property
    def is_town(self) -> NDArray[np.bool_]:
        by_side_streets = self._summed(self._side_streets, _NEAR) > 0
        needed = np.where(by_side_streets, _TOWN_STREETS, _CITY_STREETS)
        return (self.land >= 0) | (self.town_streets > needed) | self.is_works

    @cached_property
    def is_inner(self) -> NDArray[np.bool_]:
        """Too far inside a town to be farmed."""
        return self.town_streets + 0.4 * self.busy_streets > _INNER_STREETS

    @cached_property
    def is_works(self) -> NDArray[np.bool_]:
        """A web of service roads with no streets is an industrial estate."""
        service = self._summed(self._streets(self._classes == Street.SERVICE), _WIDE)
        return service > _ESTATE_ROADS + 2 * self._summed(self._side_streets, _WIDE)

    @cached_property
    def busy_streets(self) -> Field:
        """Metres in the wide square of the main, one-way and pedestrian streets that mark a city's centre."""
        busy = (self._classes >= Street.PEDESTRIAN) | (self._one_way & (self._classes > Street.SERVICE))
        return self._summed(self._streets(busy), _WIDE)

    @cached_property
    def usual_area(self) -> Field:
        """Of the mapped buildings around, in m²; 0 where there is only one."""
        counts, areas = (self._summed(values, _WIDE) for values in self._buildings)
        return areas / counts.clip(1) * (counts >= 2)

    @cached_property
    def street_distance(self) -> Field:
        """In metres, roughly."""
        clear = (self._streets(self._classes > Street.SERVICE) == 0).reshape(self.lattice.shape)
        return cv2.distanceTransform(clear.view(np.uint8), cv2.DIST_L2, 5).ravel().astype(float) * _CELL

    @cached_property
    def _side_streets(self) -> Field:
        return self._streets(self._classes == Street.RESIDENTIAL)

    @cached_property
    def _buildings(self) -> tuple[Field, Field]:
        """How many there are in each cell, sheds apart, and their area."""
        edges, areas = self._placed.edges, self._placed.features.areas
        edges = edges.where((self._placed.has_cover("building") & (areas >= 30))[edges.owner])
        rows, first = np.unique(edges.owner, return_index=True)
        cells = self.lattice.cells_at(edges.start[first])
        return self._tally(cells, np.ones(len(rows))), self._tally(
            cells, areas[rows].clip(0, _LARGEST_COUNTED)
        )

    def _streets(self, weights: NDArray | int) -> Field:
        return self._tally(self._street_cells, self._metres * weights)

    def _tally(self, cells: NDArray[np.int64], values: NDArray[np.float64]) -> Field:
        return np.bincount(cells, np.ceil(values * 8) / 8, np.prod(self.lattice.shape)).astype(float)

    def _summed(self, values: NDArray, side: int) -> Field:
        picture = values.reshape(self.lattice.shape).astype(float)
        return cv2.boxFilter(picture, -1, (side, side), normalize=False).ravel().astype(float, copy=False)
