"""Aerial imagery from a map, and from a scene of the same ground."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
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
from geogen.imagery.opening import Names, SceneInput
from geogen.imagery.stac.dates import Dates
from geogen.jobs.drawing import Drawer
from geogen.jobs.labels.files import label_files
from geogen.jobs.maps import MapRequest, RenderedMap, check_pixels, check_present, open_rendered
from geogen.jobs.model import check_takes_scene, likely_seconds, styled
from geogen.jobs.scenes import SCENE_BANDS, SCENE_MARGIN, scene_area, scene_reader
from geogen.jobs.synth import SynthJob
from geogen.mosaic.engine import run_job
from geogen.mosaic.job import RGB, Raster
from geogen.mosaic.plan import Plan
from geogen.mosaic.result import Mosaic
from geogen.mosaic.write.export import check_format
from geogen.networks.card import Card
from geogen.networks.folders import find_model
from geogen.networks.interface import Sampling
from geogen.networks.loading import resolve_sampling
from geogen.osm.given import Additions, Osm, Removals


class Options(RasterOptions, MapOptions, ModelOptions, total=False):
    map: str | PathLike[str] | None
    scene: SceneInput | Sequence[SceneInput] | None
    date: Dates | None
    catalog: str | None
    bands: Names | None
    labels: str | Path | None
    res: float | None
    crs: Any
    allow_empty: bool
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
    no_map: bool = False,
    add: Additions | None = None,
    remove: Removals | None = None,
    no_infill: bool = False,
    map: str | PathLike[str] | None = None,
    scene: SceneInput | Sequence[SceneInput] | None = None,
    date: Dates | None = None,
    catalog: str | None = None,
    bands: Names | None = None,
    out: str | Path | None = None,
    labels: str | Path | None = None,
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

    The map comes from `osm` (files, frames or graphs), from `map` (already rendered), or else from Overpass;
    `remove` and `add` change it. `scene` (a file, folder or xarray object), or the Sentinel-2 scene that
    `date` fetches, gives the real colours, trees and unmapped houses. `labels` names a file for what was
    drawn. With no area, it is the extent of `osm`, else of `scene`, else of `add`.

    Returns a (band, y, x) array with its CRS, and its mask as the coordinate `valid`; with `as_array=False`,
    the `Mosaic`; with `dry_run`, a `Plan`.
    """
    if isinstance(scene, list | tuple) and not scene:
        scene = None
    request, has_scene = (
        MapRequest(osm, overpass_url, no_map, add, remove),
        _has_scene(scene, date, catalog, bands),
    )
    folder = find_model(model, "synth")
    card = folder.card
    if map is not None:
        _check_rendered(card, request, labels)
    if has_scene:
        check_takes_scene(card, "Leave out --scene and --date")
    inputs = [aoi, like, map, scene, folder.path, *request.files()]
    image = None if out is None else check_raster(out, overwrite=overwrite, inputs=inputs)
    classes, features = label_files(labels, overwrite=overwrite, inputs=inputs)

    with ExitStack() as stack:
        opened = None
        if scene is not None:
            from geogen.imagery.opening import open_scene

            opened = stack.enter_context(closing(open_scene(scene, bands)))
        area = areas.resolve_area(bbox=bbox, bbox_crs=bbox_crs, aoi=aoi, place=place, like=like)
        area = area or (scene_area(opened) if opened and not request.osm else request.area())
        request.check_size(area, max_area, rendered=map is not None)
        weights = {"map_weight": map_weight, "wavelet_weight": wavelet_weight, "guidance": guidance}
        asked = Sampling(seed, steps, style=style, prompt=prompt, backbone=backbone, **weights)
        sampling = resolve_sampling(card, styled(folder, asked, area))
        grid = output_grid(area, res, crs, card.res)
        check_pixels(grid.width * grid.height, max_area, "Give a larger --res")
        lattice, raster = lattice_grid(grid, card.res), Raster(grid, "uint8", RGB, masked=True)
        if image:
            check_format(raster, image)
        reader = scene_reader(opened, area) if opened else None
        if dry_run:
            check_present(map)
            seconds = likely_seconds(card, sampling, lattice.width * lattice.height)
            return Plan([raster], [path for path in (image, classes, features) if path], seconds)

        source: Drawer | RenderedMap
        if map is not None:
            source = open_rendered(map, lattice, area.label)
        else:
            the_map = request.open(grid, area.label, allow_empty=allow_empty, whole=has_scene)
            if date is not None:
                from geogen.api.fetch import fetched_scene

                options: dict[str, Any] = {"catalog": catalog, "max_area": max_area, "progress": progress}
                fetching = fetched_scene(
                    area, date=date, bands=SCENE_BANDS, margin=SCENE_MARGIN, key=image, **options
                )
                reader = scene_reader(stack.enter_context(fetching), area)
            source = Drawer(the_map, None if no_infill else seed, reader)
        kind: Any = "raster" if classes else "features" if features else None
        job = SynthJob(area, grid, lattice, source, folder, sampling, device, kind)
        job.inputs = inputs
        mosaic = run_job(
            job,
            [image, classes] if classes else [image],
            companions={features: job.write_features} if features else {},
            overwrite=overwrite,
            cluster=cluster,
            as_array=as_array,
            progress=progress,
        )
    return mosaic.array() if as_array else mosaic


def _has_scene(scene: object, date: Dates | None, catalog: str | None, bands: object) -> bool:
    if scene is not None and (date is not None or catalog is not None):
        raise InputError("--date and --catalog fetch a scene, and --scene gives one. Leave one of them out.")
    if catalog is not None and date is None:
        raise InputError("--catalog says where --date fetches a scene. Give --date too, or leave it out.")
    if bands is not None and scene is None:
        raise InputError("--bands names the bands of --scene. Give a scene too, or leave it out.")
    if date is not None:
        from geogen.imagery.stac.dates import parse_dates

        parse_dates(date)  # a mistyped one should not cost the map's download
    return scene is not None or date is not None


def _check_rendered(card: Card, request: MapRequest, labels: object) -> None:
    if request.osm or request.overpass_url is not None or request.no_map:
        raise InputError("--map replaces --osm, --overpass-url and --no-map. Give only one of them.")
    if card.map_style == "geogen":
        raise InputError(
            f"The model '{card.name}' draws its own map and cannot read a rendered one. "
            "Give the features with --osm, or name an sd21 model with --model."
        )
    if request.add or request.remove or labels is not None:
        raise InputError(
            "--add, --remove and --labels need the map's features. Give --osm in place of --map."
        )
