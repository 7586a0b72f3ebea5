"""The shapes that an extract has in a region."""

import logging
import math
import struct
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import batched
from pathlib import Path

import numpy as np
import shapely

from geogen.osm.bounds import Bounds, Region, envelope, extent, meeting, padded
from geogen.osm.cached import entry, made_once
from geogen.osm.features import Shape
from geogen.osm.read.extracts import opl
from geogen.osm.read.extracts.catalogue import ROW, Catalogue, Kind, Rows, boxes
from geogen.osm.read.notes import Notes
from geogen.osm.tags import COASTLINE, Symbol, point_symbol, way_symbols

_LARGEST_GAP = 0.1
"""A ring that lacks less than this share of its length is closed with a straight line."""
_COAST_DEGREES = 0.02 * 2 ** np.arange(10)
"""How far around a region to look for the coast, in turn."""
_LAND_SAMPLES = 3000
_SLOW_BYTES = 20_000_000


def extract_shapes(
    path: Path, kind: str, stamp: str, name: str, region: Region, notes: Notes, alone: bool
) -> Iterator[Shape]:
    catalogue = _catalogue(path, kind, stamp)
    if len(declared := catalogue.rows(lambda rows: rows["kind"] == Kind.BOUNDS)):
        notes.declared.append(envelope(boxes(declared)))
    else:
        for rows in catalogue.parts():
            notes.extents += extent(boxes(rows[rows["kind"] != Kind.RELATION]))

    # The sea needs the coast beyond the region. Where that is broken it needs all of it, and some land.
    coast = catalogue.rows(lambda rows: rows["kind"] == Kind.COAST)
    every = 0
    if region and len(coast):
        notes.coast_box = _box_with_whole_coast(catalogue, coast, envelope(region)) if alone else None
        every = 0 if notes.coast_box else 1 + catalogue.table.stat().st_size // ROW.itemsize // _LAND_SAMPLES
    if region is None or region:
        yield from _way_shapes(catalogue, coast[meeting(boxes(coast), notes.coast_box and [notes.coast_box])])

    relations = [np.empty(0, ROW)]
    for rows in catalogue.parts():
        near = meeting(boxes(rows), region)
        relations.append(rows[near & (rows["kind"] == Kind.RELATION)])
        yield from _node_shapes(catalogue, rows[near & (rows["kind"] == Kind.NODE)])
        if every:
            near[::every] = True
        yield from _way_shapes(catalogue, rows[near & (rows["kind"] == Kind.WAY)])

    lost = 0
    for shape in _relation_shapes(catalogue, np.concatenate(relations)):
        lost += shapely.is_empty(shape[1])
        yield shape
    if lost:
        notes.remarks.append(
            f"{name}: {lost:,} of its multipolygons lack their outlines and are left out. If a lake or wood "
            "is missing, cut the extract with `osmium extract --strategy smart`."
        )


def _catalogue(path: Path, kind: str, stamp: str) -> Catalogue:
    def make(text: Path, table: Path) -> None:
        from geogen.osm.read.extracts.cataloguing import make_catalogue

        if path.stat().st_size > _SLOW_BYTES:
            logging.getLogger("geogen").info("Indexing %s. Later runs reuse the index.", path.name)
        make_catalogue(path, kind, Catalogue(text, table))

    text, table = entry(stamp, suffix=".opl"), entry(stamp, suffix=".boxes")
    made_once(make, text, table)
    return Catalogue(text, table)


def _box_with_whole_coast(catalogue: Catalogue, coast: Rows, region: Bounds) -> Bounds | None:
    """The least box around the region that has a coast, if that runs through it unbroken."""
    for degrees in _COAST_DEGREES.tolist():
        box = shapely.box(*padded(region, degrees))
        shapes = _way_shapes(catalogue, coast[meeting(boxes(coast), [box.bounds])])
        lines = shapely.from_wkb([wkb for symbol, wkb, _ in shapes if symbol.kind == COASTLINE])
        if len(lines) and shapely.intersects(box, lines).any():
            starts, ends = (Counter(shapely.get_point(lines, end)) for end in (0, -1))
            is_broken = any(map(box.contains, (starts - ends) + (ends - starts)))
            return None if is_broken else box.bounds
    return None


def _node_shapes(catalogue: Catalogue, rows: Rows) -> Iterator[Shape]:
    for line, place in zip(catalogue.lines(rows), boxes(rows)[:, :2].tolist(), strict=True):
        name, tags, _ = line.split(" ", 2)
        if symbol := point_symbol(dict(opl.tags(tags))):
            yield symbol, struct.pack("<BI2d", 1, 1, *place).hex(), f"node/{name[1:]}"


def _way_shapes(catalogue: Catalogue, rows: Rows) -> Iterator[Shape]:
    for text in catalogue.lines(rows):
        name, tags, nodes = text.split(" ")
        area, line = _way_symbols(opl.tags(tags), opl.is_closed(nodes))
        if area or line:
            stretches, way = opl.stretches(nodes), f"way/{name[1:]}"
            # A closed way's inside runs straight across any gaps.
            if area and len(ring := [number for stretch in stretches for number in stretch]) > 4:
                ring += ring[:2] if ring[:2] != ring[-2:] or len(ring) < 8 else []
                yield area, _wkb("010300000001000000", ring), way
            if line:
                yield from ((line, _wkb("0102000000", stretch), way) for stretch in stretches)


@lru_cache(maxsize=4096)
def _way_symbols(tags: tuple[tuple[str, str], ...], closed: bool) -> tuple[Symbol | None, Symbol | None]:
    return way_symbols(dict(tags), closed)


def _wkb(header: str, points: opl.Stretch) -> str:
    """Several times quicker than making each geometry by itself."""
    return header + struct.pack(f"<I{len(points)}d", len(points) // 2, *points).hex()


def _relation_shapes(catalogue: Catalogue, rows: Rows) -> Iterator[Shape]:
    for part in batched(filter(None, map(opl.multipolygon, catalogue.lines(rows))), 20_000, strict=False):
        ways = catalogue.ways([way for relation in part for way in (*relation.outer, *relation.inner)])
        for relation in part:
            inside = _enclosed(catalogue, [ways[way] for way in set(relation.outer) if way in ways])
            if holes := [ways[way] for way in set(relation.inner) if way in ways]:
                inside -= _enclosed(catalogue, holes)
            yield relation.symbol, inside, relation.id


def _enclosed(catalogue: Catalogue, ways: list[np.void]) -> shapely.Geometry:
    """The ground inside the rings that the ways form. Rings inside rings are holes."""
    lines = catalogue.lines(np.array(ways, ROW))
    stretches = [np.reshape(run, (-1, 2)) for line in lines for run in opl.stretches(line.split(" ")[2])]
    chains = shapely.get_parts(shapely.line_merge(shapely.MultiLineString(stretches)))
    ends = [(chain.coords[0], chain.coords[-1], chain.length) for chain in chains[~shapely.is_closed(chains)]]
    mends = [shapely.LineString([a, b]) for a, b, length in ends if math.dist(a, b) < length * _LARGEST_GAP]
    return shapely.build_area(shapely.union_all([*chains, *mends]))
