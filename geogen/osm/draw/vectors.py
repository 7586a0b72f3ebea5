"""The drawn features as polygons, for labels."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from geogen.core.hashing import mix
from geogen.core.landcover import COVER_INDEX
from geogen.osm.draw.placed import Placed
from geogen.osm.draw.shapes import Columns, Shapes
from geogen.osm.draw.view import LONLAT, View, transformer
from geogen.osm.tags import ADDED_LEVEL, REMOVED


@dataclass(frozen=True)
class Vectors(Columns):
    """One row a feature, bottom first."""

    geometries: NDArray[np.object_]
    """Whole polygons in the window's CRS; lines have their drawn width."""
    covers: NDArray[np.int64]
    ids: NDArray[np.object_]
    """The source's, or ""."""
    invented: NDArray[np.bool_]
    heights: NDArray[np.float64]
    """In metres; 0 where unknown."""
    serials: NDArray[np.uint64]
    """The same for a feature in every window that meets it."""
    added: NDArray[np.bool_]
    """Whether it came from `--add`."""


def vectors_in(placed: Placed, infill: Shapes, view: View) -> Vectors:
    mapped, is_drawn = _mapped(placed, view), ~placed.has_kind(REMOVED.kind)
    below, infill = placed.is_town_land, infill[infill.covers != COVER_INDEX["open"]]
    vectors = Vectors.joined([mapped[below], _invented(infill), mapped[is_drawn & ~below]])
    to_window = transformer(view.plane.crs, str(view.geobox.crs)).transform
    vectors.geometries[:] = shapely.transform(vectors.geometries, to_window, interleaved=False)
    return vectors[shapely.intersects(view.geobox.extent.geom, vectors.geometries)]


def _mapped(placed: Placed, view: View) -> Vectors:
    features = placed.features
    to_plane = transformer(LONLAT, view.plane.crs).transform
    geometries = shapely.transform(features.geometries, to_plane, interleaved=False)
    is_line = features.widths > 0
    for cap, rows in (("round", is_line & placed.has_round_ends), ("flat", is_line & ~placed.has_round_ends)):
        geometries[rows] = shapely.buffer(
            geometries[rows], features.widths[rows] / 2, quad_segs=3, cap_style=cap
        )
    # The parts of one feature share its key.
    corners = np.rint(shapely.bounds(features.geometries).T * 1e7).astype(np.int64)
    serials = mix(features.keys, features.covers, *corners)
    invented, added = np.zeros(len(features), bool), features.levels == ADDED_LEVEL
    return Vectors(geometries, features.covers, features.ids, invented, features.heights, serials, added)


def _invented(shapes: Shapes) -> Vectors:
    corners = shapes.corners()
    geometries = shapely.polygons(np.stack([corners.real, corners.imag], -1))
    trees = shapes[shapes.is_round]
    centres = shapely.points(trees.centres.real, trees.centres.imag)
    geometries[shapes.is_round] = shapely.buffer(centres, trees.lengths / 2, quad_segs=2)
    count = len(shapes)
    return Vectors(
        geometries,
        shapes.covers,
        np.full(count, "", object),
        np.ones(count, bool),
        shapes.heights,
        shapes.keys,
        np.zeros(count, bool),
    )
