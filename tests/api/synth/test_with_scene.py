import logging
import shutil

import geopandas
import numpy as np
import pytest
import rasterio
import rioxarray
import shapely

import geogen
from geogen.core.display import display_colour
from geogen.core.footprints import Footprints
from geogen.core.landcover import COVER_INDEX
from geogen.errors import GeogenError
from geogen.networks.compact.synth import CompactSynthesizer
from geogen.networks.folders import find_model
from tests.support.scenes import write
from tests.support.seen_ground import SOIL, disc, grid_over, soil, write_scene
from tests.support.stac_server import stac_server, tile_grid
from tests.support.village import CRS, EAST, MAP, NORTH, bounds, box, village


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """Bare soil, under a cloud around (600, 500)."""
    cloud = disc(200, 100, 110, 5)
    path = tmp_path_factory.mktemp("scene") / "S2B_20240615.tif"
    return write_scene(path, soil() * (1 - cloud) + 0.5 * cloud, np.where(cloud > 0, 9, 5))


def test_the_scene_gives_the_colour_also_under_its_cloud_and_the_run_says_so(scene, caplog):
    with caplog.at_level(logging.INFO, "geogen"):
        image = geogen.synth(**box(380, 460, 256, 80), scene=scene, no_map=True)
    for part in (image[:, :, :60], image[:, :, -60:]):
        assert abs(part.mean(["y", "x"]).values - display_colour(SOIL[:3])).max() < 20
    assert (image.attrs["SCENE"], image.attrs["SCENE_DATE"]) == (scene.name, "2024-06-15")
    assert "Copernicus" in image.attrs["CREDITS"] and 50 < float(image.attrs["SCENE_UNSEEN_PERCENT"]) < 70
    assert "drawn from the map alone" in caplog.text


def test_overlapping_runs_agree_across_a_cloud_from_a_file_or_an_array(scene):
    first = geogen.synth(**village(400, 440, 160, 96), scene=scene)
    second = geogen.synth(**village(437, 451, 200, 96), scene=rioxarray.open_rasterio(scene))
    assert abs(first[:, :85, 37:].values.astype(int) - second[:, 11:, :123].values).max() <= 1


def test_with_a_scene_ground_beyond_the_map_is_drawn(scene):
    lake = geopandas.GeoDataFrame(
        {"natural": ["water"]}, geometry=[shapely.box(*bounds(0, 0, 30, 60))], crs=CRS
    )
    assert geogen.synth(**box(0, 0, 60, 60), osm=lake, scene=scene).valid.all()


def test_with_no_area_it_is_the_scenes(scene):
    plan = geogen.synth(scene=scene, no_map=True, dry_run=True)
    assert tuple(plan.rasters[0].grid.boundingbox) == bounds(-500, -500, 2000, 2000)


@pytest.mark.parametrize("labels", ["labels.tif", "labels.gpkg"])
def test_found_buildings_are_labelled_and_counted_but_not_on_removed_ground(
    scene, tmp_path, monkeypatch, labels
):
    def two_houses(model, layout, origin, scene):
        centres = np.array([(-NORTH - 30, EAST + 20), (-NORTH - 30, EAST + 50)], float) - origin
        return Footprints(np.array([1, 2], np.uint64), centres, np.full((2, 2), 10.0), np.zeros(2))

    monkeypatch.setattr(CompactSynthesizer, "find_buildings", two_houses)
    cleared = geopandas.GeoSeries([shapely.box(*bounds(40, 0, 30, 60))], crs=CRS)
    options = {"scene": scene, "no_map": True, "remove": cleared, "labels": tmp_path / labels}
    assert geogen.synth(like=grid_over(0, 0, 64, 64, 0.5), **options).attrs["BUILDINGS_INVENTED"] == "1"
    if labels.endswith(".tif"):
        with rasterio.open(tmp_path / labels) as file:
            built = file.read(1) == COVER_INDEX["building"]
        assert built[58:78, 30:50].all() and built.sum() == 400
    else:
        (house,) = geopandas.read_file(tmp_path / labels).itertuples()
        assert (house.cover, house.origin, house.geometry.bounds) == (
            "building",
            "invented",
            bounds(15, 25, 10, 10),
        )


def test_a_date_fetches_the_clearest_scene():
    grid = tile_grid(EAST - 600, NORTH + 600)
    with stac_server() as stac:
        stac.add("2024-06-10", grid, cloud=np.s_[:])
        stac.add("2024-06-15", grid)
        image = geogen.synth(**box(0, 0, 64, 64), no_map=True, date="2024-06", catalog=stac.url)
    assert (image.attrs["SCENE_DATE"], image.attrs["SCENE_UNSEEN_PERCENT"]) == ("2024-06-15", "0.0")
    assert "Copernicus" in image.attrs["CREDITS"]


def test_scenes_that_cannot_serve_are_refused_and_leave_nothing(scene, tmp_path):
    blank = soil()
    blank[:, 120:, :80] = 0
    mapless = shutil.copytree(find_model(None, "synth").path, tmp_path / "model")
    card = find_model(mapless, "synth").card
    del card.config["scene_width"]
    card.save(mapless)
    refusals = {
        "has no data in": box(9000, 0, 50, 50),
        "gap.tif has no data in": {"scene": write_scene(tmp_path / "gap.tif", blank)},
        "lacks red, green or blue": {
            "scene": write(tmp_path / "nir.tif", np.ones((9, 9), "uint16"), ["B08"])
        },
        "not georeferenced": {"scene": write_scene(tmp_path / "lost.tif", soil(), crs=None)},
        "Leave one of them out": {"date": "2024-06"},
        "Give --date too": {"scene": None, "catalog": "earth-search"},
        "nothing to draw": {"scene": None},
        "Give only one": {"osm": MAP},
        "cannot follow real imagery": {"model": mapless},
        "is an input": {"out": scene, "overwrite": True},
    }
    for message, options in refusals.items():
        with pytest.raises(GeogenError, match=message):
            geogen.synth(
                **box(0, 0, 50, 50) | {"scene": scene, "no_map": True, "out": tmp_path / "o.tif"} | options
            )
    assert not list(tmp_path.glob("*o.tif*"))


def test_a_muddy_river_that_the_map_lacks_is_smooth_and_gets_no_houses(tmp_path):
    reflectance = soil()
    reflectance[:, :, 56:62] = np.array([0.14, 0.13, 0.09, 0.06])[:, None, None]
    reflectance *= np.random.default_rng(1).normal(1, 0.06, (200, 200))
    image = geogen.synth(
        **box(70, 0, 40, 200), scene=write_scene(tmp_path / "s.tif", reflectance), no_map=True
    )
    assert image.attrs["BUILDINGS_INVENTED"] == "0"
    assert abs(np.diff(image.values.astype(int))).mean() < 2.5
