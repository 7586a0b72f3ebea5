"""The ground that a job is about, from whichever way the user named it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from odc.geo import CRS, Geometry
from odc.geo.geobox import GeoBox

from geogen.aoi.boxes import Bounds, Box, read_box, typed
from geogen.aoi.given import Raster, Vectors
from geogen.aoi.projections import WGS84, antimeridian_x, centre, ground_km2, local_crs, position, projected
from geogen.errors import InputError

LIMIT_KM2 = 100_000.0
OVERPASS_LIMIT_KM2 = 500.0


@dataclass(frozen=True)
class Area:
    geometry: Geometry
    label: str
    """For messages and tags, with no folder in it: "the box 7.41,43.72,7.44,43.75 (43.7350°N 7.4250°E)"."""
    masks: bool = False
    """Whether the polygon's edges become the output's mask."""
    like: GeoBox | None = None

    @cached_property
    def km2(self) -> float:
        return ground_km2(self.geometry)

    @property
    def degrees(self) -> Bounds:
        """West, south, east and north. West is beyond east for an area across the 180th meridian."""
        outline = self.in_crs(WGS84)
        west, south, east, north = outline.boundingbox
        longitudes = shapely.get_coordinates(outline.geom)[:, 0]
        if east - west > 180 and np.abs(longitudes).min() > 90:
            west, east = float(longitudes[longitudes > 0].min()), float(longitudes[longitudes < 0].max())
        return west, south, east, north

    def in_crs(self, crs: CRS) -> Geometry:
        if crs not in self._by_crs:
            self._by_crs[crs] = projected(self.geometry, crs)
        return self._by_crs[crs]

    @cached_property
    def _by_crs(self) -> dict[CRS, Geometry]:
        return {}

    def mask(self, geobox: GeoBox) -> NDArray[np.bool_]:
        """True for the pixels to keep: all of them, unless the area is a polygon."""
        if not self.masks:
            return np.ones(geobox.shape.yx, bool)
        from rasterio.features import geometry_mask

        assert geobox.crs is not None
        # Clipping first keeps each window's cost apart from the length of the whole outline.
        near = shapely.clip_by_rect(self.in_crs(geobox.crs).geom, *geobox.pad(2).boundingbox)
        if near.is_empty:
            return np.zeros(geobox.shape.yx, bool)
        return geometry_mask([near], geobox.shape.yx, geobox.transform, invert=True)

    def check_size(self, limit_km2: float) -> None:
        """Refuse an area whose bounding box is above the limit, since that is what is read and written."""
        if not limit_km2 > 0:
            raise InputError(f"--max-area must be a positive number of km², not {limit_km2}.")
        km2 = ground_km2(self.geometry.envelope)
        if km2 > limit_km2 * 1.001:  # a box of just that size in UTM is a shade larger on the ground
            raise InputError(
                f"The area is too large: {self.label} spans {km2:,.{0 if km2 > 1000 else 2}f} km², and the "
                f"limit is {limit_km2:,.10g} km². Choose a smaller area, or raise the limit with --max-area."
            )


def resolve_area(
    *,
    bbox: Box | None = None,
    bbox_crs: Any = None,
    aoi: Vectors | None = None,
    place: str | None = None,
    like: Raster | None = None,
) -> Area | None:
    """The area that one of the options names, or None if none does."""
    options = {"--bbox": bbox, "--aoi": aoi, "--place": place, "--like": like}
    given = [name for name, value in options.items() if value is not None]
    if len(given) > 1:
        raise InputError(f"{' and '.join(given)} each name an area. Give only one.")
    if bbox_crs is not None and bbox is None:
        raise InputError("--bbox-crs names the coordinate system of --bbox. Give both, or neither.")

    # Each reader is imported on its own path, so that a plain box loads none of their libraries.
    if bbox is not None:
        box = read_box(bbox, bbox_crs)
        return located(box, f"the box {typed(box.boundingbox)}")
    if aoi is not None:
        from geogen.aoi.vectors.polygons import read_polygons

        return located(*read_polygons(aoi), masks=True)
    if place is not None:
        from geogen.aoi.places import find_place

        return located(*find_place(place), masks=True)
    if like is not None:
        from geogen.aoi.rasters import read_grid

        grid, name = read_grid(like)
        return located(grid.extent, name, like=grid)
    return None


def required(area: Area | None) -> Area:
    if area is None:
        raise InputError("No area was given. Name one with --bbox, --aoi, --place or --like.")
    return area


def located(geometry: Geometry, name: str, masks: bool = False, like: GeoBox | None = None) -> Area:
    assert geometry.crs is not None
    longitude, latitude = centre(geometry)
    if not (math.isfinite(longitude) and abs(latitude) <= 90):
        raise InputError(
            f"The coordinates of {name} are not on Earth in '{geometry.crs.proj.name}'. "
            "Check its coordinate system, and that longitude comes before latitude."
        )
    left, _, right, _ = geometry.boundingbox
    edge = antimeridian_x(geometry.crs)
    if like is None and left < edge < right - 1e-9 and right - left < edge / 4:
        # Only a local projection holds both sides of the 180th meridian in one piece.
        geometry = projected(geometry, local_crs(longitude, latitude))
    return Area(geometry, f"{name} ({position(longitude, latitude)})", masks, like)
