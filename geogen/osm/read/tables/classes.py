"""Geofabrik's and BBBike's shapefiles, which name a feature's class in place of its tags."""

import re

from geogen.osm.read.spelling import clean
from geogen.osm.read.tables.rows import Row
from geogen.osm.tag_tables import AREAS, LINES


def _by_value(*kinds: str) -> dict[str, str]:
    return {kind.partition("=")[2]: kind for kind in reversed(kinds)}


_POINTS = {"tree": "natural=tree"}
_LINES = _by_value(*LINES, "natural=coastline") | {
    "unknown": "highway=road",
    "rack": "railway=rail",
    "miniature_railway": "railway=narrow_gauge",
}
_AREAS = _by_value(*AREAS) | {
    "airport": "aeroway=aerodrome",
    "airfield": "aeroway=aerodrome",
    "graveyard": "amenity=grave_yard",
    "market_place": "amenity=marketplace",
    "parking_site": "amenity=parking",
    "service": "highway=services",
    **dict.fromkeys(("river", "lake", "pond", "canal", "lagoon"), "natural=water"),
}


def class_tags(row: Row, layer: str) -> dict[str, str]:
    """The row's tags, with the one that its class stands for."""
    stated = clean({"building": row.values.get("type")})
    name = clean({"building": row.values.get("fclass")}).get("building") or stated.get("building", "")
    if name == "building" or ("fclass" not in row.values and "building" in layer.lower()):
        return {"building": "yes"} | stated | row.tags
    tags = dict(row.tags)
    if "fclass" in row.values and "oneway" in tags:  # Both ways, From the first node, or To it
        tags["oneway"] = "no" if tags["oneway"] == "b" else "yes"
    if match := re.fullmatch(r"(track)_(grade\d)|(wetland)_(\w+)", name):
        name = match[1] or match[3]
        tags["tracktype" if match[1] else "wetland"] = match[2] or match[4]
    key, _, value = (_POINTS, _LINES, _AREAS)[row.dimension].get(name, "").partition("=")
    return tags | {key: value} if key else tags
