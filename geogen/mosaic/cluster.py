"""The same windows on a dask.distributed cluster. Workers read and compute; this process writes."""

import logging
import pickle
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import lru_cache
from operator import attrgetter
from typing import Any

from geogen.errors import GeogenError, SourceError, needs_extra
from geogen.mosaic.job import Job, Window
from geogen.mosaic.workers import Made, run_window
from geogen.networks.interface import Tiling

with needs_extra("cluster"):
    from distributed import Client, KilledWorker

CONNECT_SECONDS = 10
WORKER_SECONDS = 120
"""How long a cluster may go without any worker."""
_MAX_IN_FLIGHT = 128
_POLL_SECONDS = 2

log = logging.getLogger("geogen")
_unpickling = threading.Lock()
_unpickled = lru_cache(maxsize=1)(pickle.loads)


def _on_worker(pickled_job: bytes, call: Callable[..., Any], *arguments: object) -> Any:
    with _unpickling:  # one job a process, so that its model loads once
        job = _unpickled(pickled_job)
    return call(job, *arguments)


@contextmanager
def connect(address: str, job: Job) -> Iterator[ClusterWorkers]:
    try:
        client = Client(address.strip(), timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SourceError(
            f"No Dask scheduler answers at '{address}'. Give the address that `dask scheduler` printed, "
            "such as tcp://10.0.0.5:8786, or leave out --cluster to run here."
        ) from error
    with ThreadPoolExecutor(_MAX_IN_FLIGHT) as waiters, client:
        yield ClusterWorkers(client, job, waiters)


class ClusterWorkers:
    def __init__(self, client: Client, job: Job, waiters: ThreadPoolExecutor) -> None:
        self._client, self._waiters = client, waiters
        # A task and not scattered data, so that the scheduler can make it again when its worker dies.
        self._job = client.submit(bytes, pickle.dumps(job), pure=False)
        self._threads, self._counted = 0, -float("inf")
        if not self._count_threads():
            log.info("Waiting for a Dask worker to join.")

    def tiling(self) -> Tiling:
        return self._call(attrgetter("tiling"))

    def capacity(self) -> int:
        return min(2 * self._count_threads() + 1, _MAX_IN_FLIGHT)

    def running(self, windows: int) -> AbstractContextManager[object]:
        return nullcontext()

    def submit(self, window: Window) -> Future[Made]:
        return self._waiters.submit(self._call, run_window, window)

    def _count_threads(self) -> int:
        if time.monotonic() - self._counted > _POLL_SECONDS:
            with self._plain_errors():
                self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return self._threads

    def _call(self, call: Callable[..., Any], *arguments: object) -> Any:
        with self._plain_errors():
            task = self._client.submit(_on_worker, self._job, call, *arguments, pure=False)
            last_worker_seen = time.monotonic()
            while time.monotonic() - last_worker_seen < WORKER_SECONDS:
                with suppress(TimeoutError):
                    task.exception(timeout=_POLL_SECONDS)
                if task.status not in ("pending", "lost"):
                    return task.result()
                if self._count_threads():
                    last_worker_seen = time.monotonic()
        raise SourceError(
            f"The cluster has had no worker for {WORKER_SECONDS} s. "
            "Start one with `dask worker ADDRESS`, and run the same command to continue."
        )

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except GeogenError:
            raise
        except KilledWorker as error:
            raise SourceError(
                "Several workers died on one window, probably for lack of memory. "
                "Give them more, or fewer threads, and run the same command to continue."
            ) from error
        except Exception as error:  # whatever a remote process raised
            if isinstance(error, CancelledError | ConnectionError) or self._client.status != "running":
                raise SourceError(
                    "The Dask scheduler went away. Start it again, and run the same command to continue."
                ) from error
            raise SourceError(
                f"A Dask worker failed ({type(error).__name__}: {error}). Check that every worker has this "
                "version of geogen, and sees the inputs, the model and the cache under the same paths."
            ) from error
