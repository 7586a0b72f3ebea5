"""Tagged geometries from any source, reduced to the same few drawable features."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import shapely
from numpy.typing import NDArray

from geogen.core.hashing import mix
from geogen.core.landcover import COVER_INDEX
from geogen.osm.tags import Symbol

type Shape = tuple[Symbol, shapely.Geometry | str, str]
"""A symbol, what it applies to (a geometry in degrees, or its hexadecimal WKB), and the source's id or ""."""

COLUMN_TYPES = {
    "kinds": object,
    "covers": np.int64,
    "widths": np.float64,
    "levels": np.int64,
    "heights": np.float64,
    "roofs": np.int64,
    "crosswise": np.bool_,
    "colours": np.int64,
    "lanes": np.int64,
    "one_way": np.bool_,
    "ids": object,
    "keys": np.int64,
    "areas": np.float64,
}
"""Those of `Features`, after its geometries."""

_BATCH = 20_000
_OSM_DECIMALS = 7
_DEGREE_METRES = 111_320.0
_MOST_VERTICES = 2000
_MOST_DEGREES = 1.0


@dataclass(frozen=True)
class Features:
    """Columns with one row a feature. Geometries are single parts in degrees, with anticlockwise shells."""

    geometries: NDArray[np.object_]
    kinds: NDArray[np.object_]
    covers: NDArray[np.int64]
    widths: NDArray[np.float64]
    levels: NDArray[np.int64]
    heights: NDArray[np.float64]
    roofs: NDArray[np.int64]
    crosswise: NDArray[np.bool_]
    colours: NDArray[np.int64]
    lanes: NDArray[np.int64]
    one_way: NDArray[np.bool_]
    ids: NDArray[np.object_]
    keys: NDArray[np.int64]
    """From the id, so that reshaping a feature keeps its colour; else from its cover and box."""
    areas: NDArray[np.float64]

    @classmethod
    def joined(cls, parts: Iterable[Features]) -> Features:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.geometries)

    def __getitem__(self, rows: NDArray[np.bool_] | NDArray[np.int64]) -> Features:
        return Features(*(column[rows] for column in vars(self).values()))


def in_batches(shapes: Iterable[Shape]) -> Iterator[Features]:
    shapes = iter(shapes)
    while batch := list(islice(shapes, _BATCH)):
        symbols, sources, ids = zip(*batch, strict=True)
        geometries = np.array(sources, object)
        encoded = ~shapely.is_geometry(geometries)
        geometries[encoded] = shapely.from_wkb(geometries[encoded])
        if len(features := _features(symbols, geometries, ids)):
            yield _in_small_pieces(features)


def _features(symbols: Iterable[Symbol], geometries: NDArray[np.object_], ids: Sequence[str]) -> Features:
    kinds, cover_names, *looks = zip(*symbols, strict=True)
    # OSM's own precision, so that a round trip through another CRS or format changes nothing.
    geometries = shapely.transform(geometries, lambda lonlat: lonlat.round(_OSM_DECIMALS))
    broken = (shapely.get_dimensions(geometries) == 2) & ~shapely.is_valid(geometries)
    geometries[broken] = shapely.make_valid(geometries[broken], method="structure", keep_collapsed=False)
    parts, rows = shapely.get_parts(geometries, return_index=True)
    present = ~shapely.is_empty(parts)
    parts, rows = shapely.orient_polygons(parts[present]), rows[present]

    covers = np.array([COVER_INDEX[name] for name in cover_names])[rows]
    bounds = shapely.bounds(parts)
    areas = shapely.area(parts) * _DEGREE_METRES**2 * np.cos(np.radians((bounds[:, 1] + bounds[:, 3]) / 2))
    areas[covers == COVER_INDEX["sea"]] = 0
    by_place = mix(covers, *np.rint(bounds.T * 10**_OSM_DECIMALS).astype(np.int64))
    part_ids = np.array(ids, object)[rows]
    keys = np.where(part_ids == "", by_place, _hashed(ids)[rows]).astype(np.int64)
    columns: list[NDArray] = [*(np.array(column)[rows] for column in looks), part_ids, keys, areas.round(1)]
    return Features(parts, np.array(kinds, object)[rows], covers, *columns)


def _hashed(ids: Sequence[str]) -> NDArray[np.uint64]:
    digests = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in ids)
    return mix(np.frombuffer(digests, "<u8"))


def _in_small_pieces(features: Features) -> Features:
    """Cut up great lakes and forests, so that no window loads one whole. Pieces keep the key and area."""
    large = _is_large(features.geometries) & (shapely.get_dimensions(features.geometries) == 2)
    pieces = [(row, piece) for row in np.flatnonzero(large) for piece in _pieces(features.geometries[row])]
    if not pieces:
        return features
    rows, polygons = zip(*pieces, strict=True)
    # A long straight side would bend away from its neighbour on the plane.
    polygons = shapely.orient_polygons(shapely.segmentize(polygons, _MOST_DEGREES / 100))
    kept = features[np.concatenate([np.flatnonzero(~large), rows])]
    return replace(kept, geometries=np.concatenate([features.geometries[~large], polygons]))


def _is_large(geometries: NDArray[np.object_]) -> NDArray[np.bool_]:
    west, south, east, north = shapely.bounds(geometries).T
    span = np.maximum(east - west, north - south)
    return (span > _MOST_DEGREES) | (
        (shapely.get_num_coordinates(geometries) > _MOST_VERTICES) & (span > 0.005)
    )


def _pieces(polygon: shapely.Polygon) -> Iterator[shapely.Polygon]:
    if not _is_large(polygon):
        yield polygon
        return
    west, south, east, north = polygon.bounds
    x, y, overlap = (west + east) / 2, (south + north) / 2, 2e-5
    if east - west > north - south:
        halves = [(west, south, x + overlap, north), (x - overlap, south, east, north)]
    else:
        halves = [(west, south, east, y + overlap), (west, y - overlap, east, north)]
    for part in shapely.get_parts([polygon & shapely.box(*half) for half in halves]):
        if part.area > 0:
            yield from _pieces(part)
