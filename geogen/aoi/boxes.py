"""A bounding box, as people type and paste it."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from odc.geo import Geometry, geom

from geogen.aoi.projections import WGS84, read_crs
from geogen.errors import InputError

type Box = str | Iterable[float]
type Bounds = tuple[float, float, float, float]

ORDER = "west,south,east,north"
_SIGNS = str.maketrans("−‐‑‒–—", "------", "°\ufeff\u200b\u200e\u200f")


def read_box(bbox: Box, bbox_crs: Any) -> Geometry:
    crs = WGS84 if bbox_crs is None else read_crs(bbox_crs, "--bbox-crs")
    bounds = west, south, east, north = parse_box(bbox)
    box = f"The box {typed(bounds)}"
    if crs.geographic:
        _check_degrees(bounds)
        if west - east > 180 or west < -180:  # across the 180th meridian
            west, east = west % 360, east % 360
    if west == east or south == north:
        raise InputError(f"{box} has no {'width' if west == east else 'height'}. Give {ORDER}.")
    if west > east:
        raise InputError(f"{box} has its west beyond its east. Give {ORDER}.")
    if south > north:
        raise InputError(f"{box} has its south above its north. Give {ORDER}.")
    if crs.projected and max(map(abs, bounds)) <= 180 and max(east - west, north - south) < 1:
        raise InputError(f"{box} looks like degrees, not units of '{crs.proj.name}'. Leave out --bbox-crs.")
    return geom.box(west, south, east, north, crs)


def parse_box(bbox: Box) -> Bounds:
    try:
        west, south, east, north = (float(part) for part in (_words(bbox) if isinstance(bbox, str) else bbox))
        if all(map(math.isfinite, (west, south, east, north))):
            return west, south, east, north
    except TypeError, ValueError:
        pass
    raise InputError(f"The box '{bbox}' is not four numbers. Give {ORDER}, such as 7.41,43.72,7.44,43.75.")


def typed(bounds: Iterable[float]) -> str:
    return ",".join(f"{value:.10g}" for value in bounds)


def _words(text: str) -> list[str]:
    text = re.sub(r"[][(){}\"'“”‘’]", " ", unicodedata.normalize("NFKC", text).translate(_SIGNS))
    spaced = [word.strip(",") for word in re.split(r"[\s;]+", text) if word.strip(",")]
    if len(spaced) == 4:  # the numbers are already apart, so a comma inside one is a decimal comma
        return [word.replace(",", ".") for word in spaced]
    return re.findall(r"[^\s;,]+", text)


def _check_degrees(bounds: Bounds) -> None:
    west, south, east, north = bounds
    box = f"The box {typed(bounds)}"
    longitude, latitude = max(abs(west), abs(east)), max(abs(south), abs(north))
    if longitude <= 90 < latitude <= 180:
        raise InputError(
            f"{box} has a latitude beyond 90°, so latitude and longitude look swapped. "
            f"Give {ORDER}: {typed((south, west, north, east))}"
        )
    if longitude > 360 or latitude > 90:
        raise InputError(
            f"{box} is not in degrees of longitude and latitude. "
            f"Give {ORDER} in degrees, or name the box's coordinate system with --bbox-crs."
        )
    if min(abs(west), abs(east)) > 180:
        raise InputError(f"{box} has a longitude beyond 180°. Give longitudes from -180 to 180.")
