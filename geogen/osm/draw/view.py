"""A window on the ground. Shapes are worked out in metres on a UTM plane, whatever the window's own CRS."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from odc.geo import CRS
from odc.geo.geobox import GeoBox
from pyproj import Transformer

from geogen.aoi.projections import centre, ground_scale, local_crs
from geogen.core.landcover import SUPERSAMPLING
from geogen.osm.bounds import Bounds
from geogen.osm.draw.scanline import Edges, Overlay, fill

Points = NDArray[np.complex128]
LONLAT = "EPSG:4326"

_WIDEST_VIEW = 50_000.0


@cache
def transformer(source: str, target: str) -> Transformer:
    return Transformer.from_crs(source, target, always_xy=True)


def reproject(points: Points, source: str, target: str) -> Points:
    if source == target:
        return points
    x, y = transformer(source, target).transform(points.real, points.imag)
    return x + 1j * np.asarray(y)


@dataclass(frozen=True)
class Plane:
    """The UTM zone that a map is laid out in, and the place where pixel sizes are measured."""

    crs: str
    centre: tuple[float, float]
    job: Bounds
    """The extent of the job's grid, on the plane."""

    @classmethod
    def under(cls, grid: GeoBox) -> Plane:
        """The grid's own CRS if that is a UTM zone, else the zone at its centre."""
        place = centre(grid.extent)
        is_utm = re.fullmatch(r"EPSG:32[67]\d\d", str(grid.crs))
        crs = str(grid.crs if is_utm else local_crs(*place))
        return cls(crs, place, _extent(grid, crs))


def _extent(geobox: GeoBox, crs: str) -> Bounds:
    steps = np.linspace(0, 1, 9)
    pixels = np.ravel(steps * geobox.width + 1j * steps[:, None] * geobox.height).astype(complex)
    points = reproject(_apply(geobox.affine, pixels), str(geobox.crs), crs)
    return points.real.min(), points.imag.min(), points.real.max(), points.imag.max()


@cache
def _unit_metres(crs: str, place: tuple[float, float]) -> float:
    return math.sqrt(math.prod(ground_scale(CRS(crs), *place)))


def moved(edges: Edges, move: Callable[[Points], Points]) -> Edges:
    return Edges(move(edges.start), move(edges.end), edges.owner)


def _apply(affine: Affine, points: Points) -> Points:
    a, b, c, d, e, f = affine[:6]
    return points.real * complex(a, d) + points.imag * complex(b, e) + complex(c, f)


class View:
    def __init__(self, geobox: GeoBox, plane: Plane) -> None:
        self.geobox, self.plane, self._crs = geobox, plane, str(geobox.crs)
        # Rounded, so that two jobs on one lattice draw the same widths.
        metres = math.sqrt(abs(geobox.affine.determinant)) * _unit_metres(self._crs, plane.centre)
        self.pixel_metres = float(f"{metres:.2g}")
        # A tile at a low zoom spans more than a UTM zone can show, and is drawn only where the job is.
        job_size = max(plane.job[2] - plane.job[0], plane.job[3] - plane.job[1])
        self.is_cropped = metres * max(geobox.shape) > max(_WIDEST_VIEW, 2 * job_size)
        self._extent = plane.job if self.is_cropped else _extent(geobox, plane.crs)

    def bounds(self, margin: float) -> Bounds:
        """The window's extent on the plane."""
        west, south, east, north = self._extent
        return west - margin, south - margin, east + margin, north + margin

    def lonlat_boxes(self, margin: float) -> list[Bounds]:
        """The window's extent in degrees: two boxes where it crosses the antimeridian."""
        west, south, east, north = transformer(self.plane.crs, LONLAT).transform_bounds(*self.bounds(margin))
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
        points = reproject(lonlat.view(np.complex128).ravel(), LONLAT, self.plane.crs)
        owners = owners[paths]
        joined = np.flatnonzero(paths[1:] == paths[:-1])
        lone = np.flatnonzero(dimensions[owners] == 0)
        starts = np.concatenate([joined, lone])
        return Edges(points[starts], points[np.concatenate([joined + 1, lone])], owners[starts])

    def fill(
        self, outlines: Edges, samples: int = SUPERSAMPLING, overlay: Overlay | None = None
    ) -> NDArray[np.int32]:
        """Draw outlines on the plane into the window, at `samples` along each pixel's side."""
        placed = moved(outlines, lambda points: samples * self.to_pixels(points))
        return fill(placed, (self.geobox.height * samples, self.geobox.width * samples), overlay)

    def to_pixels(self, points: Points) -> Points:
        """From the plane to the window's column + i·row."""
        return _apply(~self.geobox.affine, reproject(points, self.plane.crs, self._crs))
