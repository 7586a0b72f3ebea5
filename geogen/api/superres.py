"""Sentinel-2 at four times its resolution."""

import math
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Unpack, overload

from geogen.aoi import area as areas
from geogen.aoi import given
from geogen.aoi.boxes import Box
from geogen.api.options import ModelOptions, RasterOptions
from geogen.core import lazy
from geogen.core.files import check_raster, check_spread
from geogen.core.formats import format_of, spread_of
from geogen.core.progress import Progress, silent
from geogen.errors import InputError, OutputError
from geogen.imagery.opening import Names, SceneInput, open_scenes, tell
from geogen.imagery.scene import Scene
from geogen.imagery.sentinel2.bands import VISIBLE, band_id, split_names
from geogen.imagery.stac.dates import Dates
from geogen.jobs.model import likely_seconds
from geogen.jobs.superres import SuperresJob, crop_window, enlarged
from geogen.mosaic.engine import run_job
from geogen.mosaic.job import Band, Raster
from geogen.mosaic.plan import Plan
from geogen.mosaic.result import Mosaic
from geogen.mosaic.write.export import check_format
from geogen.networks.folders import find_model
from geogen.networks.interface import Sampling
from geogen.networks.loading import resolve_sampling

MOST_SAMPLES = 100
SUFFIX = "_superres.tif"


@dataclass(frozen=True)
class Results:
    """What was made of each scene, or would be."""

    scenes: Sequence[Mosaic | Plan]
    rgb: Sequence[list[int] | None]
    """The band numbers of red, green and blue, also where they were only assumed."""

    @property
    def outputs(self) -> list[Path]:
        return [path for scene in self.scenes for path in scene.outputs]

    def summary(self) -> dict[str, Any]:
        each = [scene.summary() | {"rgb": rgb} for scene, rgb in zip(self.scenes, self.rgb, strict=True)]
        return each[0] | ({"outputs": list(map(str, self.outputs)), "scenes": each} if each[1:] else {})

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.scenes))


class Options(RasterOptions, ModelOptions, total=False):
    date: Dates | None
    catalog: str | None
    bands: Names | None
    only: str | Sequence[str | int] | None
    samples: int


@overload
def superres(
    scene: SceneInput | Sequence[SceneInput] | None = ...,
    *,
    dry_run: bool = ...,
    as_array: Literal[False],
    **options: Unpack[Options],
) -> Results: ...
@overload
def superres(
    scene: SceneInput | None = ...,
    *,
    dry_run: Literal[True],
    as_array: Literal[True] = ...,
    **options: Unpack[Options],
) -> Plan: ...
@overload
def superres(
    scene: list[Any] | tuple[SceneInput, ...],
    *,
    dry_run: Literal[True],
    as_array: Literal[True] = ...,
    **options: Unpack[Options],
) -> Results: ...
@overload
def superres(
    scene: SceneInput | None = ...,
    *,
    dry_run: Literal[False] = ...,
    as_array: Literal[True] = ...,
    **options: Unpack[Options],
) -> lazy.DataArray: ...
@overload
def superres(
    scene: list[Any] | tuple[SceneInput, ...],
    *,
    dry_run: Literal[False] = ...,
    as_array: Literal[True] = ...,
    **options: Unpack[Options],
) -> list[lazy.DataArray]: ...
@overload
def superres(
    scene: SceneInput | Sequence[SceneInput] | None = ...,
    *,
    dry_run: bool = ...,
    as_array: bool = ...,
    **options: Unpack[Options],
) -> lazy.DataArray | list[lazy.DataArray] | Results | Plan: ...
def superres(
    scene: SceneInput | Sequence[SceneInput] | None = None,
    *,
    bbox: Box | None = None,
    bbox_crs: Any = None,
    aoi: given.Vectors | None = None,
    place: str | None = None,
    like: given.Raster | None = None,
    date: Dates | None = None,
    catalog: str | None = None,
    out: str | Path | None = None,
    bands: Names | None = None,
    only: str | Sequence[str | int] | None = None,
    samples: int = 1,
    max_area: float | None = None,
    model: str | Path | None = None,
    seed: int = 0,
    steps: int | None = None,
    backbone: str | None = None,
    device: str | None = None,
    cluster: str | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    as_array: bool = True,
    progress: Progress = silent,
) -> lazy.DataArray | list[lazy.DataArray] | Results | Plan:
    """Enlarge a scene four times, so that reducing the result gives the scene back.

    `scene` is a raster, NetCDF file, Zarr store, folder, zip, https address or xarray object, or a list of
    them; with `date` and an area, it is fetched.
    The result is written to `out`, a file or a folder, or else kept in memory.

    Returns a (band, y, x) array with its CRS, or a list of them for a list, or for an input
    that holds several scenes. With `samples`, it has the coordinate `spread`.
    With `dry_run` it is a `Plan`. With `as_array=False`, as the command calls it,
    it is the `Results`, and they are written beside the inputs unless `out` is given.
    """
    folder = find_model(model, "superres")
    sampling = resolve_sampling(folder.card, Sampling(seed, steps, backbone=backbone))
    _check_samples(samples, deterministic=folder.card.preset == "compact" and sampling.steps == 1)
    named: dict[str, Any] = {"bbox": bbox, "bbox_crs": bbox_crs, "aoi": aoi, "place": place, "like": like}
    others: list[object] = [aoi, like]
    _check_source(scene, date, catalog)
    area = areas.resolve_area(**named)

    def plan(rasters: Sequence[Raster], paths: Sequence[Path]) -> Plan:
        pixels = math.prod(rasters[0].grid.shape) * samples
        return Plan(rasters, paths, likely_seconds(folder.card, sampling, pixels))

    with ExitStack() as stack:
        if date is None:
            scenes = open_scenes(scene, bands)  # type: ignore[arg-type]
        else:
            from geogen.api.fetch import fetch, fetched_scene

            if out is None and not (as_array or dry_run):
                raise InputError("A fetched scene has no file to be written beside. Give --out.")
            paths, wanted = _files(out, samples, overwrite, others), bands or _bands_to_fetch(only)
            request: dict[str, Any] = {
                "date": date,
                "catalog": catalog,
                "bands": wanted,
                "max_area": max_area,
            }
            if dry_run:
                (source,) = fetch(**named, **request, dry_run=True).rasters
                picked = source.bands if only is None else tuple(map(Band, split_names(only, "--only")))
                return plan([replace(source, grid=enlarged(source.grid), bands=picked)], paths)
            download = fetched_scene(areas.required(area), **request, key=paths, progress=progress)
            scenes, area = [stack.enter_context(download)], None
        for each in scenes:
            stack.callback(each.close)
        jobs = [
            SuperresJob(each, crop_window(each, area), each.pick(only), samples, folder, sampling, device)
            for each in scenes
        ]
        inputs = [*others, *(path for job in jobs for path in job.inputs)]
        names = [None] * len(scenes) if out is None and as_array else _outputs(scenes, out)
        outs = [_files(name, samples, overwrite, inputs) for name in names]
        for job, paths in zip(jobs, outs, strict=True):
            job.check_size(areas.LIMIT_KM2 if max_area is None else max_area)
            for raster, path in zip(job.rasters, paths, strict=False):
                check_format(raster, path)
        tell(scenes, [job.remarks for job in jobs])
        made: list[Any] = []
        for job, paths in zip(jobs, outs, strict=True):
            if dry_run:
                made.append(plan(job.rasters, paths))
                continue
            job.model, job.inputs = jobs[0].model, inputs
            if paths:
                job.fingerprint += repr([source.stamp for source in job.scene.sources])
            made.append(
                run_job(
                    job,
                    paths or None,
                    overwrite=overwrite,
                    as_array=as_array,
                    cluster=cluster,
                    progress=progress,
                )
            )
            job.scene.close()
    several = len(made) > 1 or isinstance(scene, list | tuple)
    if not as_array or (dry_run and several):
        return Results(made, [job.rgb for job in jobs])
    results = made if dry_run else [_array(mosaic) for mosaic in made]
    return results if several else results[0]


def _check_samples(samples: int, deterministic: bool) -> None:
    if not 1 <= samples <= MOST_SAMPLES:
        raise InputError(f"--samples is {samples}. Give a number from 2 to {MOST_SAMPLES}, or leave it out.")
    if samples > 1 and deterministic:
        raise InputError("One step gives the mean, which has no spread. Leave out --steps or --samples.")


def _check_source(scene: object, date: object, catalog: str | None) -> None:
    if scene is None and date is None:
        raise InputError(
            "No scene was given. Name a file or folder, or give an area and --date to fetch one."
        )
    if scene is not None and (date is not None or catalog is not None):
        raise InputError("--date and --catalog fetch a scene, and one was given too. Leave one of them out.")


def _outputs(scenes: Sequence[Scene], out: str | Path | None) -> list[Path | None]:
    """Each scene's file: `out`, or one named after the scene in that folder or beside the scene."""
    if out is None:
        paths = [scene.beside and scene.beside.with_name(_file_name(scene)) for scene in scenes]
    elif len(scenes) == 1 and (
        format_of(out) == "Zarr" or not (str(out).endswith(("/", os.sep)) or Path(out).expanduser().is_dir())
    ):
        return [Path(out)]
    elif Path(out).suffix and format_of(out):
        raise OutputError(
            f"There are {len(scenes)} scenes ({', '.join(scene.name for scene in scenes[:4])}), "
            "and --out names one file. Give it a folder, or leave it out."
        )
    else:
        own = [_file_name(scene) for scene in scenes]
        # Such as june/stack.tif and july/stack.tif.
        folders = [s.beside.parent.name if s.beside and own.count(_file_name(s)) > 1 else "" for s in scenes]
        paths = [Path(out, "_".join(filter(None, parts))) for parts in zip(folders, own, strict=True)]
    names = [str(path).lower() for path in paths if path]  # some disks ignore case
    for path in filter(None, paths):
        if names.count(str(path).lower()) > 1:
            raise OutputError(
                f"Two scenes would both be written to {path}. Give each a run with its own --out."
            )
    return paths


def _file_name(scene: Scene) -> str:
    return "_".join(filter(None, [scene.beside.name if scene.beside else "scene", scene.step])) + SUFFIX


def _files(out: str | Path | None, samples: int, overwrite: bool, inputs: Sequence[object]) -> list[Path]:
    """The image's file and the spread's, once it is known that they may be written."""
    if out is None:
        return []
    image = check_raster(out, overwrite=overwrite, inputs=inputs)
    if samples == 1:
        return [image]
    check_spread(image, [spread_of(image)], inputs)
    return [image, check_raster(spread_of(image), overwrite=overwrite, inputs=inputs)]


def _bands_to_fetch(names: str | Sequence[str | int] | None) -> list[str]:
    """The model's four, which guide the rest, and any others that are wanted."""
    wanted = [] if names is None else split_names(names, "--only")
    return list(dict.fromkeys(band_id(name) or name for name in (*VISIBLE, "B08", *wanted)))


def _array(mosaic: Mosaic) -> lazy.DataArray:
    image = mosaic.array()
    return image.assign_coords(spread=mosaic.array(1).variable) if mosaic.rasters[1:] else image
