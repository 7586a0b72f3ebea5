"""What raw OSM tags look like from above: which cover, how wide, and how high in the stack."""

from collections.abc import Mapping
from typing import NamedTuple

from geogen.core.landcover import COVER_INDEX, COVERS, Roof
from geogen.osm.looks import buildings, colours
from geogen.osm.looks.values import Tags, is_set, metres
from geogen.osm.tag_tables import AREAS, LINES, UNPAVED

COASTLINE = "natural=coastline"
MAIN_KEYS = frozenset(kind.partition("=")[0] for kind in [*AREAS, *LINES]) | {"building"}
"""A feature with none of these keys is never drawn."""
KEYS = MAIN_KEYS | {
    *("area", "bridge", "covered", "cutting", "diameter_crown", "est_width", "indoor", "lanes", "layer"),
    *("level", "location", "oneway", "parking", "service", "surface", "tracktype", "tunnel", "wetland"),
    *("width", "intermittent", "lane_markings", "plant:source", "generator:source", "water"),
    *buildings.KEYS,
    *colours.KEYS,
}
"""Every key that the rules read."""
ADDED_LEVEL = 10
"""The user's own features lie above the highest bridge."""

_LANE_METRES = 3.2
_TREE_METRES = 7.0
_USUAL_WIDTH = 5.0
_USUAL_KINDS = {
    "building": "building=yes",
    "greenhouse": "building=yes",
    "sea": "natural=sea",
    "major_road": "highway=primary",
    "minor_road": "highway=residential",
    "footway": "highway=footway",
    "residential": "landuse=residential",
}


class Symbol(NamedTuple):
    kind: str
    """The deciding tag, as key=value."""
    cover: str
    width: float = 0.0
    """In metres; 0 for an area."""
    level: int = 0
    """0 on the ground, more on bridges."""
    height: float = 0.0
    """A building's, in metres; 0 where only its size can tell."""
    roof: int = Roof.UNKNOWN.value
    crosswise: bool = False
    """Whether the ridge runs across the longest side."""
    colour: int = colours.UNSTATED
    """As 0xRRGGBB."""
    lanes: int = 0
    """How many a road has marked on it."""
    one_way: bool = False


SEA = Symbol("natural=sea", "sea")
REMOVED = Symbol("geogen=removed", "open")
"""Ground that the user has cleared: it is not drawn, and gets no infill."""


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
    crown = metres(tags.get("diameter_crown"))
    return _symbol(tags, "natural=tree", "hedge", crown if 1 <= crown <= 40 else _TREE_METRES)


def added_symbol(cover: str, dimension: int, tags: Tags) -> Symbol:
    """How a point (0), line (1) or area (2) is drawn whose cover the user names. Tags only add its looks."""
    lines = [kind for kind, (name, _) in LINES.items() if name == cover]
    areas = [kind for kind, name in AREAS.items() if name == cover]
    kinds = areas + lines if dimension == 2 else lines + areas
    kind = _USUAL_KINDS.get(cover) or next(iter(kinds), "landuse=farmland")
    width = 0.0 if dimension == 2 else LINES[kind][1] if kind in LINES else _USUAL_WIDTH
    return _symbol(tags, kind, cover, width, ADDED_LEVEL)


def area_symbol(tags: Tags) -> Symbol | None:
    """How the inside of a closed outline is drawn, if at all."""
    if _is_hidden(tags) or tags.get("area") == "no":
        return None
    if is_set(tags, "building"):
        return _building_symbol(tags)
    if tags.get("area") == "yes" and "highway" in tags and (line := line_symbol(tags)):
        cover = "parking" if tags.get("amenity") == "parking" else "apron"
        return _symbol(tags, line.kind, cover, level=line.level)
    kind = _first_kind(tags, AREAS)
    if kind is None:
        line = line_symbol(tags) if tags.get("area") == "yes" else None
        return line._replace(width=0.0, lanes=0) if line and line.kind != COASTLINE else None
    if kind == "amenity=parking" and tags.get("parking") in ("underground", "rooftop"):
        return None
    if kind == "natural=wetland" and tags.get("wetland") in ("swamp", "mangrove"):
        kind = "natural=wood"
    if "solar" in (tags.get("plant:source"), tags.get("generator:source")):
        return _symbol(tags, kind, "solar_farm", level=_level(tags))
    if kind == "power=generator":
        return None
    return _symbol(tags, kind, _cover_of_water(tags, AREAS[kind]), level=_level(tags))


def line_symbol(tags: Tags) -> Symbol | None:
    """How a way is drawn along its length, if at all."""
    if tags.get("natural") == "coastline":
        return Symbol(COASTLINE, "sea")
    kind = _first_kind(tags, LINES)
    if kind is None or _is_hidden(tags) or is_set(tags, "covered"):
        return None
    cover, usual = LINES[kind]
    width = usual
    if cover.endswith("road"):
        kind, width = _road_kind_and_width(tags, kind, usual)
    stated = metres(tags.get("width") or tags.get("est_width"))
    # A railway's width is its gauge, and a width far from the usual is a slip of unit.
    if cover != "railway" and usual / 6 <= stated <= usual * (20 if cover == "water" else 5):
        width = stated
    if kind.startswith("highway="):
        cover = _cover_by_surface(tags, cover)
    elif kind.startswith("aeroway=") and tags.get("surface") in UNPAVED:
        cover = "grass" if tags["surface"] == "grass" else "track"
    return _symbol(tags, kind, _cover_of_water(tags, cover), width, _level(tags))


def _symbol(tags: Tags, kind: str, cover: str, width: float = 0.0, level: int = 0) -> Symbol:
    symbol = Symbol(kind, cover, width, level, colour=colours.stated(tags, kind, cover))
    if COVERS[COVER_INDEX[cover]].kind == "building" and not width:
        crosswise = buildings.is_crosswise(tags)
        return symbol._replace(height=buildings.height(tags), roof=buildings.roof(tags), crosswise=crosswise)
    return symbol._replace(lanes=_marked_lanes(tags, cover, width), one_way=is_set(tags, "oneway"))


def _marked_lanes(tags: Tags, cover: str, width: float) -> int:
    if cover not in ("major_road", "minor_road") or tags.get("lane_markings") == "no":
        return 0
    lanes = metres(tags.get("lanes"))
    if 1 <= lanes <= width / 2.4:
        return int(lanes)
    return int(width / _LANE_METRES) if cover == "major_road" else 0


def _cover_of_water(tags: Tags, cover: str) -> str:
    if cover != "water":
        return cover
    if tags.get("water") in ("pool", "reflecting_pool", "swimming_pool"):
        return "pool"
    return "dry_bed" if is_set(tags, "intermittent") else cover


def _building_symbol(tags: Tags) -> Symbol:
    landmark = tags.get("amenity") == "place_of_worship" or tags.get("aeroway") == "terminal"
    landmark |= tags["building"] == "train_station"
    cover = "greenhouse" if tags["building"] in ("greenhouse", "glasshouse") else "building"
    return _symbol(tags, "building=landmark" if landmark else "building=yes", cover)


def _road_kind_and_width(tags: Tags, kind: str, usual: float) -> tuple[str, float]:
    if kind == "highway=service" and tags.get("service") in ("driveway", "parking_aisle", "drive-through"):
        return "highway=minor_service", 3.0 if tags["service"] == "driveway" else usual
    lanes = metres(tags.get("lanes"))
    if 1 <= lanes <= 12:
        shoulders = 4.0 if kind in ("highway=motorway", "highway=trunk") else 0.8
        by_lanes = lanes * _LANE_METRES + shoulders
        # Side streets mark two lanes on less room than main roads do.
        return kind, min(by_lanes, usual + 0.5) if lanes <= 2 and usual < 6.5 else by_lanes
    if is_set(tags, "oneway") and kind != "highway=motorway":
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
    if is_set(tags, "building"):
        return sunken and tags.get("parking") == "underground"
    # A negative layer alone only means "beneath that bridge", except for what is usually underground.
    usually_below = tags.get("railway") in ("subway", "platform") and not is_set(tags, "cutting")
    on_a_lower_floor = tags.get("level", "").startswith("-")
    return (
        is_set(tags, "tunnel") or is_set(tags, "indoor") or (sunken and (usually_below or on_a_lower_floor))
    )


def _level(tags: Tags) -> int:
    if not is_set(tags, "bridge") and tags.get("man_made") != "bridge":
        return 0
    return int(min(max(metres(tags.get("layer")), 1), 9))
