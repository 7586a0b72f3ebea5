"""Coordinate systems: reading a user's, choosing the local one, and what their units are on the ground."""

import math
from typing import Any

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray
from odc.geo import CRS, Geometry

from geogen.errors import InputError

WGS84 = CRS("EPSG:4326")
ELLIPSOID = pyproj.Geod(ellps="WGS84")
EDGE_POINTS = 64
"""Along the longest side of a shape that changes CRS, since straight edges bend."""


def read_crs(value: Any, source: str) -> CRS:
    """The horizontal CRS in a code, a definition or a CRS object. `source` says where it came from."""
    try:
        crs = pyproj.CRS.from_user_input(value.strip() if isinstance(value, str) else value)
    except pyproj.exceptions.CRSError:
        raise InputError(
            f"'{value}' ({source}) is not a known coordinate system. Give a code such as EPSG:32632."
        ) from None
    if len(crs.axis_info) > 2:
        crs = crs.to_2d()
    if not (crs.is_projected or crs.is_geographic):
        raise InputError(
            f"'{crs.name}' ({source}) does not place points on a map. Use a projected or geographic system."
        )
    code = crs.to_epsg(min_confidence=100)
    return CRS(code or crs)


def is_web_mercator(crs: CRS) -> bool:
    """True under any of its names: it is the one Mercator that treats the Earth as a sphere."""
    plain = crs.proj.source_crs if crs.proj.is_bound else crs.proj
    method = plain.coordinate_operation.method_name if plain and plain.coordinate_operation else ""
    on_sphere = crs.semi_major_axis == crs.semi_minor_axis
    return "Pseudo Mercator" in method or (method.startswith("Mercator") and on_sphere)


def antimeridian_x(crs: CRS) -> float:
    """The x at which a map of the whole world is cut; infinite for any other."""
    if crs.geographic or is_web_mercator(crs):
        return round(math.pi * crs.semi_major_axis / unit_metres(crs), 9)
    return math.inf


def unwrapped(shapes: NDArray[Any], crs: CRS) -> NDArray[Any]:
    """Shapes that lie close to both sides of the 180th meridian, with the far side carried on past it."""
    edge, x = antimeridian_x(crs), shapely.get_coordinates(shapes)[:, 0]
    if not (x.size and x.min() < 0 < x.max() and edge * 8 / 9 < np.abs(x).min() < edge):
        return shapes
    return shapely.transform(shapes, lambda xy: xy + (xy[:, :1] < 0) * (2 * edge, 0))


def local_crs(longitude: float, latitude: float) -> CRS:
    """The UTM zone, or the polar stereographic system where UTM ends."""
    if not -80 <= latitude <= 84:
        return CRS(32661 if latitude > 0 else 32761)
    return CRS((32601 if latitude >= 0 else 32701) + int((longitude + 180) % 360 // 6))


def projected(geometry: Geometry, crs: CRS) -> Geometry:
    """The shape in `crs`, with its edges bent as they must be."""
    if geometry.crs == crs:
        return geometry
    box = geometry.boundingbox
    dense = geometry.geom.segmentize(max(box.span_x, box.span_y) / EDGE_POINTS)
    moved = Geometry(dense, geometry.crs).to_crs(crs)
    if not all(map(math.isfinite, moved.boundingbox)):
        raise InputError(
            f"The area lies outside what '{crs.proj.name}' can show. Check the coordinates and the CRS."
        )
    return moved


def centre(geometry: Geometry) -> tuple[float, float]:
    """Longitude and latitude of the middle of the shape's bounding box."""
    assert geometry.crs is not None
    left, bottom, right, top = geometry.boundingbox
    return geometry.crs.transformer_to_crs(WGS84)((left + right) / 2, (bottom + top) / 2)


def unit_metres(crs: CRS) -> float:
    """The nominal length of one unit; for an angle, along the equator."""
    return crs.proj.axis_info[0].unit_conversion_factor * (crs.semi_major_axis if crs.geographic else 1)


def ground_scale(crs: CRS, longitude: float, latitude: float) -> tuple[float, float]:
    """Ground metres in one unit of x, and of y, at that place."""
    x, y = WGS84.transformer_to_crs(crs)(longitude, latitude)
    step = 10 / unit_metres(crs)
    to_degrees = crs.transformer_to_crs(WGS84)
    start = to_degrees(x, y)
    along_x = ELLIPSOID.inv(*start, *to_degrees(x + step, y))[2]
    along_y = ELLIPSOID.inv(*start, *to_degrees(x, y + step))[2]
    return along_x / step, along_y / step


def ground_km2(geometry: Geometry) -> float:
    assert geometry.crs is not None
    if geometry.crs.geographic or is_web_mercator(geometry.crs):
        # `over` keeps a shape that reaches past 180° in one piece.
        return projected(geometry, CRS("+proj=cea +datum=WGS84 +over")).area / 1e6
    return geometry.area * math.prod(ground_scale(geometry.crs, *centre(geometry))) / 1e6


def position(longitude: float, latitude: float) -> str:
    """As people write it, which makes a swapped pair easy to see."""
    longitude = math.remainder(longitude, 360)
    north, east = "S" if latitude < 0 else "N", "W" if longitude < 0 else "E"
    return f"{abs(latitude):.4f}°{north} {abs(longitude):.4f}°{east}"
