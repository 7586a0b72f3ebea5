import socket

import numpy as np
import psutil
import pytest
from distributed import LocalCluster

from geogen.errors import InputError, SourceError
from geogen.mosaic import cluster
from geogen.mosaic.engine import run_job
from tests.support.toy_jobs import FailingJob, PatternJob, pattern, raster, read

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}


@pytest.fixture(scope="module")
def two_workers():
    with LocalCluster(n_workers=2, **LOOPBACK) as running:
        yield running.scheduler_address


def test_two_workers_give_the_local_pixels_though_one_is_killed(tmp_path, two_workers):
    log = tmp_path / "log"
    log.mkdir()
    killed = []

    def kill_one(stage, done, total):
        workers = {int(path.name.split(".")[0]) for path in log.iterdir()}
        if stage == "Generating" and total / 3 <= done < total and len(workers) == 2 and not killed:
            killed.append(workers.pop())
            psutil.Process(killed[0]).kill()

    job = PatternJob(raster(1500, 3000, 3), origin=(7, 7), pause=0.05, log=log)
    run_job(job, [tmp_path / "out.tif"], cluster=two_workers, progress=kill_one)
    np.testing.assert_array_equal(read(tmp_path / "out.tif"), pattern(7, 7, 1500, 3000, 3))
    assert killed and not job.windows


@pytest.mark.parametrize(
    ("raised", "kind", "message"),
    [
        (InputError("The scene is cut short."), InputError, "^The scene is cut short.$"),
        (FileNotFoundError("scene.tif"), SourceError, "scene.tif.*same paths"),
        (TimeoutError("the disk"), SourceError, "the disk"),
    ],
)
def test_a_workers_error_arrives_as_a_plain_one(tmp_path, two_workers, raised, kind, message):
    with pytest.raises(kind, match=message):
        run_job(FailingJob(raster(9, 9), error=raised), [tmp_path / "out.tif"], cluster=two_workers)
    assert list(tmp_path.iterdir()) == []


def test_an_unreachable_scheduler_is_a_plain_error(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{deaf.getsockname()[1]}", "nonsense://127.0.0.1"):
            with pytest.raises(SourceError, match="No Dask scheduler"):
                run_job(PatternJob(raster(9, 9)), [tmp_path / "out.tif"], cluster=address)
    assert list(tmp_path.iterdir()) == []


def test_a_cluster_without_workers_does_not_hang(monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 0.3)
    monkeypatch.setattr(cluster, "_POLL_SECONDS", 0.1)
    with LocalCluster(n_workers=0, **LOOPBACK) as empty, pytest.raises(SourceError, match="no worker"):
        run_job(PatternJob(raster(9, 9)), None, cluster=empty.scheduler_address)
