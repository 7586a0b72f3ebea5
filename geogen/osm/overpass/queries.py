"""What geogen asks Overpass for, in Overpass QL. Only numbers and our own tag names enter a query."""

import math
from itertools import pairwise, product

import numpy as np

from geogen.aoi.boxes import Bounds
from geogen.osm.tag_tables import AREAS, LINES
from geogen.osm.tags import MAIN_KEYS

RUN_SECONDS = 180
PART_KM = 8.0
"""A dense city of this width stays within the server's default time and memory."""
RAY_KM = (0, 3, 30, 500)
"""Where the stretches of the ray end. The last is for servers without areas."""
_KM_A_DEGREE = 111.0


def parts(bounds: Bounds) -> list[Bounds]:
    """Equal boxes of at most `PART_KM` a side."""
    west, south, east, north = _unwrapped(bounds)
    columns = math.ceil((east - west) * _km_a_degree_east(bounds) / PART_KM)
    rows = math.ceil((north - south) * _KM_A_DEGREE / PART_KM)
    xs, ys = np.linspace(west, east, columns + 1).tolist(), np.linspace(south, north, rows + 1).tolist()
    return [
        (left, bottom, right, top) for (left, right), (bottom, top) in product(pairwise(xs), pairwise(ys))
    ]


def features(bounds: Bounds, coast_km: float, *, areas: bool = True) -> str:
    """All that is drawn in the box, whole, with the coastline near it.

    A box filter matches only outlines, so it misses a lake or forest that lies all around. Such an outline
    must cross a ray from the box. On a server that has `areas`, `is_in` finds most, and the ray is shorter.
    """
    west, south, east, north = bounds
    x, y = (west + east) / 2, (south + north) / 2
    box, keys = _box(bounds), f'[~"^({"|".join(sorted(MAIN_KEYS))})$"~"."]'
    polygon = '["type"~"^(multipolygon|boundary)$"]'
    first, ways, relations = "", f"way{keys}{box};", f"rel{polygon}{box};"
    if areas:
        first = f"is_in({y:.7f},{_longitude(x):.7f})->.enclosing;"
        ways, relations = f"{ways}way(pivot.enclosing){keys};", f"{relations}rel(pivot.enclosing);"
    for near, far in pairwise(RAY_KM[:-1] if areas else RAY_KM):
        ends = [y - math.copysign(km / _KM_A_DEGREE, y) for km in (near, far)]
        ray = _box((x, min(ends), x + 1e-4, max(ends)))
        # An outline that goes round the box and out to there has at least this length.
        long = f"length()>{max(near, 0.5) * 2000:.0f}"
        ways += f"way{keys}{ray}(if:is_closed()&&{long});"
        relations += f'rel["type"="multipolygon"]{ray}(if:{long});'
    return _query(
        f'node["natural"="tree"]{box};{ways}way["natural"="coastline"]{_box(_padded(bounds, coast_km))};'
        + "".join(f"rel.outlines{kinds};" for kinds in _drawn_kinds()),
        first=f"{first}({relations})->.outlines;",
    )


def coastline(bounds: Bounds, km: float) -> str:
    return _query(f'way["natural"="coastline"]{_box(_padded(bounds, km))};')


def with_settings(query: str, mebibytes: int) -> str:
    return f"[out:json][timeout:{RUN_SECONDS}][maxsize:{mebibytes * 2**20}];{query}"


def _query(union: str, first: str = "") -> str:
    # `>` adds every member and node in the same snapshot, wherever it lies, so no outline lacks a piece.
    return f"{first}({union});(._;>;);out body qt;"


def _drawn_kinds() -> list[str]:
    """Relations go by value too: a sea or a mountain range is never drawn, and has millions of nodes."""
    values: dict[str, set[str]] = {}
    for kind in (*AREAS, *LINES):
        key, _, value = kind.partition("=")
        values.setdefault(key, set()).add(value)
    return ['["building"]', *(f'["{key}"~"^({"|".join(sorted(names))})$"]' for key, names in values.items())]


def _padded(bounds: Bounds, km: float) -> Bounds:
    west, south, east, north = _unwrapped(bounds)
    across, along = min(km / _km_a_degree_east(bounds), 10), km / _KM_A_DEGREE
    return west - across, max(south - along, -90), east + across, min(north + along, 90)


def _km_a_degree_east(bounds: Bounds) -> float:
    return _KM_A_DEGREE * math.cos(math.radians((bounds[1] + bounds[3]) / 2))


def _unwrapped(bounds: Bounds) -> Bounds:
    west, south, east, north = bounds
    return west, south, east if east > west else east + 360, north


def _box(bounds: Bounds) -> str:
    """Overpass wants latitude first, and reads a west beyond the east as crossing the 180th meridian."""
    west, south, east, north = bounds
    return f"({south:.7f},{_longitude(west):.7f},{north:.7f},{_longitude(east):.7f})"


def _longitude(degrees: float) -> float:
    return math.remainder(degrees, 360)
