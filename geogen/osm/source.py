"""Open a map once, from a file, a GeoDataFrame or Overpass; then draw any window of it."""

import hashlib
import logging
from dataclasses import dataclass, replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox

from geogen.aoi.projections import position
from geogen.cache import cache_folder
from geogen.errors import InputError
from geogen.landcover import COVERS, Layout
from geogen.osm import carto, ground
from geogen.osm.features import Features
from geogen.osm.files import map_stamp, read_file
from geogen.osm.index import Index
from geogen.osm.scanline import Bounds
from geogen.osm.view import Plane, View

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

Osm: TypeAlias = "str | PathLike[str] | GeoDataFrame"

STYLES = ("geogen", "carto")
CREDIT = "© OpenStreetMap contributors (https://www.openstreetmap.org/copyright)"

_MODEL_CONTEXT = 300.0
"""Metres beyond the area that Overpass is asked for, so that the model sees past its edge."""
_PALETTE = np.array([cover.colour for cover in COVERS], np.uint8)
_ORDER_HINT = "Boxes are west,south,east,north: longitude first."


@dataclass(frozen=True)
class MapSource:
    """Cheap to pickle and safe in threads. A sample is the same in whichever window it is drawn."""

    index: Index
    plane: Plane
    coverage: Bounds | None
    """In degrees; None for everywhere."""
    fingerprint: str
    description: str
    file: Path | None
    credit: str = CREDIT

    def layout(self, geobox: GeoBox, *, fields: bool = False) -> Layout:
        """`fields` splits unmapped land into invented parcels and hedges: for drawing, not for training."""
        view = View(geobox, self.plane)
        return ground.draw_layout(self._features(view, ground.margin(view)), view, fields)

    def picture(self, geobox: GeoBox, style: str = "geogen") -> NDArray[np.uint8]:
        if style not in STYLES:
            raise InputError(f"There is no map style '{style}'. Choose {' or '.join(STYLES)}.")
        if style == "carto":
            view = View(geobox, self.plane)
            return carto.draw_carto(self._features(view, carto.margin(view)), view)
        layout = self.layout(geobox, fields=True)
        return layout.paint(_PALETTE[layout.covers])

    def covered(self, geobox: GeoBox) -> NDArray[np.bool_]:
        """Whether the source says anything about each pixel's centre."""
        view = View(geobox, self.plane)
        boxes = np.array([shapely.box(*box) for box in view.lonlat_boxes(1)])
        coverage = shapely.box(*self.coverage or (-180, -90, 180, 90))
        if coverage.contains(boxes).all() and not view.is_cropped:
            return np.ones(geobox.shape.yx, bool)
        inside = shapely.intersection(boxes, coverage)
        outlines = view.edges(shapely.segmentize(inside[shapely.area(inside) > 0], 0.002))
        return view.fill(outlines.shifted(1), samples=1) > 0

    def _features(self, view: View, margin: float) -> Features:
        index = self.index
        if self.file and not index.path.exists():  # on a worker that does not share the cache
            index = _index_of_file(self.file, self.fingerprint)
        return index.features(view.lonlat_boxes(margin))


def open_map(
    grid: GeoBox,
    *,
    osm: "Osm | None",
    overpass_url: str | None = None,
    allow_empty: bool = False,
    label: str = "",
) -> MapSource:
    """The map in and around `grid`: from `osm`, or else from Overpass. `label` names the area in messages."""
    if osm is not None and overpass_url is not None:
        raise InputError("--osm and --overpass-url each name a map. Give only one.")
    view = View(grid, Plane.under(grid))
    if osm is None:
        source = _from_overpass(view, overpass_url)
    elif isinstance(osm, str | PathLike):
        source = _from_file(Path(osm).expanduser().absolute(), view.plane)
    else:
        source = _from_frame(osm, view.plane)

    label = label or f"the area at {position(*view.plane.centre)}"
    _check_coverage(source, view, label)
    if not allow_empty and not any(map(source.index.has_any, view.lonlat_boxes(1))):
        raise InputError(
            f"The map is empty: {source.description} has nothing to draw in {label}. "
            f"Check the location, or add --allow-empty to draw open land. {_ORDER_HINT}"
        )
    for remark in source.index.summary().remarks:
        logging.getLogger("geogen").warning("%s: %s", source.description, remark)
    return source


def _from_file(path: Path, plane: Plane) -> MapSource:
    fingerprint = _fingerprint(map_stamp(path).encode())
    index = _index_of_file(path, fingerprint)
    return MapSource(index, plane, index.summary().coverage, fingerprint, path.name, path)


def _from_overpass(view: View, url: str | None) -> MapSource:
    from geogen.osm.overpass import download

    boxes = view.lonlat_boxes(ground.margin(view) + _MODEL_CONTEXT)
    west, south, east, north = boxes[0][:2] + boxes[-1][2:]
    source = _from_file(download((west, south, east, north), url), view.plane)
    return replace(source, description="OpenStreetMap through Overpass")


def _from_frame(frame: "GeoDataFrame", plane: Plane) -> MapSource:
    from geogen.osm.vectors import read_frame

    if not hasattr(frame, "geometry") or not hasattr(frame, "columns"):
        raise InputError("`osm` takes a path, or a GeoDataFrame with OSM tags as its columns.")
    reading, content = read_frame(frame)
    fingerprint = _fingerprint(content)
    index = _index(fingerprint)
    index.ensure(lambda: reading)
    return MapSource(index, plane, index.summary().coverage, fingerprint, "the GeoDataFrame", None)


def _index(fingerprint: str) -> Index:
    return Index(cache_folder("maps") / f"{fingerprint}.sqlite")


def _index_of_file(path: Path, fingerprint: str) -> Index:
    index = _index(fingerprint)
    index.ensure(lambda: read_file(path))
    return index


def _fingerprint(identity: bytes) -> str:
    return hashlib.sha256(_rules() + identity).hexdigest()[:32]


@cache
def _rules() -> bytes:
    """This package's own code, so that no index or window made by other rules is ever reused."""
    return b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


def _check_coverage(source: MapSource, view: View, label: str) -> None:
    if source.coverage is None:
        return
    wanted = shapely.union_all([shapely.box(*box) for box in view.lonlat_boxes(0)])
    share = (wanted & shapely.box(*source.coverage)).area / wanted.area
    bounds = ",".join(f"{degrees:.4f}" for degrees in source.coverage)
    if share == 0:
        raise InputError(
            f"{source.description} does not cover {label}: it covers {bounds}. "
            f"Choose an area inside that, or another map. {_ORDER_HINT}"
        )
    if share < 0.9:
        logging.getLogger("geogen").warning(
            "%s covers only %s; ground outside that is masked.", source.description, bounds
        )
