"""A window on the ground. Shapes are worked out in metres on a UTM plane, whatever the window's own CRS."""

from collections.abc import Callable
from functools import cache

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from pyproj import Transformer

from geogen.landcover import SUPERSAMPLING
from geogen.osm.scanline import Edges, fill

Bounds = tuple[float, float, float, float]
Points = NDArray[np.complex128]
LONLAT = "EPSG:4326"


@cache
def transformer(source: str, target: str) -> Transformer:
    return Transformer.from_crs(source, target, always_xy=True)


def reproject(points: Points, source: str, target: str) -> Points:
    if source == target:
        return points
    x, y = transformer(source, target).transform(points.real, points.imag)
    return x + 1j * np.asarray(y)


def plane_for(geobox: GeoBox) -> str:
    """The grid's own CRS if that is a UTM zone, else the zone at its centre."""
    crs = str(geobox.crs)
    if crs.startswith(("EPSG:326", "EPSG:327")) and len(crs) == len("EPSG:32601"):
        return crs
    lon, lat = transformer(crs, LONLAT).transform(*geobox.affine * (geobox.width / 2, geobox.height / 2))
    return f"EPSG:{(32601 if lat >= 0 else 32701) + int((lon + 180) % 360 // 6)}"


def moved(edges: Edges, move: Callable[[Points], Points]) -> Edges:
    return Edges(move(edges.start), move(edges.end), edges.owner)


def _apply(affine: Affine, points: Points) -> Points:
    x, y = affine * (points.real, points.imag)
    return x + 1j * y


class View:
    def __init__(self, geobox: GeoBox, plane: str) -> None:
        self.geobox, self.plane, self._crs = geobox, plane, str(geobox.crs)
        height, width = geobox.shape
        steps = np.linspace(0, 1, 5)
        pixels = (steps * width + 1j * steps[:, None] * height).ravel()
        self._points = reproject(_apply(geobox.affine, pixels), self._crs, plane)
        self.pixel_metres = float(abs(self._points[13] - self._points[11]) / (width / 2))

    def bounds(self, margin: float) -> Bounds:
        """The window's extent on the plane."""
        x, y = self._points.real, self._points.imag
        return x.min() - margin, y.min() - margin, x.max() + margin, y.max() + margin

    def lonlat_boxes(self, margin: float) -> list[Bounds]:
        """The window's extent in degrees: two boxes where it crosses the antimeridian."""
        west, south, east, north = transformer(self.plane, LONLAT).transform_bounds(*self.bounds(margin))
        if west <= east:
            return [(west, south, east, north)]
        return [(west, south, 180.0, north), (-180.0, south, east, north)]

    def edges(self, geometries: NDArray[np.object_]) -> Edges:
        """Single-part geometries in degrees as edges on the plane, each owned by its position."""
        dimensions = shapely.get_dimensions(geometries)
        areas, others = np.flatnonzero(dimensions == 2), np.flatnonzero(dimensions < 2)
        rings, ring_owners = shapely.get_rings(geometries[areas], return_index=True)
        owners = np.concatenate([areas[ring_owners], others])
        lonlat, paths = shapely.get_coordinates(
            np.concatenate([rings, geometries[others]]), return_index=True
        )
        points = reproject(lonlat.view(np.complex128).ravel(), LONLAT, self.plane)
        owners = owners[paths]
        joined = np.flatnonzero(paths[1:] == paths[:-1])
        lone = np.flatnonzero(dimensions[owners] == 0)
        starts = np.concatenate([joined, lone])
        return Edges(points[starts], points[np.concatenate([joined + 1, lone])], owners[starts])

    def fill(self, outlines: Edges, samples: int = SUPERSAMPLING) -> NDArray[np.int32]:
        """Draw outlines on the plane into the window, at `samples` along each pixel's side."""
        to_samples = Affine.scale(samples) * ~self.geobox.affine
        placed = moved(outlines, lambda points: _apply(to_samples, reproject(points, self.plane, self._crs)))
        return fill(placed, (self.geobox.height * samples, self.geobox.width * samples))
