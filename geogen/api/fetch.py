"""`geogen fetch`: the clearest Sentinel-2 Level-2A scene of an area, from a STAC catalogue."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Required, Unpack, overload
from uuid import uuid4

from geogen.aoi.area import LIMIT_KM2, Area, required, resolve_area
from geogen.aoi.boxes import Box
from geogen.aoi.given import Raster, Vectors
from geogen.aoi.projections import centre, local_crs
from geogen.api.options import RasterOptions
from geogen.core import lazy
from geogen.core.cache import DAY, cache_entry, cache_folder, drop_expired
from geogen.core.files import check_raster
from geogen.core.progress import Progress, silent
from geogen.errors import InputError
from geogen.imagery.opening import open_scene
from geogen.imagery.scene import Repeat, Scene
from geogen.imagery.sentinel2.bands import CLASSES, LEVEL_2A, SPECTRAL, VISIBLE, band_id, split_names
from geogen.imagery.stac.choice import choose
from geogen.imagery.stac.dates import DateRange, Dates, parse_dates
from geogen.imagery.stac.search import open_catalog
from geogen.jobs.fetch import SceneJob
from geogen.mosaic.engine import run_job
from geogen.mosaic.plan import Plan
from geogen.mosaic.result import Mosaic

DEFAULT_BANDS = (*VISIBLE, "B08")
_VALUES_A_SECOND = 20e6


class Options(RasterOptions, total=False):
    date: Required[Dates]
    catalog: str | None
    bands: str | Sequence[str] | None


@overload
def fetch(*, dry_run: Literal[True], as_array: bool = ..., **options: Unpack[Options]) -> Plan: ...
@overload
def fetch(
    *, dry_run: Literal[False] = ..., as_array: Literal[True] = ..., **options: Unpack[Options]
) -> lazy.DataArray: ...
@overload
def fetch(
    *, dry_run: Literal[False] = ..., as_array: Literal[False], **options: Unpack[Options]
) -> Mosaic: ...
@overload
def fetch(
    *, dry_run: bool = ..., as_array: bool = ..., **options: Unpack[Options]
) -> lazy.DataArray | Mosaic | Plan: ...
def fetch(
    *,
    date: Dates,
    bbox: Box | None = None,
    bbox_crs: Any = None,
    aoi: Vectors | None = None,
    place: str | None = None,
    like: Raster | None = None,
    catalog: str | None = None,
    bands: str | Sequence[str] | None = None,
    out: str | Path | None = None,
    max_area: float | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    as_array: bool = True,
    progress: Progress = silent,
) -> lazy.DataArray | Mosaic | Plan:
    """Download the acquisition with the least cloud over the area, on its own UTM grid.

    The bands are red, green, blue and near infrared unless named, or "all"; the scene classes follow them.
    Values are digital numbers, and each band's scale and offset turn them into reflectance.
    """
    dates, names = parse_dates(date), _bands(bands)
    inputs = [aoi, like]
    outs = None if out is None else [check_raster(out, overwrite=overwrite or dry_run, inputs=inputs)]
    area = required(resolve_area(bbox=bbox, bbox_crs=bbox_crs, aoi=aoi, place=place, like=like))
    job = _job(area, dates, names, catalog, max_area, progress)
    if dry_run:
        grid = job.rasters[0].grid
        return Plan(job.rasters, outs or (), grid.width * grid.height * len(names) / _VALUES_A_SECOND)
    job.inputs = inputs
    mosaic = run_job(job, outs, overwrite=overwrite, as_array=as_array, progress=progress)
    return mosaic.array() if as_array else mosaic


@contextmanager
def fetched_scene(
    area: Area,
    *,
    date: Dates,
    catalog: str | None = None,
    bands: str | Sequence[str] | None = None,
    margin: float = 0,
    max_area: float | None = None,
    key: object = None,
    progress: Progress = silent,
) -> Iterator[Scene]:
    """The scene that `fetch` would choose, in the cache until the block ends well.

    With a `margin` in metres, it holds the area's whole box and that much around. A run that gives the same
    `key` as one that was interrupted, such as its output's path, finds that one's download.
    """
    dates, names = parse_dates(date), _bands(bands)
    drop_expired(cache_folder("scenes"), DAY)
    request = (area.geometry.wkt, str(area.geometry.crs), area.masks, date, catalog, names, margin)
    path = cache_entry("scenes", *request, key or uuid4(), suffix=".tif")
    if not path.exists():
        job = _job(area, dates, names, catalog, max_area, progress, margin)
        run_job(job, [path], as_array=False, progress=progress)
    scene = open_scene(path)
    finest = min((SPECTRAL[name].metres for name in names if name in SPECTRAL), default=1)
    factors = [SPECTRAL[name].metres // finest if name in SPECTRAL else 1 for name in names]
    # The file starts on whole pixels of every band, also where a tile from another zone hides the repeats.
    own = (
        replace(b, repeat=Repeat(k, 0, 0) if k > 1 else None)
        for b, k in zip(scene.bands, factors, strict=True)
    )
    with closing(scene):
        yield replace(scene, name=scene.tags["SOURCES"], bands=tuple(own))
    path.unlink(missing_ok=True)


def _job(
    area: Area,
    dates: DateRange,
    names: Sequence[str],
    catalog: str | None,
    max_area: float | None,
    progress: Progress,
    margin: float = 0,
) -> SceneJob:
    area.check_size(LIMIT_KM2 if max_area is None else max_area)
    source, wide = open_catalog(catalog or "earth-search"), area
    if margin:
        box = area.in_crs(local_crs(*centre(area.geometry))).boundingbox
        wide = Area(box.buffered(margin).polygon, area.label)
    choice = choose(source, area, dates, [name for name in names if name != CLASSES], progress)
    return SceneJob(choice, wide, names, source.label)


def _bands(given: str | Sequence[str] | None) -> list[str]:
    names: Sequence[str] = DEFAULT_BANDS if given is None else split_names(given, "--bands")
    if [name.lower() for name in names] == ["all"]:
        names = LEVEL_2A
    for name in names:
        if band_id(name) not in (*LEVEL_2A, CLASSES):
            raise InputError(
                f"Level-2A has no band '{name}'. Give --bands all, or some of {', '.join(LEVEL_2A)}."
            )
    return list(dict.fromkeys([*filter(None, map(band_id, names)), CLASSES]))
