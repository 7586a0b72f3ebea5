"""No seams and no luck: windows, crops, band choices and workers leave the pixels alone."""

from dataclasses import replace

import numpy as np
import pytest
import rasterio
from distributed import LocalCluster

import geogen
from geogen.errors import InputError
from geogen.jobs import superres as enlarging
from geogen.networks.loading import load_enlarger
from tests.support.scenes import CRS, FOUR, TRANSFORM, enlarge, error, ground, grown, write, write_bands

METRES = dict.fromkeys(FOUR, 10) | {"B11": 20, "B09": 60}


@pytest.fixture
def tiled(monkeypatch):
    """Changes the model's tiling, so that a small scene has several windows."""

    def change(**changes):
        def load(*arguments):
            model = load_enlarger(*arguments)
            model.tiling = replace(model.tiling, **changes)
            return model

        monkeypatch.setattr(enlarging, "load_enlarger", load)

    return change


def box(left, top, right, bottom):
    return {"bbox": (*TRANSFORM @ (left, bottom), *TRANSFORM @ (right, top)), "bbox_crs": CRS}


def test_windows_leave_no_seam(tmp_path, tiled):
    bands = write_bands(tmp_path / "scene", METRES, size=126)
    whole, facts = enlarge(tmp_path / "scene")
    tiled(window=64)
    joined, _ = enlarge(tmp_path / "scene")
    assert np.abs(whole - joined.astype(int)).mean((1, 2)).max() < 0.5
    for name, band in zip(facts["descriptions"], joined, strict=True):
        assert error(band[None], bands[name], factor=4 * METRES[name] // 10).max() < 1


def test_range_and_masks_hold_across_windows(tmp_path, tiled):
    pixels = ((ground(4, 80, 80).astype(int) - 1200).clip(30) * 4).astype("uint16")
    pixels[:, 60:70, 50:66] = 0
    tiled(window=64)
    high, facts = enlarge(write(tmp_path / "scene.tif", pixels, FOUR, nodata=0))
    assert np.array_equal(facts["masks"], grown(pixels > 0))
    assert error(high, pixels, pixels > 0).max() <= 1


@pytest.mark.parametrize("overlap", [0, 16])
def test_a_crop_is_the_same_pixels_of_the_whole(tmp_path, tiled, overlap):
    write_bands(tmp_path / "scene", METRES, size=90)
    tiled(window=64, overlap=overlap)
    whole, _ = enlarge(tmp_path / "scene", only="B04,B11")
    part, facts = enlarge(tmp_path / "scene", only="B04,B11", **box(33.5, 51, 62, 200))
    assert facts["transform"] @ (0, 0) == TRANSFORM @ (33, 51)
    assert np.array_equal(part, whole[:, 4 * 51 :, 4 * 33 : 4 * 62])


@pytest.mark.parametrize("corner", [(0, 0), (0.5, 0.5)])
def test_the_same_ground_has_the_same_texture_whatever_the_extent(tmp_path, corner):
    pixels, place = ground(4, 130, 130), TRANSFORM @ TRANSFORM.translation(*corner)
    whole, _ = enlarge(write(tmp_path / "whole.tif", pixels, FOUR, transform=place))
    moved = place @ TRANSFORM.translation(7, 13)
    part, _ = enlarge(write(tmp_path / "part.tif", pixels[:, 13:, 7:], FOUR, transform=moved))
    difference = np.abs(whole[:, 4 * 13 :, 4 * 7 :] - part.astype(int))
    assert difference[:, 4 * 56 :, 4 * 56 :].max() <= 1
    assert difference[:, 4 * 16 :, 4 * 16 :].mean() < 0.5


def test_an_area_in_degrees_crops_a_rotated_scene_without_warping_it(tmp_path):
    turned = TRANSFORM @ TRANSFORM.rotation(30)
    scene = write(tmp_path / "turned.tif", ground(), FOUR, transform=turned)
    whole, _ = enlarge(scene)
    (x,), (y,) = rasterio.warp.transform(CRS, "EPSG:4326", *zip(turned @ (24, 20), strict=True))
    part, facts = enlarge(scene, bbox=(x - 5e-4, y - 5e-4, x + 5e-4, y + 5e-4))
    column, row = (round(4 * edge) for edge in ~turned @ (facts["transform"] @ (0, 0)))
    assert part.shape[1] < 80 and row < 80 < row + part.shape[1] and column < 96 < column + part.shape[2]
    assert np.array_equal(part, whole[:, row : row + part.shape[1], column : column + part.shape[2]])


def test_only_picks_bands_without_changing_them(tmp_path):
    scene = write(tmp_path / "scene.tif", ground(6), [*FOUR, "B11", "SCL"])
    whole, _ = enlarge(scene)
    for only, indexes in {"swir16 red": [4, 0], "scl": [5], "2,green": [1]}.items():
        assert np.array_equal(enlarge(scene, only=only)[0], whole[indexes])


def test_the_seed_changes_the_texture_and_one_step_has_none(tmp_path):
    scene = write(tmp_path / "scene.tif", ground(), FOUR)
    first, again, other = (enlarge(scene, seed=seed)[0] for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert np.array_equal(*(enlarge(scene, seed=seed, steps=1)[0] for seed in (0, 1)))


def test_samples_add_a_spread_raster(tmp_path):
    pixels = ground(5)
    pixels[:, :3] = 0
    scaling = {"scales": [1e-4] * 5, "offsets": [-0.1] * 5}
    scene = write(tmp_path / "scene.tif", pixels, [*FOUR, "SCL"], nodata=0, **scaling)
    result = geogen.superres(scene, out=tmp_path / "out.tif", samples=3)
    assert np.array_equal(result, enlarge(scene)[0])
    with rasterio.open(tmp_path / "out_spread.tif") as file:
        spread = file.read()
        assert (file.transform, file.scales[0], file.offsets[0]) == (result.rio.transform(), 1e-4, 0)
    np.testing.assert_array_equal(spread, result.spread)
    assert np.array_equal(np.isnan(spread), grown(pixels == 0))
    assert (np.nanmean(spread[:4], (1, 2)) > 0).all() and np.nanmax(spread[4]) == 0
    with pytest.raises(InputError, match="no spread"):
        geogen.superres(scene, samples=3, steps=1)


def test_a_cluster_gives_the_local_pixels(tmp_path):
    write_bands(tmp_path / "scene", METRES)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **options) as cluster:
        remote, _ = enlarge(tmp_path / "scene", cluster=cluster.scheduler_address)
    assert np.abs(remote - enlarge(tmp_path / "scene")[0].astype(int)).max() <= 1
