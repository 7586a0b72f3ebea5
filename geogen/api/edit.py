"""Planned changes, painted into a real orthophoto."""

import logging
from contextlib import closing
from pathlib import Path
from typing import Literal, TypedDict, Unpack, overload

from odc.geo import Geometry

from geogen.aoi.area import LIMIT_KM2, Area
from geogen.aoi.grid import lattice_grid, output_grid
from geogen.api.options import MapOptions
from geogen.core import lazy
from geogen.core.files import check_raster
from geogen.core.formats import format_of
from geogen.core.progress import Progress, silent
from geogen.errors import InputError, OutputError
from geogen.imagery.opening import Names, SceneInput, open_scene
from geogen.jobs.edit.changes import Changes
from geogen.jobs.edit.grain import FINER
from geogen.jobs.edit.job import EditJob, edited_raster
from geogen.jobs.edit.photo import Photo
from geogen.jobs.labels.files import label_files
from geogen.jobs.maps import MapRequest
from geogen.jobs.model import check_takes_scene, likely_seconds, styled
from geogen.jobs.scenes import scene_area
from geogen.mosaic.engine import run_job
from geogen.mosaic.plan import Plan
from geogen.mosaic.result import Mosaic
from geogen.mosaic.write.export import check_format
from geogen.networks.folders import find_model
from geogen.networks.interface import Sampling
from geogen.networks.loading import resolve_sampling
from geogen.osm.given import Additions, Osm, Removals

_SURROUNDINGS = 200.0
"""Metres of map around the changes that the model reads."""
_COPIED_A_SECOND = 20e6

log = logging.getLogger("geogen")


class _Run(TypedDict, total=False):
    model: str | Path | None
    seed: int
    steps: int | None
    device: str | None
    cluster: str | None


class Options(MapOptions, _Run, total=False):
    out: str | Path | None
    labels: str | Path | None
    bands: Names | None
    max_area: float | None
    style: str | None
    overwrite: bool
    progress: Progress


@overload
def edit(
    photo: SceneInput, *, dry_run: Literal[True], as_array: bool = ..., **options: Unpack[Options]
) -> Plan: ...
@overload
def edit(
    photo: SceneInput,
    *,
    dry_run: Literal[False] = ...,
    as_array: Literal[True] = ...,
    **options: Unpack[Options],
) -> lazy.DataArray: ...
@overload
def edit(
    photo: SceneInput, *, dry_run: Literal[False] = ..., as_array: Literal[False], **options: Unpack[Options]
) -> Mosaic: ...
@overload
def edit(
    photo: SceneInput, *, dry_run: bool = ..., as_array: bool = ..., **options: Unpack[Options]
) -> lazy.DataArray | Mosaic | Plan: ...
def edit(
    photo: SceneInput,
    *,
    add: Additions | None = None,
    remove: Removals | None = None,
    osm: Osm | None = None,
    overpass_url: str | None = None,
    no_map: bool = False,
    no_infill: bool = False,
    out: str | Path | None = None,
    labels: str | Path | None = None,
    bands: Names | None = None,
    max_area: float | None = None,
    model: str | Path | None = None,
    seed: int = 0,
    steps: int | None = None,
    style: str | None = None,
    device: str | None = None,
    cluster: str | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    as_array: bool = True,
    progress: Progress = silent,
) -> lazy.DataArray | Mosaic | Plan:
    """Paint `add` into an orthophoto and `remove` out of it, on its own grid and in its own colours.

    `photo` is a file or an xarray array. The map around the changes comes from `osm`, or else from Overpass.
    Beyond 60 m from any change, every pixel is the photo's. `labels` names a file for what is there
    afterwards, and for what changed.

    Returns a (band, y, x) array with its CRS; with `as_array=False`, the `Mosaic`; with `dry_run`, a `Plan`.
    """
    request = MapRequest(osm, overpass_url, no_map, add, remove)
    if not (request.add or request.remove):
        raise InputError("There is nothing to change. Give --add COVER=FILE, --remove FILE, or both.")
    folder = find_model(model, "synth")
    card = folder.card
    check_takes_scene(card, "Tune one that can")
    inputs = [photo, folder.path, *request.files()]
    image = None if out is None else check_raster(out, overwrite=overwrite, inputs=inputs)
    classes, features = label_files(labels, overwrite=overwrite, inputs=inputs)
    if classes and format_of(classes) != "GeoTIFF":
        raise OutputError(
            "The labels of an edit have a second band, for what changed. End their name in .tif."
        )

    with closing(open_scene(photo, bands)) as scene:
        real = Photo(scene, card.res)
        whole, raster = scene_area(scene), edited_raster(real, {})
        whole.check_size(LIMIT_KM2 if max_area is None else max_area)
        sampling = resolve_sampling(card, styled(folder, Sampling(seed, steps, style=style), whole))
        if image:
            check_format(raster, image)
        changes, changed = _changes(request, real, whole, card.res)
        mapped = whole if labels else changed
        request.check_size(mapped, max_area)
        if dry_run:
            painted = sum(
                polygon.buffer(_SURROUNDINGS).area
                for polygon in changes.sites(changed.geometry.geom).polygons
            )
            seconds = likely_seconds(card, sampling, int(painted / card.res**2))
            seconds += real.grid.width * real.grid.height / _COPIED_A_SECOND
            return Plan([raster], [path for path in (image, classes, features) if path], seconds)

        if real.metres < FINER * card.res:
            log.info(
                f"{scene.name} has pixels of {real.metres:.2g} m, and the model draws at {card.res:g} m. "
                "The changes get the photo's grain, but their edges are softer than its own."
            )
        source = request.open(
            output_grid(mapped, None, changes.added.crs, card.res), mapped.label, whole=True
        )
        job = EditJob(
            real, source, changes, folder, sampling, device, infill=not no_infill, labels=bool(classes)
        )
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


def _changes(request: MapRequest, photo: Photo, whole: Area, res: float) -> tuple[Changes, Area]:
    """Those that lie in the photo, and the area whose map they need."""
    plane = lattice_grid(photo.grid, res).crs
    assert plane is not None
    layers = request.changes(photo.grid)
    changes = Changes.on(plane, layers.added(), layers.removed(), photo.grid)
    if not len(changes.polygons):
        raise InputError(
            f"None of the changes lies in {whole.label}. Check the layers of --add and --remove, "
            "and their coordinate systems."
        )
    box = Geometry(changes.bounds, plane) & whole.in_crs(plane).buffer(_SURROUNDINGS)
    return changes, Area(box.envelope, f"the changes to {whole.label}")
