"""Where windows run: in this process's threads, or wherever `cluster.py` sends them."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple, Protocol

import rasterio
from rasterio.errors import NotGeoreferencedWarning

from geogen.mosaic.job import Job, Patch, Window
from geogen.networks.interface import Tiling

_GDAL_CACHE_BYTES = 128 << 20
"""GDAL's own default grows with the machine's memory, and so a run's would grow with its input."""


def cores() -> int:
    """Those that this process may use."""
    return os.process_cpu_count() or 1


@contextmanager
def raster_threads(count: int) -> Iterator[Executor]:
    # rasterio hides this warning about its own temporary rasters, in a way that fails between threads.
    quiet = warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning)
    with quiet, rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES):
        pool = ThreadPoolExecutor(count)
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


class Made(NamedTuple):
    patches: Sequence[Patch]
    """One for each raster, or none at all if the job skips the window."""
    counts: Mapping[str, float]


def run_window(job: Job, window: Window) -> Made:
    conditions = job.read(window)
    if conditions is None:
        return Made((), {})
    return Made(job.run(conditions, window), job.count(conditions, window))


class Workers(Protocol):
    def tiling(self) -> Tiling: ...

    def capacity(self) -> int:
        """How many tasks may be under way, which bounds the results held in memory."""

    def running(self, windows: int) -> AbstractContextManager[object]:
        """Surrounds a run of this many windows."""

    def submit(self, window: Window) -> Future[Made]: ...


class LocalWorkers:
    def __init__(self, job: Job, pool: Executor, count: int) -> None:
        self._job, self._pool, self._count = job, pool, count

    def tiling(self) -> Tiling:
        return self._job.tiling

    def capacity(self) -> int:
        # One in waiting, so that a thread never idles while its next task is chosen.
        return 1 if self._count == 1 else self._count + 1

    def running(self, windows: int) -> AbstractContextManager[object]:
        return self._job.running(max(1, cores() // max(1, min(self._count, windows))), windows)

    def submit(self, window: Window) -> Future[Made]:
        if self._count > 1:
            return self._pool.submit(run_window, self._job, window)
        # In the caller's thread, Ctrl-C stops a slow window at once.
        done: Future[Made] = Future()
        done.set_result(run_window(self._job, window))
        return done
