"""What raw OSM tags look like from above: which cover, how wide, and how high in the stack."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from geogen.osm.tag_tables import AREAS, LINES, UNPAVED

type Tags = Mapping[str, str]

COASTLINE = "natural=coastline"
MAIN_KEYS = frozenset(kind.partition("=")[0] for kind in [*AREAS, *LINES]) | {"building"}
"""A feature with none of these keys is never drawn."""
KEYS = MAIN_KEYS | {
    *("area", "bridge", "covered", "cutting", "diameter_crown", "est_width", "indoor", "lanes", "layer"),
    *(
        "level",
        "location",
        "oneway",
        "parking",
        "service",
        "surface",
        "tracktype",
        "tunnel",
        "wetland",
        "width",
    ),
}
"""Every key that the rules read."""

_LANE_METRES = 3.2
_TREE_METRES = 7.0
_LENGTH = re.compile(r"\s*(\d+(?:[.,]\d+)?)\s*(ft|feet|'|cm)?")
_UNIT_METRES = {None: 1.0, "ft": 0.3048, "feet": 0.3048, "'": 0.3048, "cm": 0.01}


class Symbol(NamedTuple):
    kind: str
    """The deciding tag, as key=value."""
    cover: str
    width: float = 0.0
    """In metres; 0 for an area."""
    level: int = 0
    """0 on the ground, more on bridges."""


SEA = Symbol("natural=sea", "sea")
UNDRAWN = Symbol("", "open")
"""For features that only show how far a file reaches."""


def way_symbols(tags: Tags, closed: bool) -> tuple[Symbol | None, Symbol | None]:
    """Its area and line symbols: a pier has one or the other, a hedged meadow both."""
    area, line = area_symbol(tags) if closed else None, line_symbol(tags)
    if area and line and line.kind != COASTLINE and (line.kind == area.kind or tags.get("area") == "yes"):
        return area, None
    return area, line


def point_symbol(tags: Tags) -> Symbol | None:
    """How a node is drawn: only trees are."""
    if tags.get("natural") != "tree":
        return None
    crown = _metres(tags.get("diameter_crown"))
    return Symbol("natural=tree", "hedge", crown if 1 <= crown <= 40 else _TREE_METRES)


def area_symbol(tags: Tags) -> Symbol | None:
    """How the inside of a closed outline is drawn, if at all."""
    if _is_hidden(tags) or tags.get("area") == "no":
        return None
    if _is_set(tags, "building"):
        return _building_symbol(tags)
    if tags.get("area") == "yes" and "highway" in tags and (line := line_symbol(tags)):
        return line._replace(cover="parking" if tags.get("amenity") == "parking" else "apron", width=0.0)
    kind = _first_kind(tags, AREAS)
    if kind is None:
        line = line_symbol(tags) if tags.get("area") == "yes" else None
        return line._replace(width=0.0) if line and line.kind != COASTLINE else None
    if kind == "amenity=parking" and tags.get("parking") in ("underground", "rooftop"):
        return None
    if kind == "natural=wetland" and tags.get("wetland") in ("swamp", "mangrove"):
        kind = "natural=wood"
    return Symbol(kind, AREAS[kind], level=_level(tags))


def line_symbol(tags: Tags) -> Symbol | None:
    """How a way is drawn along its length, if at all."""
    if tags.get("natural") == "coastline":
        return Symbol(COASTLINE, "sea")
    kind = _first_kind(tags, LINES)
    if kind is None or _is_hidden(tags) or _is_set(tags, "covered"):
        return None
    cover, usual = LINES[kind]
    width = usual
    if cover.endswith("road"):
        kind, width = _road_kind_and_width(tags, kind, usual)
    stated = _metres(tags.get("width") or tags.get("est_width"))
    # A railway's width is its gauge, and a width far from the usual is a slip of unit.
    if cover != "railway" and usual / 6 <= stated <= usual * (20 if cover == "water" else 5):
        width = stated
    if kind.startswith("highway="):
        cover = _cover_by_surface(tags, cover)
    elif kind.startswith("aeroway=") and tags.get("surface") in UNPAVED:
        cover = "grass" if tags["surface"] == "grass" else "track"
    return Symbol(kind, cover, width, _level(tags))


def _building_symbol(tags: Tags) -> Symbol:
    landmark = tags.get("amenity") == "place_of_worship" or tags.get("aeroway") == "terminal"
    landmark |= tags["building"] == "train_station"
    return Symbol("building=landmark" if landmark else "building=yes", "building")


def _road_kind_and_width(tags: Tags, kind: str, usual: float) -> tuple[str, float]:
    if kind == "highway=service" and tags.get("service") in ("driveway", "parking_aisle", "drive-through"):
        return "highway=minor_service", 3.0 if tags["service"] == "driveway" else usual
    lanes = _metres(tags.get("lanes"))
    if 1 <= lanes <= 12:
        shoulders = 4.0 if kind in ("highway=motorway", "highway=trunk") else 0.8
        by_lanes = lanes * _LANE_METRES + shoulders
        # Side streets mark two lanes on less room than main roads do.
        return kind, min(by_lanes, usual + 0.5) if lanes <= 2 and usual < 6.5 else by_lanes
    if _is_set(tags, "oneway") and kind != "highway=motorway":
        return kind, min(usual, max(4.5, usual * 0.8))
    return kind, usual


def _cover_by_surface(tags: Tags, cover: str) -> str:
    surface = tags.get("surface")
    if surface in UNPAVED:
        return "track"
    if cover == "track" and (
        surface in ("asphalt", "concrete", "paved") or tags.get("tracktype") == "grade1"
    ):
        return "service_road"
    return cover


def _first_kind(tags: Tags, table: Mapping[str, object]) -> str | None:
    """Of the feature's tags, the one that comes first in the table."""
    kinds = [kind for key, value in tags.items() if (kind := f"{key}={value}") in table]
    return min(kinds, key=list(table).index) if len(kinds) > 1 else next(iter(kinds), None)


def _is_hidden(tags: Tags) -> bool:
    if (
        tags.get("location") in ("underground", "underwater", "indoor")
        or tags.get("building") == "underground"
    ):
        return True
    sunken = tags.get("layer", "").startswith("-")
    if _is_set(tags, "building"):
        return sunken and tags.get("parking") == "underground"
    # A negative layer alone only means "beneath that bridge", except for what is usually underground.
    usually_below = tags.get("railway") in ("subway", "platform") and not _is_set(tags, "cutting")
    on_a_lower_floor = tags.get("level", "").startswith("-")
    return (
        _is_set(tags, "tunnel") or _is_set(tags, "indoor") or (sunken and (usually_below or on_a_lower_floor))
    )


def _level(tags: Tags) -> int:
    if not _is_set(tags, "bridge") and tags.get("man_made") != "bridge":
        return 0
    return int(min(max(_metres(tags.get("layer")), 1), 9))


def _is_set(tags: Tags, key: str) -> bool:
    return tags.get(key, "no") != "no"


def _metres(text: str | None) -> float:
    """The first number in a value such as '5,5 m' or '12 ft'; 0 if there is none."""
    match = _LENGTH.match(text or "")
    return float(match[1].replace(",", ".")) * _UNIT_METRES[match[2]] if match else 0.0
