"""`geogen dataset`: training pairs from a region's own imagery."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from geogen import __version__
from geogen.aoi.area import Area, resolve_area
from geogen.aoi.boxes import Box
from geogen.aoi.given import Raster, Vectors
from geogen.api.fetch import fetch
from geogen.core.files import file_stamp
from geogen.core.progress import Progress, silent
from geogen.datasets.build.chips import copy_chips
from geogen.datasets.build.georeferenced import build
from geogen.datasets.build.request import Request
from geogen.datasets.build.split import VAL_SHARE
from geogen.datasets.build.writer import check_dataset_output, finish, new_dataset
from geogen.datasets.folder import Dataset
from geogen.datasets.importers.opening import open_import
from geogen.errors import InputError
from geogen.imagery.opening import SceneInput
from geogen.imagery.reference.opening import Location, local_path
from geogen.imagery.stac.dates import Dates
from geogen.networks.interface import Task
from geogen.osm.given import Osm


def dataset(
    task: Task,
    *,
    imagery: Location,
    out: str | Path,
    bbox: Box | None = None,
    bbox_crs: Any = None,
    aoi: Vectors | None = None,
    place: str | None = None,
    like: Raster | None = None,
    collection: str | None = None,
    osm: Osm | None = None,
    overpass_url: str | None = None,
    no_map: bool = False,
    val: Location | None = None,
    val_share: float = VAL_SHARE,
    name: str | None = None,
    credit: str | Sequence[str] = (),
    res: float | None = None,
    scene: SceneInput | None = None,
    bands: str | Sequence[str] | None = None,
    date: Dates | None = None,
    catalog: str | None = None,
    max_area: float | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Dataset:
    """Cut `imagery` into chips for `task`, split them by ground, and write them to the folder `out`.

    `imagery` is a raster, a folder of sheets, MBTiles, an XYZ template, or a STAC catalogue and its
    `collection`; an area crops it. `synth` pairs it with the map from `osm`, or else from Overpass;
    with `no_map` it takes the imagery alone, and training simulates a scene of it.
    `superres` leaves the sensor to be simulated, unless a `scene` (whose `bands` can be named) or a `date`
    to fetch from `catalog` makes true pairs; there, a map only gives each chip a class.

    `val_share` of the ground is held out for validation, unless `val` names imagery for that; 1 holds
    out all of it, for scoring only.
    A build that was stopped goes on where it was when called again with the same settings.
    """
    path = check_dataset_output(out, overwrite, [imagery, val, osm, scene, aoi, like])
    credits = [text.strip() for text in ([credit] if isinstance(credit, str) else credit)]
    request = Request(
        task=task,
        name=(name or "").strip() or path.resolve().name,
        credits=list(filter(None, credits)),
        imagery=imagery,
        collection=collection,
        val=val,
        val_share=val_share,
        res=res,
        osm=osm,
        overpass_url=overpass_url,
        no_map=no_map,
        scene=scene,
        bands=bands,
        date=date,
        catalog=catalog,
        max_area=max_area,
        fetch=fetch,
    )
    area = resolve_area(bbox=bbox, bbox_crs=bbox_crs, aoi=aoi, place=place, like=like)
    return _imported(request, area, path, overwrite, progress) or build(
        request, area, path, overwrite, progress
    )


def _imported(
    request: Request, area: Area | None, out: Path, overwrite: bool, progress: Progress
) -> Dataset | None:
    """The dataset, if the imagery is in one of the papers' own layouts."""
    folder = local_path(request.imagery)
    scenes = local_path(request.scene) if isinstance(request.scene, str | PathLike) else None
    found = folder and open_import(folder, request.task, request.res, scenes)
    if not found:
        return None
    if area or any(option is not None for option in (request.val, request.osm, request.date)):
        raise InputError(f"{found.description} is taken whole. Leave out the area, --val, --osm and --date.")
    with new_dataset(out, overwrite, repr([__version__, found.res, *map(file_stamp, found.files)])) as draft:
        copy_chips(found.records, found.read, draft, progress)
        made = Dataset(
            out, request.name, request.task, found.res, found.records, request.credits or [found.credit]
        )
        return finish(made, draft, {"imagery": found.description})
