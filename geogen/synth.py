"""Aerial imagery from a map."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox

from geogen.aoi import area as areas
from geogen.aoi.boxes import Box
from geogen.aoi.grid import lattice_grid, lattice_origin, output_grid
from geogen.errors import InputError
from geogen.landcover import Layout
from geogen.mapping import (
    RenderedMap,
    check_area,
    check_pixels,
    check_present,
    local_files,
    open_rendered,
    touches,
)
from geogen.modeljob import ModelJob, generated_tags, likely_seconds
from geogen.models.card import ModelFolder, find_model
from geogen.models.interface import Sampling
from geogen.models.loading import load_synthesizer, resolve_sampling
from geogen.mosaic.engine import run_job
from geogen.mosaic.job import RGB, Patch, Raster, Window
from geogen.mosaic.output import check_geotiff
from geogen.mosaic.plan import Plan
from geogen.mosaic.result import Mosaic
from geogen.mosaic.warp import Warp
from geogen.osm.source import MapSource, Osm, open_map
from geogen.progress import Progress, silent

if TYPE_CHECKING:
    from xarray import DataArray

Drawn: TypeAlias = tuple[Layout | NDArray[np.uint8], NDArray[np.bool_]]
"""A window's map with its context, and which of the window's own pixels the map covers."""


def synth(
    *,
    bbox: Box | None = None,
    bbox_crs: Any = None,
    aoi: "areas.Vectors | None" = None,
    place: str | None = None,
    like: "areas.Raster | None" = None,
    osm: "Osm | None" = None,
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
) -> "DataArray | Mosaic | Plan":
    """Generate 8-bit RGB imagery of an area from OpenStreetMap, and write it to `out` if that is given.

    The map comes from `osm` (a file or GeoDataFrame), from `map` (already rendered), or else from Overpass.
    Returns a (band, y, x) array with its CRS, and its mask as the coordinate `valid`; with `as_array=False`,
    the `Mosaic`; with `dry_run`, a `Plan`.
    """
    if map is not None and (osm is not None or overpass_url is not None):
        raise InputError("--map replaces --osm and --overpass-url. Give only one of them.")
    inputs = local_files(aoi, like, osm, map)
    outs = [] if out is None else [check_geotiff(out, overwrite=overwrite, inputs=inputs)]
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
    mosaic = run_job(job, outs or None, overwrite=overwrite, cluster=cluster, progress=progress)
    return mosaic.array() if as_array else mosaic


class SynthJob(ModelJob[Drawn]):
    endless = True

    def __init__(
        self,
        area: areas.Area,
        grid: GeoBox,
        lattice: GeoBox,
        source: MapSource | RenderedMap,
        folder: ModelFolder,
        sampling: Sampling,
        device: str | None,
    ) -> None:
        super().__init__(load_synthesizer, folder, sampling, device)
        self._area, self._ground, self._source = area, lattice, source
        tags = generated_tags(
            folder,
            sampling,
            "trainedAlgorithmicMedia",
            sources=[source.description],
            credits=[source.credit],
            model_res=folder.card.res,
        )
        self.rasters = (Raster(grid, "uint8", RGB, masked=True, tags=tags),)
        self.fingerprint += source.fingerprint + (area.geometry.wkt if area.masks else "")
        self.origin = lattice_origin(lattice)
        offset = ~lattice.affine @ grid.affine
        on_lattice = (
            grid.crs == lattice.crs
            and grid.shape == lattice.shape
            and offset.almost_equals(offset.identity(), 1e-7)
        )
        self.lattice = None if on_lattice else lattice
        self._reach = 0 if on_lattice else Warp(lattice, grid).reach

    def read(self, window: Window) -> Drawn | None:
        if not touches(self._area, window.padded(self._reach).on(self._ground)):
            return None
        wide = window.padded(self.tiling.context)
        if isinstance(self._source, RenderedMap):
            picture, valid = self._source.picture(wide.on(self._ground))
            covered = valid[window.within(wide)]
            return (picture, covered) if covered.any() else None
        covered = self._source.covered(window.on(self._ground))
        if not covered.any():
            return None
        if self.card.map_style == "geogen":
            return self._source.layout(wide.on(self._ground), fields=True), covered
        return self._source.picture(wide.on(self._ground), "carto"), covered

    def run(self, conditions: Drawn, window: Window) -> list[Patch]:
        drawn, covered = conditions
        corner = window.padded(self.tiling.context)
        origin = (self.origin[0] + corner.row, self.origin[1] + corner.column)
        return [Patch(self.model()(drawn, origin), covered)]

    def inside(self, part: GeoBox) -> NDArray[np.bool_] | None:
        return self._area.mask(part) if self._area.masks else None
