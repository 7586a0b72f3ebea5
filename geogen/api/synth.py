"""Aerial imagery from a map."""

from os import PathLike
from pathlib import Path
from typing import Any, Literal, Unpack, overload

from geogen.aoi import area as areas
from geogen.aoi import given
from geogen.aoi.boxes import Box
from geogen.aoi.grid import lattice_grid, output_grid
from geogen.api.options import MapOptions, ModelOptions, RasterOptions
from geogen.core import lazy
from geogen.core.files import check_raster
from geogen.core.progress import Progress, silent
from geogen.errors import InputError
from geogen.jobs.maps import (
    RenderedMap,
    check_area,
    check_pixels,
    check_present,
    local_files,
    open_rendered,
)
from geogen.jobs.model import likely_seconds
from geogen.jobs.synth import SynthJob
from geogen.mosaic.engine import run_job
from geogen.mosaic.job import RGB, Raster
from geogen.mosaic.plan import Plan
from geogen.mosaic.result import Mosaic
from geogen.networks.folders import find_model
from geogen.networks.interface import Sampling
from geogen.networks.loading import resolve_sampling
from geogen.osm.given import Osm
from geogen.osm.opening import open_map
from geogen.osm.source import MapSource


class Options(RasterOptions, MapOptions, ModelOptions, total=False):
    map: str | PathLike[str] | None
    res: float | None
    crs: Any
    map_weight: float | None
    wavelet_weight: float | None
    style: str | None
    prompt: str | None
    guidance: float | None


@overload
def synth(*, dry_run: Literal[True], as_array: bool = ..., **options: Unpack[Options]) -> Plan: ...
@overload
def synth(
    *, dry_run: Literal[False] = ..., as_array: Literal[True] = ..., **options: Unpack[Options]
) -> lazy.DataArray: ...
@overload
def synth(
    *, dry_run: Literal[False] = ..., as_array: Literal[False], **options: Unpack[Options]
) -> Mosaic: ...
@overload
def synth(
    *, dry_run: bool = ..., as_array: bool = ..., **options: Unpack[Options]
) -> lazy.DataArray | Mosaic | Plan: ...
def synth(
    *,
    bbox: Box | None = None,
    bbox_crs: Any = None,
    aoi: given.Vectors | None = None,
    place: str | None = None,
    like: given.Raster | None = None,
    osm: Osm | None = None,
    overpass_url: str | None = None,
    map: str | PathLike[str] | None = None,
    out: str | Path | None = None,
    res: float | None = None,
    crs: Any = None,
    allow_empty: bool = False,
    max_area: float | None = None,
    model: str | Path | None = None,
    seed: int = 0,
    steps: int | None = None,
    map_weight: float | None = None,
    wavelet_weight: float | None = None,
    style: str | None = None,
    prompt: str | None = None,
    guidance: float | None = None,
    backbone: str | None = None,
    device: str | None = None,
    cluster: str | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    as_array: bool = True,
    progress: Progress = silent,
) -> lazy.DataArray | Mosaic | Plan:
    """Generate 8-bit RGB imagery of an area from OpenStreetMap, and write it to `out` if that is given.

    The map comes from `osm` (a file or GeoDataFrame), from `map` (already rendered), or else from Overpass.
    Returns a (band, y, x) array with its CRS, and its mask as the coordinate `valid`; with `as_array=False`,
    the `Mosaic`; with `dry_run`, a `Plan`.
    """
    if map is not None and (osm is not None or overpass_url is not None):
        raise InputError("--map replaces --osm and --overpass-url. Give only one of them.")
    inputs = local_files(aoi, like, osm, map)
    outs = [] if out is None else [check_raster(out, overwrite=overwrite, inputs=inputs)]
    area = areas.required(areas.resolve_area(bbox=bbox, bbox_crs=bbox_crs, aoi=aoi, place=place, like=like))
    check_area(area, max_area, overpass=osm is None and map is None)

    folder = find_model(model, "synth")
    card = folder.card
    if map is not None and card.map_style == "geogen":
        raise InputError(
            f"The model '{card.name}' draws its own map and cannot read a rendered one. "
            "Give the features with --osm, or name an sd21 model with --model."
        )
    weights = {"map_weight": map_weight, "wavelet_weight": wavelet_weight, "guidance": guidance}
    asked = Sampling(seed, steps, style=style, prompt=prompt, backbone=backbone, **weights)
    sampling = resolve_sampling(card, asked)
    grid = output_grid(area, res, crs, card.res)
    check_pixels(grid.width * grid.height, max_area, "Give a larger --res")
    lattice = lattice_grid(grid, card.res)
    if dry_run:
        check_present(osm, map)
        seconds = likely_seconds(card, sampling, lattice.width * lattice.height)
        return Plan([Raster(grid, "uint8", RGB, masked=True)], outs, seconds)

    source: MapSource | RenderedMap
    if map is None:
        source = open_map(grid, osm=osm, overpass_url=overpass_url, allow_empty=allow_empty, label=area.label)
    else:
        source = open_rendered(map, lattice, area.label)
    job = SynthJob(area, grid, lattice, source, folder, sampling, device)
    mosaic = run_job(
        job, outs or None, overwrite=overwrite, as_array=as_array, cluster=cluster, progress=progress
    )
    return mosaic.array() if as_array else mosaic
