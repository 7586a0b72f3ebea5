"""An opened map, of which any window can be drawn."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox

from geogen.core.landcover import COVERS, Layout
from geogen.errors import InputError
from geogen.osm.data import MapData
from geogen.osm.draw import carto, ground
from geogen.osm.draw.placed import Placed
from geogen.osm.draw.shapes import NO_SHAPES, Shapes
from geogen.osm.draw.vectors import Vectors, vectors_in
from geogen.osm.draw.view import Plane, View
from geogen.osm.features import Features
from geogen.osm.infill import town

STYLES = ("geogen", "carto")

_PALETTE = np.array([cover.colour for cover in COVERS], np.uint8)


def reach(view: View) -> float:
    """How many metres outside a window a feature can matter."""
    return max(ground.margin(view), town.REACH)


@dataclass(frozen=True)
class MapSource:
    """Cheap to pickle and safe in threads. A sample is the same in whichever window it is drawn."""

    data: MapData
    plane: Plane
    fingerprint: str
    description: str
    credit: str

    def layout(
        self,
        geobox: GeoBox,
        *,
        fields: bool = False,
        infill: int | None = None,
        seen: NDArray[np.bool_] | None = None,
    ) -> Layout:
        """The map as regions. The options are for drawing, and never for training.

        `fields` splits unmapped land into invented parcels and hedges, and adds marks such as rails.
        `infill` is the seed of invented plots and buildings, which keep off the mask `seen`.
        """
        view = View(geobox, self.plane)
        placed, invented = self._placed(view, infill, seen)
        return ground.draw_layout(placed, view, fields, invented)

    def vectors(
        self, geobox: GeoBox, *, infill: int | None = None, seen: NDArray[np.bool_] | None = None
    ) -> Vectors:
        """The mapped features and the infill that meet the window."""
        view = View(geobox, self.plane)
        return vectors_in(*self._placed(view, infill, seen), view)

    def picture(
        self, geobox: GeoBox, style: str = "geogen", *, infill: int | None = None
    ) -> NDArray[np.uint8]:
        if style not in STYLES:
            raise InputError(f"There is no map style '{style}'. Choose {' or '.join(STYLES)}.")
        if style == "carto":
            view = View(geobox, self.plane)
            invented = NO_SHAPES if infill is None else self._placed(view, infill, None)[1]
            return carto.draw_carto(self._features(view, carto.margin(view)), view, invented)
        layout = self.layout(geobox, fields=True, infill=infill)
        return layout.paint(_PALETTE[layout.covers])

    def covered(self, geobox: GeoBox) -> NDArray[np.bool_]:
        """Whether the source says anything about each pixel's centre."""
        view = View(geobox, self.plane)
        boxes = np.array([shapely.box(*box) for box in view.lonlat_boxes(1)])
        coverage = self.data.coverage
        if coverage.contains(boxes).all() and not view.is_cropped:
            return np.ones(geobox.shape.yx, bool)
        inside = shapely.get_parts(shapely.intersection(boxes, coverage))
        outlines = view.edges(shapely.segmentize(inside[shapely.area(inside) > 0], 0.002))
        return view.fill(outlines.shifted(1), samples=1) > 0

    def _placed(
        self, view: View, infill: int | None, seen: NDArray[np.bool_] | None
    ) -> tuple[Placed, Shapes]:
        placed = Placed.of(self._features(view, ground.margin(view) if infill is None else reach(view)), view)
        return placed, NO_SHAPES if infill is None else town.infill_in(placed, view, infill, seen)

    def _features(self, view: View, margin: float) -> Features:
        return self.data.features(view.lonlat_boxes(margin))
