"""Open a map once, from files, data frames or Overpass, with the user's changes to it."""

import logging
from os import PathLike
from typing import Any

import numpy as np
import shapely
from odc.geo import Geometry
from odc.geo.geobox import GeoBox

from geogen.aoi.area import Area, located
from geogen.aoi.boxes import typed
from geogen.aoi.projections import WGS84, position, unwrapped
from geogen.aoi.vectors.layer import file_and_layer
from geogen.errors import InputError
from geogen.osm.bounds import Bounds, Region
from geogen.osm.data import IndexedFiles, MapData
from geogen.osm.draw.view import Plane, View
from geogen.osm.given import Additions, Osm, Removals, additions, listed, map_files, uses_overpass
from geogen.osm.read.files import MapFile, map_stamp
from geogen.osm.source import MapSource, reach

log = logging.getLogger("geogen")

_MODEL_CONTEXT = 300.0
"""Metres of map that are read beyond the area, so that the model sees past its edge."""
_WINDOW_CONTEXT = 2500.0
"""How far the outer windows of a large job may reach. Beyond what was read, each reads its own."""
_ORDER_HINT = "Boxes are west,south,east,north: longitude first."


def open_map(
    grid: GeoBox,
    *,
    osm: Osm | None = None,
    overpass_url: str | None = None,
    no_map: bool = False,
    add: Additions | None = None,
    remove: Removals | None = None,
    allow_empty: bool = False,
    label: str = "",
    masks: bool = True,
    quiet: bool = False,
) -> MapSource:
    """The map in and around `grid`: from `osm`, or else from Overpass.

    For messages, `label` names the area, and `masks` says whether the job masks what the map does not cover.
    `quiet` holds back the remarks on files that will be opened again.
    """
    osm, add, remove = listed(osm), additions(add), listed(remove)
    given = {"--osm": osm, "--overpass-url": overpass_url, "--no-map": no_map}
    if len(named := [option for option, value in given.items() if value]) > 1:
        raise InputError(f"{' and '.join(named)} each name a map. Give only one.")
    map_files(osm, add, remove)
    view = View(grid, Plane.under(grid))
    label = label or f"the area at {position(*view.plane.centre)}"
    west, south, east, north = view.plane.job
    context = np.clip(max(east - west, north - south) / 4, _MODEL_CONTEXT, _WINDOW_CONTEXT)
    region = view.lonlat_boxes(reach(view) + float(context))

    # The user's own files come first, so that a fault in one costs no download.
    added = _indexed([_file(layer, "--add", cover) for cover, layer in add], region)
    removed = _indexed([_file(layer, "--remove") for layer in remove], None)
    if uses_overpass(osm, no_map):
        mapped = _indexed([_from_overpass(view, overpass_url)], None)
    else:
        mapped = _indexed([_file(layer, "--osm") for layer in osm], region)
    data = MapData(mapped, added, removed)
    source = MapSource(data, view.plane, data.fingerprint, _description(data), data.credit)

    _check_coverage(source, view, label, masks)
    boxes = view.lonlat_boxes(1)
    if mapped and not (allow_empty or add or any(map(mapped.index.has_any, boxes))):
        raise InputError(
            f"The map is empty: {source.description} has nothing to draw in {label}. "
            f"Check the location, or add --allow-empty to draw open land. {_ORDER_HINT}"
        )
    if quiet:
        return source
    for changes in filter(None, (added, removed)):
        if not any(map(changes.index.has_any, boxes)):
            log.warning(f"Nothing in {_names(changes)} lies in {label}. Check its coordinate system.")
    for summary in data.summaries:
        for remark in summary.remarks:
            log.warning(remark)
    return source


def map_area(osm: Osm | None, add: Additions | None = None) -> Area | None:
    """The ground that the map's files cover, or else the added layers. None with neither."""
    osm, add = listed(osm), additions(add)
    map_files(osm, add)
    files = [_file(layer, "--osm") for layer in osm] or [_file(layer, "--add", cover) for cover, layer in add]
    if (indexed := _indexed(files, [])) is None:
        return None
    boxes = np.array([shapely.box(*box) for box in indexed.index.summary().coverage], object)
    outline = shapely.GeometryCollection(list(unwrapped(boxes, WGS84))).envelope
    if not outline.area:
        raise InputError(
            f"{_names(indexed)} covers no ground. Name the area with --bbox, --aoi, --place or --like."
        )
    return located(Geometry(outline, WGS84), f"the extent of {_names(indexed)}")


def _file(given: Any, option: str, cover: str = "") -> MapFile:
    if isinstance(given, str | PathLike):
        path, layer = file_and_layer(given)
        path = path.absolute()
        return MapFile(path, layer, path.name, map_stamp(path), option, cover)
    from geogen.osm.read.tables.frames import saved

    path, name = saved(given, option)
    return MapFile(path, "", name, path.name, option, cover)


def _indexed(files: list[MapFile], region: Region) -> IndexedFiles | None:
    return IndexedFiles.open(files, region) if files else None


def _from_overpass(view: View, url: str | None) -> MapFile:
    from geogen.osm.overpass.download import download

    boxes = view.lonlat_boxes(reach(view) + _MODEL_CONTEXT)
    bounds: Bounds = boxes[0][:2] + boxes[-1][2:]
    path = download(bounds, url)
    return MapFile(path, "", "OpenStreetMap through Overpass", map_stamp(path))


def _names(indexed: IndexedFiles) -> str:
    return " and ".join(dict.fromkeys(file.name for file in indexed.files))


def _description(data: MapData) -> str:
    words = _names(data.mapped) if data.mapped else "an empty map"
    words += f", cleared within {_names(data.removals)}" if data.removals else ""
    return words + (f", with {_names(data.additions)} added" if data.additions else "")


def _check_coverage(source: MapSource, view: View, label: str, masks: bool) -> None:
    coverage = source.data.coverage
    wanted = shapely.union_all([shapely.box(*box) for box in view.lonlat_boxes(0)])
    share = (wanted & coverage).area / wanted.area
    bounds = " and ".join(typed(np.round(part.bounds, 4)) for part in shapely.get_parts(coverage))
    if share == 0:
        raise InputError(
            f"{source.description} does not cover {label}: it covers {bounds}. "
            f"Choose an area inside that, or another map. {_ORDER_HINT}"
        )
    # A grid around the map's own box is turned against it, and has empty corners.
    if share < (0.7 if wanted.contains(coverage) else 0.9):
        beyond = "is masked" if masks else "has no map"
        log.warning(f"{source.description} covers only {bounds}; ground outside that {beyond}.")
