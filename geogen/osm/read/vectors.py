"""Read OSM features from GeoJSON, GeoPackage and other vector files, and from GeoDataFrames."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from geogen.aoi.projections import read_crs
from geogen.aoi.vector_files import reading_vectors
from geogen.core import lazy
from geogen.errors import InputError
from geogen.osm.bounds import Bounds
from geogen.osm.draw.view import LONLAT, transformer
from geogen.osm.features import Reading, Shape
from geogen.osm.tags import COASTLINE, KEYS, MAIN_KEYS, UNDRAWN, Symbol, Tags, point_symbol, way_symbols

_BATCH = 100_000
_TAG_COLUMNS = ("other_tags", "all_tags", "tags")
_COLUMNS = {*KEYS, *_TAG_COLUMNS, "osm_way_id"}
_ROUTE_LAYERS = ("multilinestrings", "other_relations")
"""GDAL puts routes here, which only repeat ways, tunnels included."""
_HSTORE_PAIR = re.compile(r'"((?:[^"\\]|\\.)*)"\s*=>\s*"((?:[^"\\]|\\.)*)"')
_SPELLINGS = {"true": "yes", "t": "yes", "false": "no", "f": "no", "0": "no", "0.0": "no"}
_MISSING = {"", "none", "null", "nan", "<na>"}


def read_vectors(path: Path) -> Reading:
    import pyogrio

    remarks: list[str] = []

    def shapes() -> Iterator[Shape]:
        for layer, info in layers.items():
            wanted = [name for name in info["fields"] if _key(name) in _COLUMNS]
            for first in count(0, _BATCH):
                with _reading(path) as address:
                    meta, _, wkb, columns = pyogrio.raw.read(
                        address, layer=layer, columns=wanted, skip_features=first, max_features=_BATCH
                    )
                table = dict(zip(meta["fields"], columns, strict=True))
                yield from _table_shapes(shapely.from_wkb(wkb, "fix"), table, meta["crs"], str(path))
                if lost := sum(shape is None for shape in wkb):
                    remarks.append(
                        f"{lost:,} features of '{layer}' have no readable geometry and are left out."
                    )
                if len(wkb) < _BATCH:
                    break

    with _reading(path) as address:
        names = [name for name, kind in pyogrio.list_layers(address) if kind and name not in _ROUTE_LAYERS]
        layers = {name: pyogrio.read_info(address, layer=name) for name in names}
    if any(info["features"] for info in layers.values()):
        _check_tagged([name for info in layers.values() for name in info["fields"]], str(path))
    bounds = (_declared_bounds(path, info["crs"]) for info in layers.values() if info["driver"] == "GeoJSON")
    return Reading(shapes(), next(bounds, None), remarks)


def _reading(path: Path) -> AbstractContextManager[str]:
    next_step = "Give --osm a whole .osm.pbf, .osm, GeoJSON or GeoPackage file."
    return reading_vectors(path, "is cut short, damaged or not a map", next_step)


def _declared_bounds(path: Path, crs: str | None) -> Bounds | None:
    """A GeoJSON file's own `bbox`, which GDAL passes over."""
    content = path.read_bytes()
    if b'"bbox"' not in content:
        return None
    try:
        # Keeping one member of each object spares building all the features a second time.
        corners = json.loads(content, object_hook=lambda members: members.get("bbox"))
        (west, south), (east, north) = np.array(corners, float).reshape(2, -1)[:, :2]
    except ValueError:
        return None
    if not (west < east and south < north):
        return None
    return _in_degrees(np.array([shapely.box(west, south, east, north)]), crs, str(path))[0].bounds


def read_frame(frame: lazy.GeoDataFrame) -> tuple[Reading, bytes]:
    """The reading, and bytes that change whenever it would."""
    name = "the lazy.GeoDataFrame"
    if len(frame):
        _check_tagged(list(frame.columns), name)
    table = {column: frame[column].to_numpy(object) for column in frame.columns if _key(column) in _COLUMNS}
    shapes = list(_table_shapes(np.asarray(frame.geometry), table, frame.crs, name))
    symbols, geometries = [symbol for symbol, _ in shapes], [geometry for _, geometry in shapes]
    return Reading(shapes), repr(symbols).encode() + b"".join(shapely.to_wkb(geometries))


def _key(column: object) -> str:
    return str(column).strip().lower()


def _check_tagged(columns: list[str], name: str) -> None:
    if not {*MAIN_KEYS, *_TAG_COLUMNS} & {*map(_key, columns)}:
        raise InputError(
            f"There are no OSM tags in {name}: it has no attribute such as building, highway, landuse or "
            "natural. Export the features with their tags, or use the .osm.pbf file."
        )


def _table_shapes(
    geometries: NDArray[np.object_], table: Mapping[str, Any], crs: Any, name: str
) -> Iterator[Shape]:
    all_tags: list[dict[str, str]] = [{} for _ in geometries]
    for column, values in table.items():
        key = _key(column)
        for tags, value in zip(all_tags, values.tolist(), strict=True):
            if value is not None:
                tags.update(_clean(_unpacked(value) if key in _TAG_COLUMNS else {key: value}))
    rows = np.arange(len(geometries))
    while (shapely.get_type_id(geometries) > shapely.GeometryType.POLYGON).any():
        geometries, whole = shapely.get_parts(geometries, return_index=True)
        rows = rows[whole]
    present = shapely.get_num_coordinates(geometries) > 0
    parts = _in_degrees(geometries[present], crs, name)
    forms = zip(shapely.get_dimensions(parts), shapely.is_closed(parts), strict=True)
    for row, part, (dimension, closed) in zip(rows[present], parts, forms, strict=True):
        tags = all_tags[row]
        if dimension == 2:
            shapes = _polygon_shapes(tags, part, from_gdal="osm_way_id" in table)
        elif dimension == 1:
            area, line = way_symbols(tags, closed and len(part.coords) > 3)
            shapes = [(area, area and shapely.Polygon(part)), (line, part)]
        else:
            shapes = [(point_symbol(tags), part)]
        yield from [(symbol, shape) for symbol, shape in shapes if symbol] or [(UNDRAWN, part)]


def _polygon_shapes(tags: Tags, polygon: shapely.Polygon, from_gdal: bool) -> list[tuple[Symbol | None, Any]]:
    # Converters drop area=yes from squares, yet also make polygons of roundabouts and closed hedges.
    surely_area = tags.get("highway") in ("pedestrian", "footway") or "waterway" in tags
    surely_area |= from_gdal and ("highway" in tags or "osm_way_id" not in tags)
    area, line = way_symbols({"area": "yes", **tags} if surely_area else tags, closed=True)
    if line is None:
        return [(area, polygon)]
    if line.kind != COASTLINE and polygon.interiors:
        return [(way_symbols({**tags, "area": "yes"}, closed=True)[0], polygon)]
    # Formats rewind rings as they please, and a coastline polygon is an island.
    rings = shapely.get_rings(shapely.orient_polygons(polygon))
    return [(area, polygon), *((line, shapely.LineString(ring)) for ring in rings)]


def _unpacked(value: object) -> Mapping[str, object]:
    """Tags held in one value: a mapping, its JSON, or GDAL's "key"=>"value" text."""
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except ValueError:
            value = dict(_HSTORE_PAIR.findall(value))
    return value if isinstance(value, Mapping) else {}


def _clean(tags: Mapping[str, object]) -> dict[str, str]:
    """Values as OSM spells them, whatever type a table gave them."""
    texts = {key: str(value).strip().lower() for key, value in tags.items() if key in _COLUMNS}
    return {key: _SPELLINGS.get(text, text) for key, text in texts.items() if text not in _MISSING}


def _in_degrees(geometries: NDArray[np.object_], crs: Any, name: str) -> NDArray[np.object_]:
    geometries = shapely.force_2d(geometries)
    if crs:
        to_degrees = transformer(str(read_crs(crs, name)), LONLAT).transform
        geometries = shapely.transform(geometries, to_degrees, interleaved=False)
    if not (np.abs(shapely.get_coordinates(geometries)) <= (180.0001, 90)).all():
        raise InputError(
            f"The coordinates of {name} are not on Earth: they are swapped, or its coordinate system is "
            "missing or wrong. Save it again with its true coordinate system."
        )
    return geometries
