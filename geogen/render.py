"""The map that `synth` works from, as a GeoTIFF or as web tiles."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from odc.geo.geobox import GeoBox

from geogen import __version__
from geogen.aoi import area as areas
from geogen.aoi.boxes import Box
from geogen.aoi.grid import output_grid
from geogen.errors import InputError
from geogen.mapping import check_area, check_pixels, check_present, local_files, touches
from geogen.mosaic.engine import run_job
from geogen.mosaic.job import RGB, Job, Patch, Raster, Window
from geogen.mosaic.joins import paste
from geogen.mosaic.mbtiles import Level, read_zooms, write_mbtiles
from geogen.mosaic.output import check_geotiff, check_output, new_file
from geogen.mosaic.plan import Plan
from geogen.mosaic.result import Mosaic
from geogen.mosaic.workers import cores
from geogen.osm.source import STYLES, MapSource, Osm, open_map
from geogen.progress import Progress, silent

if TYPE_CHECKING:
    from xarray import DataArray

DEFAULT_RES = 1.0
DEFAULT_ZOOM = 17
TILE_MARGIN = 1000
"""Web tiles show the map this many Mercator metres past the area, and are clear beyond."""
CORE_SECONDS = 0.3
"""Roughly, for a million pixels."""


def render(
    *,
    bbox: Box | None = None,
    bbox_crs: Any = None,
    aoi: "areas.Vectors | None" = None,
    place: str | None = None,
    like: "areas.Raster | None" = None,
    osm: "Osm | None" = None,
    overpass_url: str | None = None,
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
) -> "DataArray | Mosaic | Plan":
    """Draw an area's map, in the compact model's colours ("geogen") or the standard ones ("carto").

    An `out` ending in .mbtiles gets web tiles at the levels of `zoom`; any other, a GeoTIFF.
    Returns a (band, y, x) array with its CRS, which for tiles is the finest level's; with
    `as_array=False`, the `Mosaic`; with `dry_run`, a `Plan`.
    """
    tiled = str(out).lower().endswith(".mbtiles")
    if style not in STYLES:
        raise InputError(f"There is no map style '{style}'. Choose from: {', '.join(STYLES)}.")
    if zoom is not None and not tiled:
        raise InputError(
            "--zoom writes MBTiles. Give --out a name ending in .mbtiles, or use --res for a GeoTIFF."
        )
    if tiled and (res is not None or crs is not None):
        raise InputError("MBTiles are in Web Mercator, at the levels of --zoom. Leave out --res and --crs.")
    zooms = read_zooms(DEFAULT_ZOOM if zoom is None else zoom) if tiled else []
    check, inputs = check_output if tiled else check_geotiff, local_files(aoi, like, osm)
    outs = [] if out is None else [check(out, overwrite=overwrite, inputs=inputs)]
    area = areas.required(areas.resolve_area(bbox=bbox, bbox_crs=bbox_crs, aoi=aoi, place=place, like=like))
    check_area(area, max_area, overpass=osm is None)

    grid = output_grid(area, res, crs, DEFAULT_RES)
    levels = [Level.over(area.degrees, level) for level in zooms]
    grids = [level.grid for level in levels] or [grid]
    pixels = sum(each.width * each.height for each in grids)
    check_pixels(pixels, max_area, "Give a lower --zoom" if tiled else "Give a larger --res")
    if dry_run:
        check_present(osm)
        return Plan(
            [Raster(grids[-1], "uint8", RGB, masked=True)], outs, 1 + CORE_SECONDS * pixels / 1e6 / cores()
        )

    source = open_map(grid, osm=osm, overpass_url=overpass_url, allow_empty=allow_empty, label=area.label)
    job = RenderJob(area, grids[-1], source, style)
    if tiled:
        metadata = {
            "name": outs[0].stem,
            "attribution": source.credit,
            "description": f"{style} map of {area.label}",
        }
        with new_file(outs[0], overwrite=overwrite) as draft:
            write_mbtiles(draft, levels, job.draw_tiles, metadata, progress)
        mosaic = Mosaic(job.rasters, outs)
    else:
        mosaic = run_job(job, outs or None, overwrite=overwrite, progress=progress)
    return mosaic.array() if as_array else mosaic


class RenderJob(Job[Patch]):
    stage = "Drawing"

    def __init__(self, area: areas.Area, grid: GeoBox, source: MapSource, style: str) -> None:
        self._area, self._source, self._style = area, source, style
        tags = {
            "TIFFTAG_SOFTWARE": f"geogen {__version__}",
            "SETTINGS": json.dumps({"style": style}),
            "SOURCES": source.description,
            "CREDITS": source.credit,
        }
        self.rasters = (Raster(grid, "uint8", RGB, masked=True, tags=tags),)
        self.fingerprint = source.fingerprint + (area.geometry.wkt if area.masks else "")

    def read(self, window: Window) -> Patch | None:
        return self._draw(window.on(self.rasters[0].grid))

    def run(self, conditions: Patch, window: Window) -> list[Patch]:
        return [conditions]

    def draw_tiles(self, sheet: GeoBox) -> Patch | None:
        """Only near the area, since a tile of a low level spans continents."""
        assert sheet.crs is not None
        whole = Window(0, 0, sheet.height, sheet.width)
        left, bottom, right, top = self._area.in_crs(sheet.crs).boundingbox.buffered(TILE_MARGIN)
        (x0, y0), (x1, y1) = sheet.wld2pix(left, top), sheet.wld2pix(right, bottom)
        near = Window(int(y0), int(x0), int(y1) - int(y0) + 1, int(x1) - int(x0) + 1).clipped(whole)
        patch = self._draw(near.on(sheet)) if near.height and near.width else None
        return patch and paste(self.rasters[0], whole, [(near, patch)])

    def _draw(self, part: GeoBox) -> Patch | None:
        if not touches(self._area, part):
            return None
        valid = self._source.covered(part) & self._area.mask(part)
        return (
            Patch(self._source.picture(part, self._style).transpose(2, 0, 1), valid) if valid.any() else None
        )
