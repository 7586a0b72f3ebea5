"""An image, its classes and any other files, from one run."""

import numpy as np
import pytest
import rasterio
from affine import Affine

from geogen.errors import OutputError
from geogen.mosaic.engine import run_job
from geogen.mosaic.job import Band, Patch, Raster
from tests.support.toy_jobs import NORTH_UP, PatternJob, pattern, raster, utm_grid


class CountingJob(PatternJob):
    stop_after = None

    def read(self, window):
        if len(self.windows) == self.stop_after:
            raise KeyboardInterrupt
        return super().read(window)

    def count(self, conditions, window):
        return {"pixels": window.height * window.width}

    def closing_tags(self, totals):
        return {"PIXELS": f"{totals['pixels']:.0f}"}


def test_totals_reach_the_tags_across_an_interruption(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run_job(CountingJob(raster(600, 2100), count=1, stop_after=6), [tmp_path / "a.tif"])
    job = CountingJob(raster(600, 2100), count=1)
    mosaic = run_job(job, [tmp_path / "a.tif"])
    with rasterio.open(tmp_path / "a.tif") as file:
        assert file.tags()["PIXELS"] == mosaic.rasters[0].tags["PIXELS"] == str(600 * 2100)
    assert len(job.windows) < 10


def test_classes_are_resampled_from_the_nearest_pixel_and_can_be_redrawn():
    class Redrawn(PatternJob):
        def redraw(self, index, part, composed):
            return Patch(composed.pixels + 100 * index)

    grid = utm_grid(
        60, 60, NORTH_UP @ Affine.translation(70.3, 50.3) @ Affine.rotation(30) @ Affine.scale(0.7)
    )
    rasters = (Raster(grid, "uint8", (Band(categorical=classes),)) for classes in (False, True))
    mosaic = run_job(Redrawn(*rasters, lattice=utm_grid(200, 200)), None)
    columns, rows = np.int64(~NORTH_UP @ grid.affine @ tuple(np.indices((60, 60))[::-1] + 0.5))
    assert np.array_equal(
        mosaic.canvases[1].pixels[0], pattern(0, 0, 200, 200, salt=1)[0, rows, columns] + 100
    )


def test_files_and_arrays_mix_and_appear_together(tmp_path):
    def fail(path):
        raise OutputError("no room")

    job, outs = PatternJob(raster(20, 20), raster(20, 20)), [None, tmp_path / "b.tif"]
    with pytest.raises(OutputError, match="no room"):
        run_job(job, outs, companions={tmp_path / "c.txt": fail})
    assert not list(tmp_path.glob("[!.]*"))
    mosaic = run_job(job, outs, companions={tmp_path / "c.txt": lambda path: path.write_text("text")})
    assert mosaic.outputs == sorted(tmp_path.iterdir()) == [tmp_path / "b.tif", tmp_path / "c.txt"]
    assert all(np.array_equal(mosaic.array(i), pattern(0, 0, 20, 20, salt=i)) for i in range(2))


@pytest.mark.parametrize("names", [("a.tif", "A.tif"), ("a.jpg", "a.jpeg")])
def test_two_outputs_never_share_a_file(tmp_path, names):
    with pytest.raises(OutputError, match="Two outputs"):
        run_job(PatternJob(raster(20, 20), raster(20, 20)), [tmp_path / name for name in names])
