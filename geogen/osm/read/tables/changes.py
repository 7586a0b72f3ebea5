"""The user's own layers: shapes to draw as one cover, and polygons to clear."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import shapely

from geogen.aoi.vectors.files import check_one, open_layers
from geogen.aoi.vectors.layer import Layer
from geogen.errors import InputError
from geogen.osm.bounds import Region
from geogen.osm.features import Shape
from geogen.osm.read.notes import OSM_CREDIT, Notes
from geogen.osm.read.tables.rows import Row, column_key, layer_rows
from geogen.osm.tag_tables import LINES
from geogen.osm.tags import REMOVED, added_symbol

OVERTURE_CREDIT = "Overture Maps Foundation (https://overturemaps.org)"
_LINEAR_COVERS = {cover for cover, _ in LINES.values()}


def changed_shapes(
    path: Path, chosen: str, name: str, cover: str, region: Region, notes: Notes
) -> Iterator[Shape]:
    """With no `cover`, its polygons are removed ground."""
    with open_layers(path, chosen, "--add" if cover else "--remove") as layers:
        if cover:
            check_one([layer.name for layer in layers], path, f"--add {cover}=")
            for layer in layers:
                notes.credits += _credits(layer)
                yield from _added(layer_rows(layer, name, region, notes), cover)
            return
        found = {}
        for layer in layers:
            rows = map(_filled, layer_rows(layer, name, None, notes))
            if polygons := [row for row in rows if row.dimension == 2]:
                found[layer.name] = polygons
        check_one(list(found), path, "--remove ")
        if not found and any(notes.extents):
            raise InputError(f"There is no polygon in {name} to --remove. Buffer its points or lines.")
        yield from ((REMOVED, row.shape, row.id) for row in chain(*found.values()))


def _added(rows: Iterator[Row], cover: str) -> Iterator[Shape]:
    for row in rows if cover in _LINEAR_COVERS else map(_filled, rows):
        if str(row.values.get("is_underground")).lower() != "true":
            yield added_symbol(cover, row.dimension, row.tags), row.shape, row.id


def _filled(row: Row) -> Row:
    """CAD drawings and GPS tracks have closed lines in place of polygons."""
    if row.dimension == 1 and row.shape.is_closed and len(row.shape.coords) > 3:
        return row._replace(shape=shapely.Polygon(row.shape), dimension=2)
    return row


def _credits(layer: Layer) -> list[str]:
    columns = set(map(column_key, layer.fields))
    if {"id", "sources"} <= columns and columns & {"version", "num_floors", "subtype"}:
        return [OSM_CREDIT, OVERTURE_CREDIT]
    return [OSM_CREDIT] if columns & {"osm_id", "osmid", "@id"} else []
