"""A layer's rows as single shapes in degrees, each with its tags and id."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from geogen.aoi.projections import WGS84, read_crs
from geogen.aoi.vectors.layer import Batch, Layer
from geogen.errors import InputError
from geogen.osm.bounds import Bounds, Region, extent, meeting
from geogen.osm.read.notes import Notes
from geogen.osm.read.spelling import clean, tag_key

PACKED_TAGS = ("other_tags", "all_tags", "tags")
_IDS = ("@id", "@osmid", "full_id", "feature_id", "osm_id", "osmid", "id")
_TYPES = ("@type", "osm_type", "element", "element_type", "type")
_OTHER_COLUMNS = {*PACKED_TAGS, *_IDS, *_TYPES, "osm_way_id", "fclass", "is_underground"}
_ELEMENTS = {"n": "node", "w": "way", "r": "relation"}
_HSTORE_PAIR = re.compile(r'"((?:[^"\\]|\\.)*)"\s*=>\s*"((?:[^"\\]|\\.)*)"')


class Row(NamedTuple):
    shape: Any
    dimension: int
    tags: dict[str, str]
    id: str
    values: dict[str, Any]
    """Those of the columns that hold no single tag."""


def column_key(name: object) -> str:
    return str(name).strip().lower()


def is_read(name: object) -> bool:
    return bool(tag_key(name)) or column_key(name) in _OTHER_COLUMNS


def layer_rows(layer: Layer, name: str, region: Region, notes: Notes) -> Iterator[Row]:
    """At least those that meet the region."""
    box = None
    if layer.declared:
        notes.declared.append(_box_in_degrees(layer.declared, layer.crs, name))
    elif region is not None and layer.extent:
        notes.extents.append(_box_in_degrees(layer.extent, layer.crs, name))
    if region is not None and len(region) < 2 and (region or layer.extent):
        to_own = WGS84.transformer_to_crs(read_crs(layer.crs or WGS84, name))
        outline = shapely.box(*(region or [(0, 0, 1e-6, 1e-6)])[0]).segmentize(0.01)
        box = shapely.transform(outline, to_own, interleaved=False).bounds
    lost = 0
    for batch in layer.read(list(filter(is_read, layer.fields)), box):
        lost += shapely.is_missing(batch.shapes).sum()
        parts, rows = _single_parts(batch.shapes)
        parts = _in_degrees(parts, layer.crs, name)
        if not layer.declared:
            notes.extents += extent(shapely.bounds(parts))
        near = meeting(shapely.bounds(parts), region)
        yield from _rows(batch, parts[near], rows[near])
    if lost:
        notes.remarks.append(
            f"{name}: {lost:,} features of '{layer.name}' have no readable geometry and are left out."
        )


def _rows(batch: Batch, parts: NDArray[np.object_], rows: NDArray[np.int64]) -> Iterator[Row]:
    columns = {column_key(name): values for name, values in batch.columns.items()}
    others = {key: values for key, values in columns.items() if key in _OTHER_COLUMNS}
    single = {key: values for key, values in columns.items() if tag_key(key)}
    for part, dimension, row in zip(
        parts, shapely.get_dimensions(parts).tolist(), rows.tolist(), strict=True
    ):
        values = {
            key: value if value == value else None for key in others for value in [_plain(others[key][row])]
        }
        tags: dict[str, str] = {}
        for key in PACKED_TAGS:
            tags |= clean(_unpacked(values[key])) if values.get(key) else {}
        tags |= clean({key: column[row] for key, column in single.items() if column[row] is not None})
        yield Row(part, dimension, tags, _source_id(values, dimension), values)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value


def _single_parts(shapes: NDArray[np.object_]) -> tuple[NDArray[np.object_], NDArray[np.int64]]:
    rows = np.arange(len(shapes))
    while (shapely.get_type_id(shapes) > shapely.GeometryType.POLYGON).any():
        shapes, whole = shapely.get_parts(shapes, return_index=True)
        rows = rows[whole]
    present = shapely.get_num_coordinates(shapes) > 0
    return shapes[present], rows[present]


def _unpacked(value: Any) -> Mapping[str, object]:
    """Tags held in one value: a mapping, its pairs, its JSON, or GDAL's "key"=>"value" text."""
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except ValueError:
            value = _HSTORE_PAIR.findall(value)
    try:
        return dict(value)
    except TypeError, ValueError:
        return {}


def _source_id(values: Mapping[str, Any], dimension: int) -> str:
    """Such as "way/12" wherever the columns tell as much, so that an object has one id in every format."""
    column = next((key for key in ("osm_way_id", *_IDS) if values.get(key) not in (None, "")), None)
    if column is None:
        return ""
    text = str(values[column]).strip().removesuffix(".0")
    if text.startswith(("[", "(")):  # the ways that osmnx joined
        text = min(re.findall(r"\d+(?![\d:])", text), default="")
    if match := re.fullmatch(r"(?i)(node|way|relation|[nwr])/?(-?\d+)", text):
        return f"{_ELEMENTS[match[1][0].lower()]}/{match[2]}"
    types = (re.match(r"node|way|relation|[nwr]$", str(values.get(key)).lower()) for key in _TYPES)
    element = next((_ELEMENTS[match[0][0]] for match in types if match), "")
    if not element and "osm" in column:
        by_gdal = "way" if column == "osm_way_id" else "relation" if "osm_way_id" in values else ""
        element = ("node", "way", by_gdal)[dimension]
    return f"{element}/{text}" if element else text


def _box_in_degrees(box: Bounds, crs: Any, name: str) -> Bounds:
    return _in_degrees(np.array([shapely.box(*box)]), crs, name)[0].bounds


def _in_degrees(shapes: NDArray[np.object_], crs: Any, name: str) -> NDArray[np.object_]:
    shapes = shapely.force_2d(shapes)
    if crs and len(shapes):
        shapes = shapely.transform(shapes, read_crs(crs, name).transformer_to_crs(WGS84), interleaved=False)
    if not (np.abs(shapely.get_coordinates(shapes)) <= (180.0001, 90)).all():
        raise InputError(
            f"The coordinates of {name} are not on Earth: they are swapped, or its coordinate system is "
            "missing or wrong. Save it again with its true coordinate system."
        )
    return shapes
