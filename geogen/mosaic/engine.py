"""Run any job to files, in the formats that their extensions pick, or to arrays in memory."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import rasterio
from odc.geo.geobox import GeoBox

from geogen import __version__
from geogen.core.files import check_output, check_raster, check_spread, new_file, publish_all, workspace
from geogen.core.formats import format_of, sidecars
from geogen.core.progress import Progress, silent
from geogen.errors import OutputError
from geogen.mosaic.job import Job, Patch, Raster, Window
from geogen.mosaic.result import Canvas, Mosaic
from geogen.mosaic.schedule import Schedule
from geogen.mosaic.store import PieceStore
from geogen.mosaic.workers import LocalWorkers, Workers, cores, raster_threads
from geogen.mosaic.write.cog import CogWriter
from geogen.mosaic.write.drafts import Draft
from geogen.mosaic.write.export import check_format, export
from geogen.mosaic.write.tiles import Level, write_tiles

log = logging.getLogger("geogen")


def run_job(
    job: Job,
    outs: Sequence[str | Path | None] | None,
    *,
    companions: Mapping[Path, Callable[[Path], object]] | None = None,
    overwrite: bool = False,
    as_array: bool = True,
    cluster: str | None = None,
    progress: Progress = silent,
) -> Mosaic:
    """Make the job's rasters: each at its path in `outs`, or in memory where that, or `outs`, is None.

    `companions` are other files of the same result, each with a function that writes it to a given path.
    `as_array=False` spares the copy that `Mosaic.array` needs of a file other than a GeoTIFF.
    A run that stops early leaves no output, and the same call continues it.
    """
    named = {index: out for index, out in enumerate(outs or ()) if out is not None}
    companions = companions or {}

    def checked() -> tuple[list[Path], list[Path]]:
        paths = [check_raster(out, overwrite=overwrite, inputs=job.inputs) for out in named.values()]
        paths += [check_output(out, overwrite=overwrite, inputs=job.inputs) for out in companions]
        _check_distinct(paths)
        outdated = check_spread(paths[0], paths, job.inputs) if 0 in named else []
        return paths, outdated if overwrite else []

    paths, _ = checked()
    files = dict(zip(named, paths, strict=False))
    for index, path in files.items():
        check_format(job.rasters[index], path)
    with ExitStack() as stack:
        folders = {path: stack.enter_context(workspace(path, _fingerprint(job))) for path in files.values()}
        stores = {index: PieceStore(folders[path]) for index, path in files.items()}
        writers = {index: CogWriter(job.rasters[index], store) for index, store in stores.items()}
        canvases = {index: Canvas(raster) for index, raster in enumerate(job.rasters) if index not in files}
        folders |= {path: stack.enter_context(workspace(path)) for path in paths[len(files) :]}
        workers, pool = stack.enter_context(_executors(job, cluster))
        sinks = [writers.get(index) or canvases[index] for index in range(len(job.rasters))]
        schedule = Schedule(job, workers, sinks, next(iter(stores.values()), None))
        if done := schedule.total - schedule.left:
            log.info(f"Continuing an earlier run: {done:,} of {schedule.total:,} windows are done.")
        schedule.run(pool, progress)

        tags = job.closing_tags(schedule.totals())
        rasters = [replace(raster, tags={**raster.tags, **tags}) for raster in job.rasters]
        drafts: dict[Path, Path] = {}
        for index, path in files.items():
            writers[index].describe(rasters[index])
            draft = Draft(rasters[index], writers[index].finish(pool, progress))
            if as_array and format_of(path) != "GeoTIFF":
                canvases[index] = _loaded(draft, path.resolve().parent)
            drafts[path] = export(draft, path, progress)
        for path, write in zip(paths[len(files) :], companions.values(), strict=True):
            drafts[path] = folders[path] / path.name
            write(drafts[path])
        if drafts:
            publish_all(drafts, checked()[1])
    geotiffs = {index: path for index, path in files.items() if format_of(path) == "GeoTIFF"}
    return Mosaic(rasters, paths, canvases, geotiffs)


def run_tiles(
    raster: Raster,
    levels: Sequence[Level],
    draw: Callable[[GeoBox], Patch | None],
    out: Path,
    *,
    overwrite: bool = False,
    as_array: bool = True,
    progress: Progress = silent,
) -> Mosaic:
    """Web tiles that are drawn anew on each level. `raster` is the finest level."""
    with new_file(out, overwrite=overwrite) as draft:
        canvas = Canvas(raster, out.resolve().parent) if as_array else None

        def drawn(sheet: GeoBox) -> Patch | None:
            patch = draw(sheet)
            if canvas and patch and sheet.affine.a == raster.grid.affine.a:
                column, row = map(round, raster.grid.wld2pix(*sheet.pix2wld(0, 0)))
                canvas.paste(Window(row, column, *sheet.shape.yx), patch)
            return patch

        write_tiles(draft, levels, drawn, raster.tags, progress)
    return Mosaic([raster], [out], {0: canvas} if canvas else {})


def _check_distinct(paths: Sequence[Path]) -> None:
    places = [str(each.resolve()).lower() for path in paths for each in (path, *sidecars(path))]
    for path in paths:
        if any(places.count(str(each.resolve()).lower()) > 1 for each in (path, *sidecars(path))):
            raise OutputError(f"Two outputs would be written to {path}. Give each a name of its own.")


def _loaded(draft: Draft, folder: Path) -> Canvas:
    canvas = Canvas(draft.raster, folder)
    with rasterio.open(draft.path) as file:
        file.read(out=canvas.pixels)
        if canvas.valid is not None:
            for _, block in file.block_windows(1):
                canvas.valid[block.toslices()] = file.read_masks(1, window=block)
    return canvas


@contextmanager
def _executors(job: Job, cluster: str | None) -> Iterator[tuple[Workers, Executor]]:
    """What runs the windows, and the threads that compose and compress."""
    if cluster:
        from geogen.mosaic.cluster import connect

        with raster_threads(cores()) as pool, connect(cluster, job) as workers:
            yield workers, pool
    else:
        count = job.workers(cores())
        with raster_threads(count) as pool:
            yield LocalWorkers(job, pool, count), pool


def _fingerprint(job: Job) -> str:
    grids = [
        grid and (grid.shape, grid.affine[:6], str(grid.crs)) for grid in (job.lattice, job.rasters[0].grid)
    ]
    rasters = [{**vars(raster), "grid": None} for raster in job.rasters]
    return repr((__version__, job.fingerprint, job.origin, grids, rasters))
