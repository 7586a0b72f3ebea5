import pickle

import numpy as np
import pytest
import rioxarray
from affine import Affine
from rasterio.enums import Resampling

from geogen.core.display import display_colour
from geogen.imagery.colours.reader import SceneReader
from geogen.imagery.colours.visible import VisibleScene
from geogen.imagery.opening import open_scene
from tests.support.scenes import write
from tests.support.seen_ground import BANDS, SOIL, disc, grid_over, soil, write_scene
from tests.support.village import CRS, EAST, NORTH

GROUND = grid_over(-400, -400, 1800, 1800)
SOIL_COLOUR = display_colour(SOIL[:3])[:, None, None]


def sight(scene, geobox=GROUND):
    return SceneReader(open_scene(scene)).read(geobox)


def cell(row, column):
    """Of `GROUND`, under a pixel of the made-up scenes."""
    return (10 * row - 100) // 4, (10 * column - 100) // 4


def cloudy():
    cloud, shadow = disc(200, 100, 110, 15), disc(200, 60, 70, 12)
    return (soil() * (1 - 0.7 * shadow)) * (1 - cloud) + 0.55 * cloud, cloud, shadow


def test_the_curve_rises_and_stays_in_range():
    reflectance = np.tile(np.linspace(0, 2, 50), (3, 1))
    colour = display_colour(reflectance)
    assert (np.diff(colour) > 0).all() and colour.min() > 0 and colour.max() <= 255


def test_every_encoding_of_one_reflectance_gives_one_colour(tmp_path):
    plain = write_scene(tmp_path / "plain.tif", soil())
    place = {"crs": CRS, "transform": Affine(10, 0, EAST - 500, 0, -10, NORTH + 1500)}
    others = [
        write_scene(tmp_path / "offset.tif", soil() + 0.1, scales=[1e-4] * 4, offsets=[-0.1] * 4),
        write(tmp_path / "float.tif", soil()[::-1].astype("float32"), BANDS[::-1], **place),
        write(tmp_path / "shown.tif", display_colour(soil()[:3]).round().astype("uint8"), **place),
        rioxarray.open_rasterio(plain).load(),
    ]
    expected = sight(plain).colours
    assert abs(expected.colour - SOIL_COLOUR).mean() < 2 and expected.clear.min() == 1
    for other in others:
        assert abs(sight(other).colours.colour - expected.colour).max() < 1


def test_level_1c_loses_its_haze(tmp_path):
    hazy = 0.8 * soil() + np.array([0.025, 0.04, 0.065, 0.02])[:, None, None]
    level_1c, level_2a = (
        sight(write_scene(tmp_path / f"S2B_MSI{level}.tif", hazy)) for level in ("L1C", "L2A")
    )
    assert abs(level_1c.colours.colour - SOIL_COLOUR).mean() < 4
    assert (level_2a.colours.colour - SOIL_COLOUR)[2].mean() > 20


def test_one_real_place_has_like_colours_at_both_levels(real_data):
    scenes = [
        open_scene(real_data / f"sentinel2/{name}-south.tif") for name in ("stack13-l1c", "stack12-l2a")
    ]
    first, second = (VisibleScene(scene).read(scene.whole).colour.mean((0, 1)) for scene in scenes)
    assert abs(first - second).max() < 8


@pytest.mark.parametrize(("crs", "res"), [("EPSG:4326", 1e-4), ("EPSG:32634", 3), (CRS, 20)])
def test_any_grid_puts_the_ground_in_its_place(tmp_path, crs, res):
    scene = rioxarray.open_rasterio(
        write_scene(tmp_path / "a.tif", soil(80) * (1 - 0.6 * disc(80, 30, 50, 8)))
    )
    geobox = grid_over(-400, 800, 600, 600)
    moved = scene.rio.reproject(crs, resolution=res, resampling=Resampling.bilinear, nodata=0)
    expected, found = sight(scene, geobox), sight(moved, geobox)
    assert abs(found.colours.colour - expected.colours.colour).mean() < 1.5 and found.seen.all()


@pytest.mark.parametrize("bands", ["with classes", "with infrared", "visible alone"])
def test_cloud_and_shadow_give_way_smoothly_to_the_land_around(tmp_path, bands):
    reflectance, cloud, shadow = cloudy()
    classes = np.select([cloud > 0.5, shadow > 0.5], [9, 3], 5) if bands == "with classes" else None
    found = sight(
        write_scene(tmp_path / "a.tif", reflectance[: 3 if bands == "visible alone" else 4], classes)
    )
    colours = found.colours
    assert (
        colours.clear[cell(100, 110)] == colours.clear[cell(60, 70)] == 0
        and colours.clear[cell(160, 40)] == 1
    )
    assert abs(colours.colour - SOIL_COLOUR).max() < 9 and colours.near.min() > 0.9
    assert abs(np.diff(colours.clear)).max() < 0.15 and 0.05 < 1 - found.seen.mean() < 0.12


def test_white_roofs_sand_and_snow_are_no_cloud(tmp_path):
    reflectance = np.concatenate([soil(), soil()[:1]])
    reflectance[:, 30:50, 30:60] = 0.6
    reflectance += disc(200, 140, 50, 20) * np.array([0.3, 0.25, 0.15, 0.25, 0.4])[:, None, None]
    reflectance += disc(200, 100, 140, 25) * np.array([0.6, 0.65, 0.7, 0.4, -0.1])[:, None, None]
    place = {"crs": CRS, "transform": Affine(10, 0, EAST - 500, 0, -10, NORTH + 1500)}
    assert sight(
        write(tmp_path / "a.tif", reflectance.astype("float32"), (*BANDS, "B11"), **place)
    ).seen.all()


def test_a_scene_counts_in_full_up_to_its_edge_and_its_colour_carries_beyond(tmp_path):
    reflectance = soil(60)
    reflectance[:, 20:22, 20:22] = 0
    found = sight(write_scene(tmp_path / "a.tif", reflectance))
    colours = found.colours
    assert colours.clear[cell(40, 59)] > 0.97 and colours.clear[cell(40, 69)] == 0
    assert colours.near[cell(40, 70)] > 0.99 and colours.near[cell(40, 150)] == 0
    assert abs(colours.colour - SOIL_COLOUR)[:, colours.near > 0.2].max() < 9


def test_overlapping_windows_agree_also_on_another_worker(tmp_path):
    reader = SceneReader(open_scene(write_scene(tmp_path / "a.tif", cloudy()[0])))
    whole = reader.read(GROUND).colours
    part = pickle.loads(pickle.dumps(reader)).read(GROUND[804:1100, 1012:1400]).colours
    for name, values in vars(part).items():
        np.testing.assert_allclose(values, getattr(whole, name)[..., 201:275, 253:350], atol=1e-3)


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [
        ("sentinel2/clouds-tanzania.tif", 0.6, 0.9),
        ("sites/horice/scene.tif", 0, 0),
        ("sites/bolzano/scene.tif", 0, 0.001),
    ],
)
def test_the_share_of_cloud_in_real_scenes(real_data, name, least, most):
    scene = open_scene(real_data / name)
    assert least <= 1 - SceneReader(scene).read(scene.grid).seen.mean() <= most
