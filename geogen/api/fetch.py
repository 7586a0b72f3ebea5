"""`geogen fetch`: the clearest Sentinel-2 Level-2A scene of an area, from a STAC catalogue."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Required, Unpack, overload

from geogen.aoi.area import LIMIT_KM2, required, resolve_area
from geogen.aoi.boxes import Box
from geogen.aoi.given import Raster, Vectors
from geogen.api.options import RasterOptions
from geogen.core import lazy
from geogen.core.files import check_raster
from geogen.core.progress import Progress, silent
from geogen.errors import InputError
from geogen.imagery.sentinel2.bands import CLASSES, SPECTRAL, VISIBLE, band_id, split_names
from geogen.imagery.stac.choice import choose
from geogen.imagery.stac.dates import Dates, parse_dates
from geogen.imagery.stac.search import open_catalog
from geogen.jobs.fetch import SceneJob
from geogen.mosaic.engine import run_job
from geogen.mosaic.plan import Plan
from geogen.mosaic.result import Mosaic

DEFAULT_BANDS = (*VISIBLE, "B08")
LEVEL_2A_BANDS = tuple(band for band in SPECTRAL if band != "B10")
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
    inputs = [source for source in (aoi, like) if isinstance(source, str | Path)]
    outs = None if out is None else [check_raster(out, overwrite=overwrite or dry_run, inputs=inputs)]
    area = required(resolve_area(bbox=bbox, bbox_crs=bbox_crs, aoi=aoi, place=place, like=like))
    area.check_size(LIMIT_KM2 if max_area is None else max_area)
    source = open_catalog(catalog or "earth-search")
    choice = choose(source, area, dates, [name for name in names if name != CLASSES], progress)
    job = SceneJob(choice, area, names, source.label)
    if dry_run:
        grid = job.rasters[0].grid
        return Plan(job.rasters, outs or (), grid.width * grid.height * len(names) / _VALUES_A_SECOND)
    mosaic = run_job(job, outs, overwrite=overwrite, as_array=as_array, progress=progress)
    return mosaic.array() if as_array else mosaic


def _bands(given: str | Sequence[str] | None) -> list[str]:
    names: Sequence[str] = DEFAULT_BANDS if given is None else split_names(given, "--bands")
    if [name.lower() for name in names] == ["all"]:
        names = LEVEL_2A_BANDS
    for name in names:
        if band_id(name) not in (*LEVEL_2A_BANDS, CLASSES):
            raise InputError(
                f"Level-2A has no band '{name}'. Give --bands all, or some of {', '.join(LEVEL_2A_BANDS)}."
            )
    return list(dict.fromkeys([*filter(None, map(band_id, names)), CLASSES]))
