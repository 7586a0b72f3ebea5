import geopandas
import numpy as np
import pytest
import rasterio
import rioxarray
import shapely
from affine import Affine
from rasterio.features import geometry_mask

import geogen
from geogen.core.landcover import COVER_INDEX
from geogen.errors import GeogenError
from geogen.jobs.edit.job import CHANGED, EditJob
from geogen.networks.interface import Tiling
from tests.support.scenes import write
from tests.support.village import CRS, EAST, NORTH, bounds

LAWN, ROOF, SHADOW = np.array([(110, 125, 70), (190, 90, 70), (35, 45, 45)])
HOUSES = [shapely.box(*bounds(20 + 36 * index, 150, 16, 12)) for index in range(8)]
MAP = geopandas.GeoDataFrame(
    {"building": ["yes"] * 8 + [None], "landuse": [None] * 8 + ["grass"]},
    geometry=[*HOUSES, shapely.box(*bounds(-300, -300, 900, 800))],
    crs=CRS,
)
OLD, NEW = HOUSES[1], shapely.box(*bounds(110, 100, 18, 14))
CHANGES = {
    "osm": MAP,
    "add": {"building": geopandas.GeoSeries([NEW], crs=CRS)},
    "remove": geopandas.GeoSeries([OLD], crs=CRS),
}
GRID = Affine(0.5, 0, EAST, 0, -0.5, NORTH + 200)
SHAPE = (400, 640)


def under(shape, down=0, right=0):
    moved = shapely.transform(shape, lambda xy: xy + np.array([right, -down]))
    return geometry_mask([moved], SHAPE, GRID, invert=True)


def lawn_and_houses():
    """With the sun in the west."""
    houses = shapely.union_all(HOUSES)
    colours = np.where(under(houses)[..., None], ROOF, np.where(under(houses, 0, 5)[..., None], SHADOW, LAWN))
    return (colours.transpose(2, 0, 1) + np.random.default_rng(0).normal(0, 4, SHAPE)).astype("uint8")


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edit")
    photo = write(
        folder / "photo.tif", lawn_and_houses(), crs=CRS, transform=GRID, tags={"CREDITS": "© Town"}
    )
    geogen.edit(photo, **CHANGES, out=folder / "after.tif", labels=folder / "labels.tif")
    with rasterio.open(folder / "after.tif") as file:
        assert (file.crs, file.transform, file.shape) == (CRS, GRID, SHAPE)
        return photo, file.read(), file.tags()


def test_changes_take_the_photos_colours_sun_and_grain(edited):
    _, after, _ = edited
    roof, cleared = after[:, under(NEW.buffer(-2))], after[:, under(OLD) | under(OLD, 0, 5)]
    assert abs(roof.mean(1) - ROOF).max() < 30 and abs(cleared.mean(1) - LAWN).max() < 8
    assert 2 < cleared[1].std() < 12
    east, west = (after[1, under(NEW, 0, side) & ~under(NEW.buffer(0.5))].mean() for side in (3, -3))
    assert east < 0.75 * LAWN[1] and abs(west - LAWN[1]) < 5
    np.testing.assert_array_equal(after[:, under(HOUSES[2])], lawn_and_houses()[:, under(HOUSES[2])])


def test_all_else_is_the_photos_and_the_labels_mark_every_altered_pixel(edited):
    photo, after, tags = edited
    altered = (after != lawn_and_houses()).any(0)
    with rasterio.open(photo.with_name("labels.tif")) as file:
        covers, marks = file.read()
    assert not altered[~under((OLD | NEW).buffer(60))].any() and marks[altered].all()
    np.testing.assert_array_equal(marks == CHANGED, under(OLD | NEW))
    np.testing.assert_array_equal(
        covers == COVER_INDEX["building"], under(shapely.union_all([*HOUSES, NEW]) - OLD)
    )
    assert tags["DIGITAL_SOURCE_TYPE"].endswith("/compositeWithTrainedAlgorithmicMedia")
    assert (tags["GENERATED"], tags["COMPOSITE"]) == ("yes", "yes") and "© Town" in tags["CREDITS"]


def test_windows_leave_no_seam_and_an_array_is_a_photo_too(edited, monkeypatch, tmp_path):
    photo, after, _ = edited
    monkeypatch.setattr(EditJob, "tiling", Tiling(window=256, context=0, align=1))
    again = geogen.edit(rioxarray.open_rasterio(photo), **CHANGES, labels=tmp_path / "labels.gpkg")
    assert abs(again.values.astype(int) - after).max() <= 1
    buildings = geopandas.read_file(tmp_path / "labels.gpkg").query("cover == 'building'")
    assert buildings.change.value_counts().to_dict() == {"none": 7, "added": 1, "removed": 1}


def test_sixteen_bits_infrared_and_gaps_are_kept(tmp_path):
    rgb = lawn_and_houses()[:, 150:250, 180:300].astype("uint16") * 16
    pixels = np.concatenate([rgb, 2 * rgb[1:2]])
    pixels[:, :, 70:] = 65535
    place = {"crs": CRS, "transform": GRID @ Affine.translation(180, 150), "nodata": 65535}
    photo = write(tmp_path / "photo.tif", pixels, ("red", "green", "blue", "nir"), **place)
    after = geogen.edit(photo, add={"water": CHANGES["add"]["building"]}, no_map=True)
    assert after.dtype == "uint16" and after.rio.nodata == 65535
    pond = after.values[:, 26:46, 44:66].mean((1, 2))
    assert pond[0] < 0.8 * 16 * LAWN[0] and pond[3] < 0.85 * 32 * LAWN[1]
    np.testing.assert_array_equal(after.values == 65535, pixels == 65535)


def test_bad_input_is_named_and_leaves_nothing(edited, tmp_path):
    photo = edited[0]
    far = geopandas.GeoSeries([shapely.box(*bounds(5000, 0, 9, 9))], crs=CRS)
    coarse = write(
        photo.with_name("coarse.tif"), lawn_and_houses(), crs=CRS, transform=GRID @ Affine.scale(60)
    )
    refusals = {
        "nothing to change": {"add": None, "remove": []},
        "None of the changes": {"add": None, "remove": far},
        "no cover 'house'": {"add": {"house": far}},
        "too coarse": {"photo": coarse},
        "not georeferenced": {"photo": write(photo.with_name("lost.tif"), lawn_and_houses(), crs=None)},
        "is an input": {"out": photo, "overwrite": True},
        "second band": {"labels": tmp_path / "labels.png"},
    }
    for message, options in refusals.items():
        with pytest.raises(GeogenError, match=message):
            geogen.edit(**{"photo": photo, "out": tmp_path / "after.tif"} | CHANGES | options)
    assert not list(tmp_path.iterdir())
