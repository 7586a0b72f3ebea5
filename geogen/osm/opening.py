"""Open a map once, from a file, a GeoDataFrame or Overpass."""

import hashlib
import logging
from dataclasses import replace
from functools import cache
from os import PathLike
from pathlib import Path

import shapely
from odc.geo.geobox import GeoBox

from geogen.aoi.projections import position
from geogen.core import lazy
from geogen.errors import InputError
from geogen.osm.cached import cached_index, index_of_file
from geogen.osm.draw import ground
from geogen.osm.draw.view import Plane, View
from geogen.osm.given import Osm
from geogen.osm.read.files import map_stamp
from geogen.osm.source import MapSource

_MODEL_CONTEXT = 300.0
"""Metres beyond the area that Overpass is asked for, so that the model sees past its edge."""
_ORDER_HINT = "Boxes are west,south,east,north: longitude first."


def open_map(
    grid: GeoBox,
    *,
    osm: Osm | None,
    overpass_url: str | None = None,
    allow_empty: bool = False,
    label: str = "",
) -> MapSource:
    """The map in and around `grid`: from `osm`, or else from Overpass. `label` names the area in messages."""
    if osm is not None and overpass_url is not None:
        raise InputError("--osm and --overpass-url each name a map. Give only one.")
    view = View(grid, Plane.under(grid))
    if osm is None:
        source = _from_overpass(view, overpass_url)
    elif isinstance(osm, str | PathLike):
        source = _from_file(Path(osm).expanduser().absolute(), view.plane)
    else:
        source = _from_frame(osm, view.plane)

    label = label or f"the area at {position(*view.plane.centre)}"
    _check_coverage(source, view, label)
    if not allow_empty and not any(map(source.index.has_any, view.lonlat_boxes(1))):
        raise InputError(
            f"The map is empty: {source.description} has nothing to draw in {label}. "
            f"Check the location, or add --allow-empty to draw open land. {_ORDER_HINT}"
        )
    for remark in source.index.summary().remarks:
        logging.getLogger("geogen").warning("%s: %s", source.description, remark)
    return source


def _from_file(path: Path, plane: Plane) -> MapSource:
    fingerprint = _fingerprint(map_stamp(path).encode())
    index = index_of_file(path, fingerprint)
    return MapSource(index, plane, index.summary().coverage, fingerprint, path.name, path)


def _from_overpass(view: View, url: str | None) -> MapSource:
    from geogen.osm.overpass.download import download

    boxes = view.lonlat_boxes(ground.margin(view) + _MODEL_CONTEXT)
    west, south, east, north = boxes[0][:2] + boxes[-1][2:]
    source = _from_file(download((west, south, east, north), url), view.plane)
    return replace(source, description="OpenStreetMap through Overpass")


def _from_frame(frame: lazy.GeoDataFrame, plane: Plane) -> MapSource:
    from geogen.osm.read.vectors import read_frame

    if not hasattr(frame, "geometry") or not hasattr(frame, "columns"):
        raise InputError("`osm` takes a path, or a GeoDataFrame with OSM tags as its columns.")
    reading, content = read_frame(frame)
    fingerprint = _fingerprint(content)
    index = cached_index(fingerprint)
    index.ensure(lambda: reading)
    return MapSource(index, plane, index.summary().coverage, fingerprint, "the GeoDataFrame", None)


def _fingerprint(identity: bytes) -> str:
    return hashlib.sha256(_rules() + identity).hexdigest()[:32]


@cache
def _rules() -> bytes:
    """This package's own code, so that no index or window made by other rules is ever reused."""
    return b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))


def _check_coverage(source: MapSource, view: View, label: str) -> None:
    if source.coverage is None:
        return
    wanted = shapely.union_all([shapely.box(*box) for box in view.lonlat_boxes(0)])
    share = (wanted & shapely.box(*source.coverage)).area / wanted.area
    bounds = ",".join(f"{degrees:.4f}" for degrees in source.coverage)
    if share == 0:
        raise InputError(
            f"{source.description} does not cover {label}: it covers {bounds}. "
            f"Choose an area inside that, or another map. {_ORDER_HINT}"
        )
    if share < 0.9:
        logging.getLogger("geogen").warning(
            "%s covers only %s; ground outside that is masked.", source.description, bounds
        )
