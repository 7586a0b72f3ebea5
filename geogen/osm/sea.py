"""The sea, which OSM leaves implied: coastlines have land on their left and water on their right."""

from collections.abc import Callable

import numpy as np
import shapely
from numpy.typing import NDArray

from geogen.osm.bounds import Bounds

Geometries = NDArray[np.object_]
Heading = Callable[[complex, complex, Bounds], complex]

# All in degrees.
_CONTEXT = 0.05
_TREND = 0.005
_PROBE = 1e-9


def sea_polygons(coastlines: Geometries, coverage: Bounds, buildings: Geometries) -> Geometries:
    """The water in and around `coverage`. `buildings` are points known to be on land.

    An extract's coast stops short. It is carried straight on, unless that drowns more buildings than
    leading it to the nearest edge does, as when it was cut at a border while heading inland.
    """
    lines = shapely.get_parts(
        shapely.line_merge(shapely.multilinestrings(_unique(coastlines)), directed=True)
    )
    if not len(lines):
        return lines
    sea = _flood(lines, coverage, _straight_on)
    if drowned := _drowned(sea, buildings):
        other = _flood(lines, coverage, _to_nearest_edge)
        if _drowned(other, buildings) < drowned / 2:
            return other
    return sea


def _unique(lines: Geometries) -> Geometries:
    """A way that two layers both hold would look like a fork."""
    return shapely.from_wkb(sorted(set(shapely.to_wkb(lines))))


def _drowned(sea: Geometries, buildings: Geometries) -> int:
    return shapely.STRtree(buildings).query(sea, "contains").shape[1]


def _straight_on(end: complex, behind: complex, coverage: Bounds) -> complex:
    return end - behind


def _to_nearest_edge(end: complex, behind: complex, coverage: Bounds) -> complex:
    west, south, east, north = coverage
    return (-1, -1j, 1, 1j)[np.argmin([end.real - west, end.imag - south, east - end.real, north - end.imag])]


def _flood(lines: Geometries, coverage: Bounds, heading: Heading) -> Geometries:
    """Split the ground along the coast, and keep the faces that lie on its right."""
    covered = shapely.box(*coverage)
    frame = shapely.box(*shapely.total_bounds([covered, *lines])).buffer(_CONTEXT, join_style="mitre")
    rays = [
        _ray(line, coverage, heading, frame.length)
        for chain in lines[~shapely.is_closed(lines)]
        for line in (chain, chain.reverse())
    ]
    noded = shapely.union_all([frame.exterior, *lines, *rays])
    faces = shapely.get_parts(shapely.polygonize([noded]))
    inner_points = shapely.point_on_surface(faces)
    framed = shapely.contains(frame, inner_points)
    wet = _wetness(faces[framed], inner_points[framed], lines, covered) > 0
    return shapely.intersection(faces[framed][wet], shapely.box(-180, -90, 180, 90))


def _ray(line: shapely.LineString, coverage: Bounds, heading: Heading, length: float) -> shapely.LineString:
    """From the line's start, away from the line, and out of the frame."""
    end = complex(*line.coords[0])
    west, south, east, north = coverage
    if west < end.real < east and south < end.imag < north:
        direction = heading(end, complex(*line.interpolate(_TREND).coords[0]), coverage)
    else:
        direction = end - complex(west + east, south + north) / 2  # never crosses the covered ground
    far = end + np.sign(direction) * length
    return shapely.LineString([(end.real, end.imag), (far.real, far.imag)])


def _wetness(
    faces: Geometries, inner_points: Geometries, lines: Geometries, covered: shapely.Polygon
) -> NDArray[np.float64]:
    """Positive for water. The coast round a face votes, and the nearer to the covered ground, the louder."""
    xy, owners = shapely.get_coordinates(lines, return_index=True)
    points = xy.view(np.complex128).ravel()
    joined = (owners[1:] == owners[:-1]) & (points[1:] != points[:-1])
    steps = np.diff(points)[joined]
    middles = points[:-1][joined] + steps / 2
    weights = np.abs(steps) / (shapely.distance(_points(middles), covered) + _TREND / 10) ** 3

    votes = np.zeros(len(faces))
    for side in (1, -1):
        probes = _points(middles - side * 1j * np.sign(steps) * _PROBE)
        face, segment = shapely.STRtree(probes).query(faces, "contains")
        np.add.at(votes, face, side * weights[segment])

    if (coastless := votes == 0).any():  # wedges between rays
        nearest = shapely.STRtree(_points(middles)).nearest(inner_points[coastless])
        inner = shapely.get_coordinates(inner_points[coastless]).view(np.complex128).ravel()
        votes[coastless] = -((inner - middles[nearest]) / steps[nearest]).imag
    return votes


def _points(points: NDArray[np.complex128]) -> Geometries:
    return shapely.points(points.real, points.imag)
