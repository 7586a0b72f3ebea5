import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
import rasterio
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from odc.geo.geobox import GeoBox
from pyproj import Transformer

from geogen.mosaic import warp
from geogen.mosaic.engine import run_job
from geogen.mosaic.job import RGB, Band, Patch, PerProcess, Raster
from geogen.mosaic.plan import Plan
from geogen.networks.interface import Tiling
from tests.support.toy_jobs import NORTH_UP, PatternJob, pattern, raster, read, utm_grid


def pixels_of(job):
    return run_job(job, None).canvases[0].pixels


@given(
    shape=st.tuples(st.integers(1, 300), st.integers(1, 1200)),
    origin=st.tuples(st.integers(-999, 999), st.integers(-999, 999)) | st.just((0, 0)),
    window=st.sampled_from([96, 256, 512]),
    align=st.sampled_from([1, 16, None]),
    overlap=st.sampled_from([0, 16]),
    scale=st.sampled_from([1, 2]),
    count=st.sampled_from([1, 3]),
)
def test_tiling_and_workers_change_no_pixel(tmp_path, shape, origin, window, align, overlap, scale, count):
    tiling = Tiling(window, 0, align or window, overlap)
    height, width = shape[0] * scale, shape[1] * scale
    job = PatternJob(raster(height, width), tiling=tiling, origin=origin, scale=scale, count=count)
    run_job(job, [tmp_path / "out.tif"], overwrite=True)
    expected = pattern(origin[0] * scale, origin[1] * scale, height, width)
    np.testing.assert_array_equal(read(tmp_path / "out.tif"), expected)
    assert len(job.windows) == len(set(job.windows))
    for row, column, *sides in (each.padded(-overlap) for each in job.windows):
        assert not any(value % tiling.align for value in (row + origin[0], column + origin[1], *sides))


def test_edge_windows_shrink_to_the_area():
    job = PatternJob(raster(20, 600), tiling=Tiling(512, 0, 16), origin=(-8, 8))
    pixels_of(job)
    assert sorted(job.windows) == [(-8, -8, 16, 512), (-8, 504, 16, 96), (8, -8, 16, 512), (8, 504, 16, 96)]


class Flat(PatternJob):
    """Neighbouring windows disagree as much as they can."""

    def run(self, place, window):
        shade = 200 * ((place.row // 64 + place.column // 64) % 2)
        return [Patch(np.full((1, place.height, place.width), shade, "uint8"))]


def test_overlapping_windows_fade_into_each_other_wherever_the_area_begins():
    tiling = Tiling(64, 0, 64, overlap=16)
    wide = pixels_of(Flat(raster(200, 1100), tiling=tiling, endless=True)).astype(int)
    assert (wide.min(), wide.max()) == (0, 200)
    assert max(abs(np.diff(wide, axis=axis)).max() for axis in (1, 2)) <= 7
    part = pixels_of(Flat(raster(60, 60), tiling=tiling, endless=True, origin=(66, 130)))
    np.testing.assert_array_equal(part, wide[:, 66:126, 130:190])


def test_no_window_is_spent_beyond_the_edge_of_a_scene():
    job = PatternJob(raster(64, 64), tiling=Tiling(64, 0, 64, overlap=16))
    pixels_of(job)
    assert job.windows == [(-16, -16, 96, 96)]


class Halved(PatternJob):
    def read(self, window):
        return None if window.column >= 512 else window

    def inside(self, part):
        return np.broadcast_to(np.arange(part.height)[:, None] < 100, part.shape.yx)


@pytest.mark.parametrize("options", [{"masked": True}, {"nodata": 255}])
def test_skipped_windows_and_the_outside_are_blank(tmp_path, options):
    run_job(Halved(raster(200, 1300, **options)), [tmp_path / "out.tif"])
    with rasterio.open(tmp_path / "out.tif") as file:
        pixels = file.read(masked=True)
    assert pixels.count() == 100 * 512
    np.testing.assert_array_equal(pixels[:, :100, :512].filled(), pattern(0, 0, 100, 512))


class Waves(PatternJob):
    """Smooth ground, which is missing east of column 1000."""

    def run(self, place, window):
        rows, columns = np.mgrid[: place.height, : place.width] + 0.5
        rows, columns = rows + place.row, columns + place.column
        return [Patch(waves(rows, columns).round().astype("uint8")[None], columns < 1000)]


def waves(rows, columns):
    return 128 + 50 * np.sin(rows / 40) + 50 * np.sin(columns / 30)


def on_another_datum(crs):
    x, y = Transformer.from_crs("EPSG:32633", crs, always_xy=True).transform(500_000, 5_000_000)
    return GeoBox((100, 1100), Affine(1, 0, x, 0, -1, y), crs)


TARGETS = {
    "swiss": on_another_datum("EPSG:2056"),
    "gauss-krüger": on_another_datum("EPSG:31469"),
    "degrees": GeoBox((300, 1100), Affine(1.3e-5, 0, 15.001, 0, -9e-6, 45.152), "EPSG:4326"),
    "coarse": utm_grid(100, 300, NORTH_UP @ Affine.scale(4.3)),
    "fine": utm_grid(100, 1100, NORTH_UP @ Affine.translation(700, 0) @ Affine.scale(0.3)),
    "turned": utm_grid(200, 1100, NORTH_UP @ Affine.rotation(20) @ Affine.scale(1, -1)),
}


@pytest.mark.parametrize("grid", TARGETS.values(), ids=TARGETS)
def test_resampling_keeps_the_ground_in_place_without_seams(monkeypatch, grid):
    def resampled(window):
        described = Raster(grid, "uint8", (Band(),), masked=True)
        job = Waves(described, tiling=Tiling(window, 0, 8), lattice=utm_grid(1, 1))
        return run_job(job, None).canvases[0]

    result = resampled(512)
    x, y = grid.pix2wld(*np.meshgrid(np.arange(grid.width) + 0.5, np.arange(grid.height) + 0.5))
    east, north = Transformer.from_crs(str(grid.crs), "EPSG:32633", always_xy=True).transform(x, y)
    rows, columns = 5_000_000 - north, east - 500_000
    error = abs(result.pixels[0] - waves(rows, columns))
    assert result.valid[columns < 999].all() and not result.valid[columns > 1001].any()
    assert error[columns < 990].max() < 1.5
    assert error[result.valid].max() < 5  # no dark fringe

    monkeypatch.setattr(warp, "_WARP_SIDE", 200)
    assert abs(resampled(128).pixels.astype(int) - result.pixels).max() <= 1


def test_two_rasters_come_from_one_pass(tmp_path):
    job = PatternJob(raster(70, 600, 2, "uint16"), raster(70, 600, 1, "float32"), origin=(5, 5))
    mosaic = run_job(job, [tmp_path / "a.tif", tmp_path / "b.tif"])
    np.testing.assert_array_equal(mosaic.array(0), pattern(5, 5, 70, 600, 2))
    np.testing.assert_array_equal(mosaic.array(1), pattern(5, 5, 70, 600, salt=1))
    assert len(job.windows) == 2


@pytest.mark.parametrize(
    "affine", [NORTH_UP, NORTH_UP @ Affine.rotation(30), Affine(2, 0, 9, 0, 2, 9)], ids=repr
)
@pytest.mark.parametrize("in_memory", [False, True])
def test_the_array_has_its_place_pixels_and_mask(tmp_path, affine, in_memory):
    bands = tuple(replace(band, scale=0.5, offset=1) for band in RGB)
    described = Raster(utm_grid(120, 600, affine), "uint8", bands, masked=True, tags={"SEED": "3"})
    array = run_job(Halved(described), None if in_memory else [tmp_path / "out.tif"]).array()
    assert (array.dims, array.rio.crs, array.attrs["SEED"]) == (("band", "y", "x"), "EPSG:32633", "3")
    assert array.rio.transform().almost_equals(affine)
    assert (array.attrs["scale_factor"], array.attrs["add_offset"]) == (0.5, 1)
    expected = pattern(0, 0, 100, 512, 3)
    np.testing.assert_array_equal(array.sel(band="green")[90:3:-7, 5], expected[1, 90:3:-7, 5])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(array))[::2, :100, :512], expected[::2])
    assert array.valid.sum() == 100 * 512

    array.rio.to_raster(tmp_path / "copy.tif")
    np.testing.assert_array_equal(read(tmp_path / "copy.tif"), array)


def test_progress_reaches_the_end_of_each_stage(tmp_path):
    seen = {}
    job = PatternJob(raster(600, 600))
    run_job(job, [tmp_path / "out.tif"], progress=lambda stage, *counts: seen.update({stage: counts}))
    assert seen["Generating"] == (4, 4)
    assert seen["Writing"][0] == seen["Writing"][1] > 0


def test_a_plan_reads_as_text_and_as_json(tmp_path):
    plan = Plan([raster(2000, 3000, 4, "uint16")], [tmp_path / "out.tif"], 600)
    assert all(part in str(plan) for part in ("3,000 × 2,000", "EPSG:32633", "48.0 MB", "10 minutes"))
    assert json.loads(json.dumps(plan.summary()))["bytes"] == 48_000_000


def test_a_per_process_value_is_made_once_and_not_pickled():
    value = PerProcess(list, "ab")
    value().append("c")
    assert value() == ["a", "b", "c"]
    assert pickle.loads(pickle.dumps(value))() == ["a", "b"]
