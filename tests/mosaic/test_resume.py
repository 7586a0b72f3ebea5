import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio

from geogen.errors import InputError, OutputError
from geogen.mosaic.engine import run_job
from geogen.networks.interface import Tiling
from tests.support.toy_jobs import PatternJob, pattern, raster, read

SHAPE = 2100, 4096
KILLED_RUN = """
import sys
from geogen.mosaic.engine import run_job
from tests.support.toy_jobs import PatternJob, raster

def report(stage, done, total):
    if done >= 0.6 * total:
        print(flush=True)
        input()

run_job(PatternJob(raster(2100, 4096), origin=(int(sys.argv[2]),) * 2), [sys.argv[1]], progress=report)
"""


def interrupt(job, out, stage="Generating"):
    def stop(name, done, total):
        if name == stage and done >= 0.6 * total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_job(job, [out], progress=stop)
    assert not out.exists()


@pytest.mark.parametrize("origin", [0, 100])
def test_a_killed_run_continues(tmp_path, origin):
    out = tmp_path / "out.tif"
    command = [sys.executable, "-c", KILLED_RUN, out, str(origin)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    job = PatternJob(raster(*SHAPE), origin=(origin, origin))
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes) as process:
        try:
            assert process.stdout.readline()
            with pytest.raises(OutputError, match="Another run"):
                run_job(job, [out])
        finally:
            process.kill()
    assert not out.exists()

    run_job(job, [out])
    np.testing.assert_array_equal(read(out), pattern(origin, origin, *SHAPE))
    assert 0 < len(job.windows) <= 0.6 * 40
    assert list(tmp_path.iterdir()) == [out]


def test_a_run_stopped_while_writing_computes_nothing_again(tmp_path):
    interrupt(PatternJob(raster(*SHAPE)), tmp_path / "out.tif", "Writing")
    job = PatternJob(raster(*SHAPE))
    run_job(job, [tmp_path / "out.tif"])
    np.testing.assert_array_equal(read(tmp_path / "out.tif"), pattern(0, 0, *SHAPE))
    assert job.windows == []


@pytest.mark.parametrize(
    "changed",
    [
        PatternJob(raster(*SHAPE), salt=1),
        PatternJob(raster(*SHAPE), origin=(512, 0)),
        PatternJob(raster(*SHAPE, tags={"SEED": "1"})),
    ],
)
def test_changed_inputs_or_settings_reuse_nothing(tmp_path, changed):
    interrupt(PatternJob(raster(*SHAPE)), tmp_path / "out.tif")
    run_job(changed, [tmp_path / "out.tif"])
    assert len(changed.windows) == 40
    assert list(tmp_path.iterdir()) == [tmp_path / "out.tif"]


def test_pieces_cut_short_are_made_again(tmp_path):
    options = {"origin": (100, 100), "tiling": Tiling(512, 0, 4)}
    interrupt(PatternJob(raster(*SHAPE), **options), tmp_path / "out.tif")
    for piece in sorted(tmp_path.glob(".*/*/*"))[::3]:
        piece.write_bytes(piece.read_bytes()[: piece.stat().st_size // 2])
    run_job(PatternJob(raster(*SHAPE), **options), [tmp_path / "out.tif"])
    np.testing.assert_array_equal(read(tmp_path / "out.tif"), pattern(100, 100, *SHAPE))


@pytest.mark.parametrize("origin", [0, 100])
def test_a_full_disk_is_a_plain_error_and_the_run_continues(tmp_path, origin):
    resource = pytest.importorskip("resource")
    out, limits = tmp_path / "out.tif", resource.getrlimit(resource.RLIMIT_FSIZE)
    run_job(PatternJob(raster(*SHAPE), origin=(origin, 0)), [tmp_path / "whole.tif"])
    resource.setrlimit(
        resource.RLIMIT_FSIZE, (230_000 if origin else out.with_stem("whole").stat().st_size // 2, limits[1])
    )
    try:
        with pytest.raises(OutputError, match="Make room"):
            run_job(PatternJob(raster(*SHAPE), origin=(origin, 0)), [out])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not out.exists()

    job = PatternJob(raster(*SHAPE), origin=(origin, 0))
    run_job(job, [out])
    # Not the files' bytes: ISA-L now and then compresses the same tile differently.
    for level in ({}, *({"overview_level": level} for level in range(4))):
        np.testing.assert_array_equal(read(out, **level), read(tmp_path / "whole.tif", **level))
    with rasterio.open(out) as resumed, rasterio.open(tmp_path / "whole.tif") as whole:
        assert (resumed.profile, resumed.tags()) == (whole.profile, whole.tags())
        np.testing.assert_array_equal(resumed.read_masks(), whole.read_masks())
    assert origin or not job.windows


def test_a_bad_input_found_midway_leaves_nothing(tmp_path):
    class Truncated(PatternJob):
        def read(self, window):
            if window.row > 2000:
                raise InputError("The file is cut short.")
            return window

    with pytest.raises(InputError, match="cut short"):
        run_job(Truncated(raster(*SHAPE)), [tmp_path / "out.tif"])
    assert list(tmp_path.iterdir()) == []
