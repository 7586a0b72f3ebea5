"""The map that `synth` works from, as a GeoTIFF or as web tiles."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Unpack, overload

from geogen.aoi import area as areas
from geogen.aoi import given
from geogen.aoi.boxes import Box
from geogen.aoi.grid import output_grid
from geogen.api.options import MapOptions, RasterOptions
from geogen.core import lazy
from geogen.core.files import check_raster
from geogen.core.formats import TILES, format_of
from geogen.core.progress import Progress, silent
from geogen.errors import InputError
from geogen.jobs.maps import MapRequest, check_pixels
from geogen.jobs.render import RenderJob
from geogen.mosaic.engine import run_job, run_tiles
from geogen.mosaic.job import RGB, Raster
from geogen.mosaic.plan import Plan
from geogen.mosaic.result import Mosaic
from geogen.mosaic.workers import cores
from geogen.mosaic.write.export import check_format
from geogen.mosaic.write.tiles import Level, read_zooms
from geogen.osm.given import Additions, Osm, Removals
from geogen.osm.source import STYLES

DEFAULT_RES = 1.0
DEFAULT_ZOOM = 17
CORE_SECONDS = 0.3
"""Roughly, for a million pixels."""


class Options(RasterOptions, MapOptions, total=False):
    res: float | None
    crs: Any
    allow_empty: bool
    seed: int
    style: str
    zoom: int | str | Iterable[int] | None


@overload
def render(*, dry_run: Literal[True], as_array: bool = ..., **options: Unpack[Options]) -> Plan: ...
@overload
def render(
    *, dry_run: Literal[False] = ..., as_array: Literal[True] = ..., **options: Unpack[Options]
) -> lazy.DataArray: ...
@overload
def render(
    *, dry_run: Literal[False] = ..., as_array: Literal[False], **options: Unpack[Options]
) -> Mosaic: ...
@overload
def render(
    *, dry_run: bool = ..., as_array: bool = ..., **options: Unpack[Options]
) -> lazy.DataArray | Mosaic | Plan: ...
def render(
    *,
    bbox: Box | None = None,
    bbox_crs: Any = None,
    aoi: given.Vectors | None = None,
    place: str | None = None,
    like: given.Raster | None = None,
    osm: Osm | None = None,
    overpass_url: str | None = None,
    no_map: bool = False,
    add: Additions | None = None,
    remove: Removals | None = None,
    no_infill: bool = False,
    seed: int = 0,
    out: str | Path | None = None,
    res: float | None = None,
    crs: Any = None,
    style: str = "geogen",
    zoom: int | str | Iterable[int] | None = None,
    allow_empty: bool = False,
    max_area: float | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    as_array: bool = True,
    progress: Progress = silent,
) -> lazy.DataArray | Mosaic | Plan:
    """Draw an area's map, in the compact model's colours ("geogen") or the standard ones ("carto").

    The buildings of infill are those that `synth` invents with the same `seed`.
    An `out` ending in .mbtiles or .pmtiles gets web tiles at the levels of `zoom`.
    Returns a (band, y, x) array with its CRS, which for tiles is the finest level's; with
    `as_array=False`, the `Mosaic`; with `dry_run`, a `Plan`.
    """
    tiled = out is not None and format_of(out) in TILES
    if style not in STYLES:
        raise InputError(f"There is no map style '{style}'. Choose from: {', '.join(STYLES)}.")
    if zoom is not None and not tiled:
        raise InputError(
            "--zoom writes web tiles. Give --out a name ending in .mbtiles or .pmtiles, or use --res."
        )
    if tiled and (res is not None or crs is not None):
        raise InputError("Web tiles are in Web Mercator, at the levels of --zoom. Leave out --res and --crs.")
    zooms = read_zooms(DEFAULT_ZOOM if zoom is None else zoom) if tiled else []
    request = MapRequest(osm, overpass_url, no_map, add, remove)
    inputs = [aoi, like, *request.files()]
    outs = [] if out is None else [check_raster(out, overwrite=overwrite, inputs=inputs)]
    area = areas.resolve_area(bbox=bbox, bbox_crs=bbox_crs, aoi=aoi, place=place, like=like) or request.area()
    request.check_size(area, max_area)

    grid = output_grid(area, res, crs, DEFAULT_RES)
    levels = [Level.over(area.degrees, level) for level in zooms]
    grids = [level.grid for level in levels] or [grid]
    pixels = sum(each.width * each.height for each in grids)
    check_pixels(pixels, max_area, "Give a lower --zoom" if tiled else "Give a larger --res")
    raster = Raster(grids[-1], "uint8", RGB, masked=True)
    if outs and not tiled:
        check_format(raster, outs[0])
    if dry_run:
        return Plan([raster], outs, 1 + CORE_SECONDS * pixels / 1e6 / cores())

    source = request.open(grid, area.label, allow_empty=allow_empty)
    job = RenderJob(area, grids[-1], source, style, None if no_infill else seed)
    if tiled:
        mosaic = run_tiles(
            job.counted_raster(),
            levels,
            job.draw_tiles,
            outs[0],
            overwrite=overwrite,
            as_array=as_array,
            progress=progress,
        )
    else:
        job.inputs = inputs
        mosaic = run_job(job, outs or None, overwrite=overwrite, as_array=as_array, progress=progress)
    return mosaic.array() if as_array else mosaic
