"""Where the map was changed, on the plane that it is drawn on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray
from odc.geo import CRS
from odc.geo.geobox import GeoBox
from rasterio.features import geometry_mask

from geogen.aoi.projections import WGS84
from geogen.core.masks import Mask

REACH = 52.0
"""Metres from a change beyond which no pixel is touched."""


class Shapes:
    """Polygons that any grid can be asked about."""

    def __init__(self, polygons: NDArray[np.object_], crs: CRS) -> None:
        self.polygons, self.crs, self._tree = polygons, crs, shapely.STRtree(polygons)

    def meeting(self, geobox: GeoBox) -> NDArray[np.intp]:
        return np.sort(self._tree.query(geobox.pad(1).footprint(self.crs).geom, "intersects"))

    def mask(self, geobox: GeoBox, only: int | None = None) -> Mask:
        """Whether each pixel's centre is in any polygon, or in that one."""
        near = self._placed(self.polygons[self.meeting(geobox) if only is None else [only]], geobox)
        if not len(near):
            return np.zeros(geobox.shape.yx, bool)
        return geometry_mask(near, geobox.shape.yx, geobox.affine, invert=True)

    def parts_of(self, shapes: NDArray[np.object_], grid: GeoBox) -> NDArray[np.object_]:
        """What lies within the polygons of each shape, which is in the grid's CRS."""
        own, parts = self._placed(self.polygons, grid), np.full(len(shapes), shapely.Polygon())
        for shape, polygon in shapely.STRtree(own).query(shapes, "intersects").T:
            parts[shape] |= shapely.make_valid(shapes[shape]) & own[polygon]
        return parts

    def _placed(self, polygons: NDArray[np.object_], grid: GeoBox) -> NDArray[np.object_]:
        assert grid.crs is not None
        move = self.crs.transformer_to_crs(grid.crs)
        return shapely.transform(shapely.segmentize(polygons, 100), move, interleaved=False)


@dataclass(frozen=True)
class Changes:
    added: Shapes
    removed: Shapes

    @classmethod
    def on(
        cls, plane: CRS, added: NDArray[np.object_], removed: NDArray[np.object_], near: GeoBox
    ) -> Changes:
        """From polygons in degrees, those that meet a grid."""

        def placed(polygons: NDArray[np.object_]) -> Shapes:
            moved = shapely.transform(polygons, WGS84.transformer_to_crs(plane), interleaved=False)
            moved = moved[np.isfinite(shapely.bounds(moved)).all(1)]
            moved = shapely.make_valid(moved, method="structure", keep_collapsed=False)
            return Shapes(moved[shapely.intersects(moved, near.footprint(plane).geom)], plane)

        return cls(placed(added), placed(removed))

    @cached_property
    def polygons(self) -> NDArray[np.object_]:
        return np.concatenate([self.added.polygons, self.removed.polygons])

    @property
    def bounds(self) -> shapely.Polygon:
        return shapely.box(*shapely.total_bounds(self.polygons))

    def sites(self, within: shapely.Geometry) -> Shapes:
        """The ground that may be touched, in pieces that do not meet."""
        reach = shapely.union_all(shapely.buffer(self.polygons, REACH, quad_segs=4))
        parts = shapely.get_parts(reach & within.buffer(REACH))
        return Shapes(parts[shapely.area(parts) > 0], self.added.crs)
