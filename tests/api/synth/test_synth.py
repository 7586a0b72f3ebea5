import json
import shutil
import subprocess
import sys

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from distributed import LocalCluster
from odc.geo.geobox import GeoBox
from rasterio.enums import Resampling

import geogen
from geogen.api.synth import SynthJob
from geogen.errors import GeogenError
from geogen.jobs.model import ModelJob
from geogen.networks.folders import find_model
from geogen.networks.interface import Tiling
from tests.support.scripted_server import scripted_server
from tests.support.village import CRS, EAST, MAP, NORTH, bounds, box, village

PLACE = 380, 380, 240, 200


@pytest.fixture(scope="module")
def reference():
    return geogen.synth(**village(*PLACE))


def difference(first, second):
    return abs(np.asarray(first, int) - np.asarray(second, int))


def test_the_file_is_in_place_labelled_and_equal_to_the_array(tmp_path, reference):
    array = geogen.synth(**village(*PLACE), out=tmp_path / "sat.tif")
    with rasterio.open(tmp_path / "sat.tif") as file:
        assert (file.crs, tuple(file.bounds), file.res) == (CRS, bounds(*PLACE), (1, 1))
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert file.dataset_mask().all()
        pixels, tags = file.read(), file.tags()
    np.testing.assert_array_equal(array, pixels)
    np.testing.assert_array_equal(reference, pixels)
    assert (array.rio.crs, array.rio.bounds()) == (CRS, bounds(*PLACE))
    assert pixels.std() > 5
    assert (tags["GENERATED"], tags["SEED"], tags["SOURCES"]) == ("yes", "0", "map.geojson")
    assert tags["DIGITAL_SOURCE_TYPE"].endswith("/trainedAlgorithmicMedia")
    assert tags["MODEL_SHA256"] == find_model(None, "synth").sha256
    assert "OpenStreetMap" in tags["CREDITS"] and json.loads(tags["SETTINGS"])["steps"] >= 1
    assert str(MAP.parent) not in str(tags)


def test_overlapping_runs_agree_and_another_seed_differs(reference):
    shifted = geogen.synth(**village(457, 411, 300, 200))
    assert difference(shifted[:, 31:, :163], reference[:, :169, 77:]).mean() < 0.1
    assert difference(geogen.synth(**village(*PLACE), seed=1), reference).mean() > 2


def test_window_size_and_worker_count_change_nothing(monkeypatch, reference):
    def smaller(job):
        return Tiling(128, job.model().tiling.context, job.model().tiling.align)

    monkeypatch.setattr(ModelJob, "tiling", property(smaller))
    monkeypatch.setattr(ModelJob, "workers", lambda job, cores: 3)
    assert difference(geogen.synth(**village(*PLACE)), reference).max() <= 1


def test_a_cluster_gives_the_local_pixels(reference):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False, "protocol": "tcp"}
    with LocalCluster(n_workers=1, **options) as cluster:
        remote = geogen.synth(**village(*PLACE), cluster=cluster.scheduler_address)
    assert difference(remote, reference).max() <= 1


@pytest.mark.parametrize(
    "grid",
    [
        GeoBox((60, 60), Affine(1.3e-5, 0, 15.006, 0, -8e-6, 50.017), "EPSG:4326"),
        GeoBox((50, 60), Affine(0.8, 0.6, EAST + 410, 0.6, -0.8, NORTH + 480), CRS),
        GeoBox((100, 100), Affine(1, 0, EAST + 420, 0, 1, NORTH + 420), CRS),
    ],
    ids=["degrees", "rotated", "south-up"],
)
def test_like_gives_exactly_that_grid_and_the_same_ground(reference, grid):
    array = geogen.synth(like=grid, osm=MAP)
    assert array.rio.transform().almost_equals(grid.affine, 1e-12) and array.shape[1:] == grid.shape
    target = {"shape": grid.shape.yx, "transform": grid.affine, "resampling": Resampling.cubic}
    assert difference(array, reference.rio.reproject(str(grid.crs), **target, XSCALE=1, YSCALE=1)).mean() < 1
    assert array.valid.all()


def test_a_polygon_is_the_mask_and_windows_outside_it_are_skipped(monkeypatch, reference):
    ran, run = [], SynthJob.run
    monkeypatch.setattr(SynthJob, "run", lambda job, *given: ran.append(given) or run(job, *given))
    monkeypatch.setattr(ModelJob, "tiling", property(lambda job: Tiling(64, job.model().tiling.context, 32)))
    west, south, east, north = bounds(*PLACE)
    corners = [shapely.box(west, south, west + 9, south + 9), shapely.box(east - 9, north - 9, east, north)]
    array = geogen.synth(aoi=geopandas.GeoSeries(corners, crs=CRS), osm=MAP)
    valid = array.valid.values
    assert valid.sum() == 2 * 81 and len(ran) <= 4
    assert difference(array, reference)[:, valid].max() <= 1 and not array.values[:, ~valid].any()


def test_ground_that_the_file_does_not_cover_is_masked():
    lake = geopandas.GeoDataFrame(
        {"natural": ["water"]}, geometry=[shapely.box(*bounds(0, 0, 50, 80))], crs=CRS
    )
    valid = geogen.synth(**box(0, 0, 100, 80), osm=lake).valid.values
    assert valid[1:-1, 1:49].all() and not valid[:, 51:].any()


def test_a_dry_run_and_a_refusal_download_nothing_and_load_no_torch(tmp_path):
    script = """
import sys, geogen
options = {"overpass_url": sys.argv[1], "out": sys.argv[2]}
print(geogen.synth(bbox="15,50,15.01,50.01", dry_run=True, **options))
try:
    geogen.synth(bbox="15,50,16,51", **options)
except geogen.GeogenError as error:
    print(error)
print({"torch", "xarray"} & set(sys.modules))
"""
    with scripted_server({}) as server:
        command = [sys.executable, "-X", "utf8", "-c", script, server.url, tmp_path / "sat.tif"]
        printed = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    assert "EPSG:32633" in printed and "limit is 500 km²" in printed and printed.endswith("set()\n")
    assert not server.requests and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bbox": None, "bbox_crs": None, "osm": None}, "No area"),
        ({"res": 0.01, **box(0, 0, 9000, 9000)}, "larger --res"),
        ({"osm": "absent.pbf", "dry_run": True}, "no file absent.pbf"),
        ({"max_area": 0.01}, "--max-area"),
        ({"map": "map.tif"}, "only one"),
        ({"map": "map.tif", "osm": None}, "draws its own map"),
        ({"prompt": "snow"}, "--prompt"),
        ({"device": "abacus"}, "not a device"),
        (box(90_000, 0, 50, 50), "does not cover"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(tmp_path, options, message):
    with pytest.raises(GeogenError, match=message):
        geogen.synth(**village(*PLACE) | options, out=tmp_path / "sat.tif")
    assert not list(tmp_path.iterdir())


def test_with_no_area_it_is_the_extent_of_the_map():
    lake = geopandas.GeoDataFrame(
        {"natural": ["water"]}, geometry=[shapely.box(*bounds(0, 0, 50, 80))], crs=CRS
    )
    grid = geogen.synth(osm=lake, dry_run=True).rasters[0].grid
    np.testing.assert_allclose(grid.boundingbox, bounds(0, 0, 50, 80), atol=1)


@pytest.mark.parametrize(
    ("place", "asked", "style"),
    [((15, 50), None, "pardubice"), ((46.7, 24.7), None, "arid"), ((46.7, 24.7), "kvarnbyn", "kvarnbyn")],
)
def test_the_bundled_model_picks_its_style_by_the_place_and_says_so(caplog, place, asked, style):
    with caplog.at_level("INFO", "geogen"):
        area = (*place, place[0] + 3e-4, place[1] + 3e-4)
        image = geogen.synth(bbox=area, no_map=True, allow_empty=True, style=asked)
    assert json.loads(image.attrs["SETTINGS"])["style"] == style
    assert (f"Style: {style}" in caplog.text) == (asked is None)


def test_the_map_is_never_the_output(tmp_path):
    copy = shutil.copy(MAP, tmp_path)
    with pytest.raises(GeogenError, match="is an input"):
        geogen.synth(**box(*PLACE), osm=copy, labels=copy, overwrite=True)
    assert (tmp_path / MAP.name).read_bytes() == MAP.read_bytes()
