"""The lines of a catalogue: `w12 Tbuilding=yes,height=9 Nn1x14.5y54.3,n2xy,…`, where node 2 is missing."""

import re
from functools import lru_cache
from typing import NamedTuple

from geogen.osm.read.spelling import clean_tag
from geogen.osm.tags import Symbol, way_symbols

type Stretch = list[float]
"""Longitudes and latitudes in turn."""

_NUMBERS = re.compile(r"[xy]([-\d.]+)")
_MISSING_NODE = re.compile(r"n-?\d+xy")
_MULTIPOLYGON = re.compile(r"(?i)(?:^T|,)(?:%20%)*type(?:%20%)*=(?:%20%)*(?:multipolygon|boundary)")


class Multipolygon(NamedTuple):
    id: str
    symbol: Symbol
    outer: list[int]
    inner: list[int]


def tags(field: str) -> tuple[tuple[str, str], ...]:
    """Those that drawing reads."""
    return tuple(filter(None, map(_tag, field[1:].split(","))))


@lru_cache(maxsize=20_000)
def _tag(text: str) -> tuple[str, str] | None:
    key, _, value = text.partition("=")
    return clean_tag(_unescaped(key), _unescaped(value))


def _unescaped(text: str) -> str:
    return re.sub(r"%([0-9a-f]+)%", lambda code: chr(int(code[1], 16)), text) if "%" in text else text


def stretches(field: str) -> list[Stretch]:
    """A way's line: several where an extract has cut some of its nodes away."""
    runs = _MISSING_NODE.split(field) if "xy" in field else [field]
    found = (list(map(float, _NUMBERS.findall(run))) for run in runs)
    return [run for run in found if run != run[:2] * (len(run) // 2)]


def is_closed(field: str) -> bool:
    """By position as well as by node, since a conversion may have given both ends a node each."""
    nodes = field[1:].split(",")
    first, last = nodes[0].partition("x")[2], nodes[-1].partition("x")[2]
    return len(nodes) > 3 and (nodes[0] == nodes[-1] or first == last != "y")


def multipolygon(line: str) -> Multipolygon | None:
    """None for any other relation, and for one that is not drawn."""
    name, tag_field, members = line.split(" ")
    if not _MULTIPOLYGON.search(tag_field):
        return None
    symbol, _ = way_symbols(dict(tags(tag_field)) | {"area": "yes"}, closed=True)
    if symbol is None:
        return None
    ways = [
        (int(way), _unescaped(role).strip().lower())
        for way, role in re.findall(r"[M,]w(-?\d+)@([^,]*)", members)
    ]
    outer = [way for way, role in ways if role in ("outer", "")]
    return Multipolygon(f"relation/{name[1:]}", symbol, outer, [way for way, role in ways if role == "inner"])
