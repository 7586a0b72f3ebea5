"""The layers of whatever GDAL reads, through pyogrio."""

import codecs
import json
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely

from geogen.aoi.boxes import Bounds
from geogen.aoi.vectors.layer import BATCH_ROWS, Batch, Layer
from geogen.aoi.vectors.packing import zip_members
from geogen.errors import InputError

_ARCHIVED = re.compile(r"(?i).*?\.(gdb(?=/)|(shp|gpkg|geojson|fgb|kml|gml|tab)$)")
_REPEATS = ("multilinestrings", "other_relations", "route_points", "track_points")
"""GDAL's layers for OSM's routes and a GPS track's points, which only repeat the lines."""
_LARGE_JSON = 200_000_000
_CSV = {
    "X_POSSIBLE_NAMES": "lon,long,lng,longitude,x",
    "Y_POSSIBLE_NAMES": "lat,latitude,y",
    "GEOM_POSSIBLE_NAMES": "geom,geometry,the_geom",
}


def gdal_layers(path: Path, chosen: str) -> Iterator[Layer]:
    """Those that have shapes: all, or the one named `chosen`."""
    options = _CSV if path.suffix.lower() in (".csv", ".tsv") else {}
    is_json = _is_json(path)
    # Asked for more rows than are left, pyogrio raises the last remark of GDAL's on any of them.
    at_once = None if is_json and path.stat().st_size < _LARGE_JSON else BATCH_ROWS
    for address in _addresses(path):
        for name, kind in _quietly(pyogrio.list_layers, address):
            if not (kind or options) or not (name == chosen if chosen else name not in _REPEATS):
                continue
            meta, _, first, _ = _quietly(pyogrio.raw.read, address, layer=name, max_features=1, **options)
            if first is None:
                raise InputError(
                    f"The first row of {path.name} names no WKT column, nor lon and lat. Add them."
                )
            read = partial(_batches, address, options | {"layer": name}, at_once)
            layer = Layer(name, list(meta["fields"]), meta["crs"], read)
            if is_json:  # GDAL parses all of it for each question
                layer = replace(layer, declared=_declared(path))
            elif len(first):
                layer = replace(
                    layer, extent=_quietly(pyogrio.read_info, address, layer=name)["total_bounds"]
                )
            if len(first) or layer.declared:
                yield layer


def _is_json(path: Path) -> bool:
    if path.is_dir():
        return False
    with path.open("rb") as file:
        return file.read(256).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{")


def _batches(
    address: str, options: dict[str, str], at_once: int | None, fields: list[str], box: Bounds | None
) -> Iterator[Batch]:
    for first in count(0, BATCH_ROWS):
        rows = {"skip_features": first, "max_features": at_once, "bbox": box}
        meta, _, wkb, columns = _quietly(pyogrio.raw.read, address, columns=fields, **rows, **options)
        table = {name: column.tolist() for name, column in zip(meta["fields"], columns, strict=True)}
        yield Batch(shapely.from_wkb(wkb, "fix"), table)
        if len(wkb) != at_once:
            return


def _quietly(read: Callable[..., Any], address: str, **options: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):  # GDAL remarks on repeated ids, heights and open rings
        try:
            return read(address, **options)
        except UnicodeDecodeError:  # the words that matter are ASCII, and Latin-1 decodes any bytes
            return read(address, encoding="latin1", **options)


def _addresses(path: Path) -> list[str]:
    if path.suffix.lower() == ".zip":
        # GDAL looks only at the top of an archive, and only for shapefiles.
        members = {match[0] for name in zip_members(path) if (match := _ARCHIVED.match(name))}
        if members:
            return [f"/vsizip/{{{path.absolute()}}}/{name}" for name in sorted(members)]
    if path.suffix.lower() == ".shp":
        _check_whole(path)
    if path.is_dir() and (files := sorted(path.glob("*.shp", case_sensitive=False))):
        return [address for file in files for address in _addresses(file)]
    # pyogrio would read these signs as parts of a URL, but hands GDAL's virtual paths on untouched.
    return [f"/vsisubfile/0,{path}" if re.search("[!;]", str(path)) else str(path)]


def _check_whole(shapefile: Path) -> None:
    """GDAL reads the lost shapes of a cut shapefile as empty ones. Its header gives its length, in words."""
    with shapefile.open("rb") as file:
        if 2 * int.from_bytes(file.read(28)[24:]) > shapefile.stat().st_size:
            raise ValueError(f"{shapefile.name} is cut short")


def _declared(geojson: Path) -> Bounds | None:
    """The file's own `bbox`, which GDAL passes over."""
    content = geojson.read_bytes()
    if b'"bbox"' not in content:
        return None
    try:
        # Keeping one member of each object spares building all the features a second time.
        corners = json.loads(
            content.decode("utf-8-sig", "replace"), object_hook=lambda members: members.get("bbox")
        )
        (west, south), (east, north) = np.array(corners, float).reshape(2, -1)[:, :2].tolist()
    except ValueError:
        return None
    return (west, south, east, north) if west < east and south < north else None
