"""Maps in vector files, whose attributes are OSM's tags."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import shapely

from geogen.aoi.vectors.files import open_layers
from geogen.aoi.vectors.layer import Layer
from geogen.errors import InputError
from geogen.osm.bounds import Region
from geogen.osm.features import Shape
from geogen.osm.looks.values import Tags
from geogen.osm.read.notes import Notes
from geogen.osm.read.spelling import tag_key
from geogen.osm.read.tables.classes import class_tags
from geogen.osm.read.tables.graphs import graphml_layer, joined_edge_tags
from geogen.osm.read.tables.rows import PACKED_TAGS, Row, column_key, layer_rows
from geogen.osm.tags import COASTLINE, MAIN_KEYS, Symbol, point_symbol, way_symbols


def tagged_shapes(path: Path, chosen: str, name: str, region: Region, notes: Notes) -> Iterator[Shape]:
    with open_layers(path, chosen, "--osm") as layers:
        filled = [layer for layer in layers if layer.fields or not layer.declared]
        if filled and not any(_has_tags(layer) or _has_classes(layer) for layer in filled):
            raise InputError(
                f"There are no OSM tags in {name}: it has no attribute such as building, highway, landuse or "
                "natural. Export the features with their tags, or draw them with --add COVER=FILE."
            )
        for layer in layers:
            yield from _layer_shapes(layer, name, region, notes)


def graphml_shapes(path: Path, notes: Notes) -> Iterator[Shape]:
    return _layer_shapes(graphml_layer(path), path.name, None, notes)


def _has_tags(layer: Layer) -> bool:
    telling = (*PACKED_TAGS, "osmid")  # the nodes of a graph may have no other
    return any(tag_key(field) in MAIN_KEYS or column_key(field) in telling for field in layer.fields)


def _has_classes(layer: Layer) -> bool:
    columns = set(map(column_key, layer.fields))
    return "fclass" in columns or ({"osm_id", "type"} <= columns and not _has_tags(layer))


def _layer_shapes(layer: Layer, name: str, region: Region, notes: Notes) -> Iterator[Shape]:
    has_classes = _has_classes(layer)
    # The sea needs the coast beyond the region.
    may_have_coast = any(column_key(field) in ("natural", *PACKED_TAGS) for field in layer.fields)
    for row in layer_rows(layer, name, None if may_have_coast else region, notes):
        tags = class_tags(row, layer.name) if has_classes else joined_edge_tags(row)
        yield from ((symbol, shape, row.id) for symbol, shape in _row_shapes(row, tags) if symbol)


def _row_shapes(row: Row, tags: Tags) -> list[tuple[Symbol | None, Any]]:
    if row.dimension == 0:
        return [(point_symbol(tags), row.shape)]
    if row.dimension == 2:
        return _polygon_shapes(tags, row)
    area, line = way_symbols(tags, row.shape.is_closed and len(row.shape.coords) > 3)
    # A graph has each street once in each direction, and the index takes equal shapes for one.
    is_edge = "osmid" in row.values and line and line.kind != COASTLINE
    return [
        (area, area and shapely.Polygon(row.shape)),
        (line, row.shape.normalize() if is_edge else row.shape),
    ]


def _polygon_shapes(tags: Tags, row: Row) -> list[tuple[Symbol | None, Any]]:
    polygon = row.shape
    # Converters drop area=yes from squares, yet also make polygons of roundabouts and closed hedges.
    surely_area = tags.get("highway") in ("pedestrian", "footway") or "waterway" in tags
    surely_area |= row.id.startswith("relation/") or ("osm_way_id" in row.values and "highway" in tags)
    area, line = way_symbols({"area": "yes", **tags} if surely_area else tags, closed=True)
    if line is None:
        return [(area, polygon)]
    if line.kind != COASTLINE and polygon.interiors:
        return [(way_symbols({**tags, "area": "yes"}, closed=True)[0], polygon)]
    # Formats rewind rings as they please, and a coastline polygon is an island.
    rings = shapely.get_rings(shapely.orient_polygons(polygon))
    return [(area, polygon), *((line, shapely.LineString(ring)) for ring in rings)]
