"""Run any job to Cloud-Optimized GeoTIFFs, or to arrays in memory."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from geogen import __version__
from geogen.core.files import check_geotiff, publish, workspace
from geogen.core.progress import Progress, silent
from geogen.mosaic.job import Job
from geogen.mosaic.result import Canvas, Mosaic
from geogen.mosaic.schedule import Schedule
from geogen.mosaic.store import PieceStore
from geogen.mosaic.workers import LocalWorkers, Workers, cores, raster_threads
from geogen.mosaic.write.cog import CogWriter

log = logging.getLogger("geogen")


def run_job(
    job: Job,
    outs: Sequence[str | Path] | None,
    *,
    overwrite: bool = False,
    cluster: str | None = None,
    progress: Progress = silent,
) -> Mosaic:
    """Make the job's rasters: at `outs`, one path each, or in memory if that is None.

    A run that stops early leaves no output, and the same call continues it.
    """
    if outs is None:
        canvases = tuple(Canvas(raster) for raster in job.rasters)
        with _executors(job, cluster) as (workers, pool):
            Schedule(job, workers, canvases, None).run(pool, progress)
        return Mosaic(job.rasters, canvases=canvases)

    def checked() -> list[Path]:
        return [check_geotiff(out, overwrite=overwrite, inputs=job.inputs) for out in outs]

    paths = checked()
    with ExitStack() as stack:
        stores = [PieceStore(stack.enter_context(workspace(path, _fingerprint(job)))) for path in paths]
        writers = [CogWriter(raster, store) for raster, store in zip(job.rasters, stores, strict=True)]
        workers, pool = stack.enter_context(_executors(job, cluster))
        schedule = Schedule(job, workers, writers, stores[0])
        if done := schedule.total - schedule.left:
            log.info(f"Continuing an earlier run: {done:,} of {schedule.total:,} windows are done.")
        schedule.run(pool, progress)
        drafts = [writer.finish(pool, progress) for writer in writers]
        # The first output comes last, so that whoever sees it finds the others too.
        for draft, path in reversed(list(zip(drafts, checked(), strict=True))):
            publish(draft, path)
    return Mosaic(job.rasters, paths)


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
