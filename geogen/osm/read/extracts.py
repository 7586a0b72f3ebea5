"""Read OSM's own formats, .osm.pbf and XML, as a stream. Node positions and relations' ways wait on disk."""

import math
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import osmium
import shapely
from osmium.osm import NODE, RELATION, WAY

from geogen.errors import InputError
from geogen.osm.features import Reading, Shape
from geogen.osm.tags import KEYS, MAIN_KEYS, UNDRAWN, Symbol, point_symbol, way_symbols

_LARGEST_GAP = 0.1
"""A ring that lacks less than this share of its length is closed with a straight line."""


class _Multipolygon(NamedTuple):
    symbol: Symbol
    outer: list[int]
    inner: list[int]


def read_extract(path: Path, file_format: str) -> Reading:
    """`file_format` is osmium's name for it, such as "pbf" or "osm.bz2"."""
    file = osmium.io.File(str(path), file_format)
    with _reading(path):
        box = osmium.FileProcessor(file).header.box()
    declared = box.valid() and box.size() > 0
    bounds = (
        (box.bottom_left.lon, box.bottom_left.lat, box.top_right.lon, box.top_right.lat) if declared else None
    )
    reading = Reading([], bounds)
    reading.shapes = _shapes(path, file, reading, is_xml=file_format.startswith("osm"))
    return reading


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise InputError(
            f"{path} is cut short, damaged or not OSM data ({str(error).rstrip('.')}). "
            "Download or export it again."
        ) from error


def _shapes(path: Path, file: Any, reading: Reading, is_xml: bool) -> Iterator[Shape]:
    # One pass for each type, because Overpass and editors write them in any order.
    with _reading(path), closing(sqlite3.connect("")) as scratch:
        multipolygons = list(_multipolygons(file))
        members = {way for relation in multipolygons for way in (*relation.outer, *relation.inner)}
        scratch.execute("CREATE TABLE ways (id INTEGER, wkb, UNIQUE (id, wkb))")
        places = _Places(file, is_xml)
        keep_undrawn = reading.bounds is None
        yield from places.read_nodes(keep_undrawn)
        for way in places.ways():
            area, line = _way_symbols(tuple(_tags(way).items()), len(way.nodes) > 3 and way.is_closed())
            is_member = way.id in members
            if not (area or line or is_member or keep_undrawn):
                continue
            stretches = places.stretches(way)
            if is_member:
                scratch.executemany(
                    "INSERT OR IGNORE INTO ways VALUES (?, ?)", [(way.id, s) for s in stretches]
                )
            if area and (polygon := _polygon(stretches)):
                yield area, polygon
            if line or (keep_undrawn and not area):
                yield from ((line or UNDRAWN, stretch) for stretch in stretches)

        lost = 0
        for relation in multipolygons:
            inside = _enclosed(scratch, relation.outer)
            lost += inside.is_empty
            yield relation.symbol, inside - _enclosed(scratch, relation.inner) if relation.inner else inside
        if lost:
            reading.remarks.append(
                f"{lost:,} of its multipolygons lack their outlines and are left out. If a lake or wood "
                "is missing, cut the extract with `osmium extract --strategy smart`."
            )


def _elements(file: Any, kind: Any) -> Any:
    """One pass over one kind of element, whose class osmium's annotations cannot tell."""
    return osmium.FileProcessor(file, kind)


def _tags(element: Any) -> dict[str, str]:
    return {key: value for key, value in element.tags if key in KEYS}


@lru_cache(maxsize=4096)
def _way_symbols(tags: tuple[tuple[str, str], ...], closed: bool) -> tuple[Symbol | None, Symbol | None]:
    return way_symbols(dict(tags), closed)


def _multipolygons(file: Any) -> Iterator[_Multipolygon]:
    for relation in _elements(file, RELATION).with_filter(osmium.filter.KeyFilter(*MAIN_KEYS)):
        symbol, _ = way_symbols(_tags(relation) | {"area": "yes"}, closed=True)
        if symbol and relation.tags.get("type") in ("multipolygon", "boundary"):
            ways = [(member.ref, member.role) for member in relation.members if member.type == "w"]
            outer = [way for way, role in ways if role in ("outer", "")]
            yield _Multipolygon(symbol, outer, [way for way, role in ways if role == "inner"])


class _Places:
    """Where a file's nodes are, and so its ways."""

    def __init__(self, file: Any, is_xml: bool) -> None:
        self._file, self._is_xml = file, is_xml
        self._locator = osmium.NodeLocationsForWays(osmium.index.create_map("sparse_file_array"))
        self._locator.ignore_errors()
        self._factory = osmium.geom.WKBFactory()
        # Editors number what has not been uploaded below zero, and osmium's store passes over those.
        self._drafted: dict[int, tuple[float, float]] = {}

    def read_nodes(self, keep_undrawn: bool) -> Iterator[Shape]:
        nodes = _elements(self._file, NODE).with_filter(self._locator)
        if not self._is_xml:
            trees = osmium.filter.TagFilter(("natural", "tree"))
            nodes = nodes.with_filter(osmium.filter.EmptyTagFilter() if keep_undrawn else trees)
        for node in nodes:
            if node.id < 0 and node.location.valid():
                self._drafted[node.id] = node.lon, node.lat
            if (
                node.tags
                and node.location.valid()
                and ((symbol := point_symbol(_tags(node))) or keep_undrawn)
            ):
                yield symbol or UNDRAWN, self._factory.create_point(node)

    def ways(self) -> Any:
        ways = _elements(self._file, WAY)
        located = next((any(node.location.valid() for node in way.nodes) for way in ways), None)
        # A .pbf that stops between two blocks is still well-formed.
        if located is None and self._has_many_bare_nodes():
            raise ValueError("it ends before its ways")
        return ways if located else ways.with_filter(self._locator)

    def _has_many_bare_nodes(self) -> bool:
        return sum(not node.tags for node in islice(_elements(self._file, NODE), 8000)) > 2000

    def stretches(self, way: Any) -> list[str]:
        """The way as hexadecimal WKB lines: several where an extract has cut some of its nodes away."""
        try:
            return [self._factory.create_linestring(way)]
        except osmium.InvalidLocationError, RuntimeError:
            runs: list[list[tuple[float, float]]] = [[]]
            for node in way.nodes:
                if place := (node.lon, node.lat) if node.location.valid() else self._drafted.get(node.ref):
                    runs[-1].append(place)
                else:
                    runs.append([])
            return [shapely.LineString(run).wkb_hex for run in runs if len(set(run)) > 1]


def _polygon(stretches: list[str]) -> shapely.Polygon | str | None:
    """A closed way's inside, straight across any gaps."""
    if len(stretches) == 1:
        # Relabel a whole ring's WKB as a polygon of one ring: most features take this path.
        count, points = stretches[0][10:18], stretches[0][18:]
        if len(points) >= 4 * 32 and points[:32] == points[-32:]:
            return f"010300000001000000{count}{points}"
    corners = shapely.get_coordinates(shapely.from_wkb(stretches))
    return shapely.Polygon(corners) if len(corners) > 2 else None


def _enclosed(scratch: sqlite3.Connection, ways: list[int]) -> shapely.Geometry:
    """The ground inside the rings that the ways form. Rings inside rings are holes."""
    found = [
        wkb for way in set(ways) for (wkb,) in scratch.execute("SELECT wkb FROM ways WHERE id = ?", [way])
    ]
    chains = shapely.get_parts(shapely.line_merge(shapely.MultiLineString(list(shapely.from_wkb(found)))))
    ends = [(chain.coords[0], chain.coords[-1], chain.length) for chain in chains[~shapely.is_closed(chains)]]
    mends = [shapely.LineString([a, b]) for a, b, length in ends if math.dist(a, b) < length * _LARGEST_GAP]
    return shapely.build_area(shapely.union_all([*chains, *mends]))
