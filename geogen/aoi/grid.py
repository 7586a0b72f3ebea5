"""Pixel grids: the one that a user gets, and the fixed lattice that models run on."""

import math
from typing import Any

from affine import Affine
from odc.geo import CRS, Geometry
from odc.geo.geobox import GeoBox

from geogen.aoi.area import Area
from geogen.aoi.projections import (
    WGS84,
    centre,
    ground_scale,
    is_web_mercator,
    local_crs,
    projected,
    read_crs,
    unit_metres,
)
from geogen.errors import InputError
from geogen.networks.interface import Origin

TRUE_SCALE = 0.01
"""A projection that is this close to true scale gets round pixel sizes, as UTM and national grids do."""
SNAP = 1e-4
"""An edge this near the lattice, in pixels, is on it."""
WIDEST_DEGREES = 40
"""Beyond this, one UTM zone distorts the ground too much for the models."""
STRAY_DEGREES = 30
"""A CRS this far from the region that it was made for is a mistake."""
FINEST_RES = 0.01
LONGEST_SIDE = 2**31 - 1
"""GDAL's limit, in pixels."""


def output_grid(area: Area, res: float | None, crs: Any, default_res: float) -> GeoBox:
    """A north-up grid over the area with pixels of `res` ground metres, or exactly the grid of `--like`."""
    asked = None if crs is None else read_crs(crs, "--crs")
    if res is not None and not FINEST_RES <= res < math.inf:
        raise InputError(f"--res is in metres, not degrees, and must be at least {FINEST_RES}. It was {res}.")
    _check_width(area)
    own = area.geometry.crs
    assert own is not None
    if area.like is not None and res is None and asked in (None, own):
        return area.like
    middle = centre(area.geometry)
    target = asked or (own if own.projected and not is_web_mercator(own) else local_crs(*middle))
    if asked is not None:
        _check_suits(asked, area, *middle)
    outline = area.in_crs(target)
    if target.geographic and own.projected and outline.boundingbox.span_x > 180:
        raise InputError(f"The 180th meridian crosses {area.label}. Choose a projected --crs.")
    return _covering(outline, *_pixel_size(target, res or default_res, middle))


def lattice_grid(grid: GeoBox, res: float) -> GeoBox:
    """Covers `grid` in the local UTM zone, with pixel edges at multiples of `res`."""
    longitude, latitude = centre(grid.extent)
    # A grid in the next zone keeps it, so that runs on both sides of a zone's edge can share one lattice.
    near = [local_crs(longitude + east, latitude + north) for east in (-1, 1) for north in (-1, 1)]
    zone = next((crs for crs in near if crs == grid.crs), None) or local_crs(longitude, latitude)
    return _covering(projected(grid.extent, zone), res, res)


def lattice_origin(geobox: GeoBox) -> Origin:
    """The absolute row and column of a lattice geobox's first pixel. Rows count southward."""
    transform = geobox.transform
    return round(transform.f / transform.e), round(transform.c / transform.a)


def _check_width(area: Area) -> None:
    assert area.geometry.crs is not None
    worldwide = area.geometry.crs.geographic or is_web_mercator(area.geometry.crs)
    if worldwide and abs(centre(area.geometry)[1]) < 80:
        width = area.in_crs(WGS84).boundingbox.span_x
        if width > WIDEST_DEGREES:
            raise InputError(
                f"The area is too large: {area.label} spans {width:.0f}° of longitude "
                f"({area.km2:,.0f} km²), and one grid holds {WIDEST_DEGREES}°. Choose a smaller area."
            )


def _check_suits(crs: CRS, area: Area, longitude: float, latitude: float) -> None:
    if (region := crs.proj.area_of_use) is None:
        return
    width = region.east - region.west + (360 if region.east < region.west else 0)
    across = abs(math.remainder(longitude - region.west - width / 2, 360)) - width / 2
    if max(across, region.south - latitude, latitude - region.north) > STRAY_DEGREES:
        raise InputError(
            f"'{crs.proj.name}' is for another region: {area.label} is far outside it. "
            "Check --crs, and that longitude comes before latitude."
        )


def _pixel_size(crs: CRS, res: float, place: tuple[float, float]) -> tuple[float, float]:
    """Width and height, in the units of `crs`, of `res` metres of ground."""
    unit = unit_metres(crs)
    along_x, along_y = ground_scale(crs, *place)
    if crs.projected and all(abs(scale / unit - 1) < TRUE_SCALE for scale in (along_x, along_y)):
        return res / unit, res / unit
    if crs.projected and abs(along_x / along_y - 1) < TRUE_SCALE:
        along_x = along_y = math.sqrt(along_x * along_y)
    # Four figures, so that neighbouring areas mostly share one grid.
    return float(f"{res / along_x:.4g}"), float(f"{res / along_y:.4g}")


def _covering(outline: Geometry, width: float, height: float) -> GeoBox:
    left, bottom, right, top = outline.boundingbox
    if not max((right - left) / width, (top - bottom) / height) < LONGEST_SIDE:
        raise InputError("The grid would have more pixels a side than a GeoTIFF holds. Give a larger --res.")
    west, north = math.floor(left / width + SNAP), math.ceil(top / height - SNAP)
    columns = max(1, math.ceil(right / width - SNAP) - west)
    rows = max(1, north - math.floor(bottom / height + SNAP))
    return GeoBox((rows, columns), Affine(width, 0, west * width, 0, -height, north * height), outline.crs)
