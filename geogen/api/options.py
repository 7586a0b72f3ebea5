"""The keywords that several functions share, as their overloads name them."""

from pathlib import Path
from typing import Any, TypedDict

from geogen.aoi.boxes import Box
from geogen.aoi.given import Raster, Vectors
from geogen.core.progress import Progress
from geogen.osm.given import Additions, Osm, Removals


class RasterOptions(TypedDict, total=False):
    bbox: Box | None
    bbox_crs: Any
    aoi: Vectors | None
    place: str | None
    like: Raster | None
    max_area: float | None
    out: str | Path | None
    overwrite: bool
    progress: Progress


class MapOptions(TypedDict, total=False):
    osm: Osm | None
    overpass_url: str | None
    no_map: bool
    add: Additions | None
    remove: Removals | None
    no_infill: bool


class ModelOptions(TypedDict, total=False):
    model: str | Path | None
    seed: int
    steps: int | None
    backbone: str | None
    device: str | None
    cluster: str | None
