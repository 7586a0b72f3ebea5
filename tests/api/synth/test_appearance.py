"""What the tags say shows in the picture, whatever the seed and style."""

import numpy as np
import pytest
import shapely

import geogen
from geogen.networks.folders import find_model
from tests.support.osm_maps import EAST, NORTH, UTM, write_geojson

SIDE = 160
FEATURES = [
    (shapely.box(-300, -300, 500, 500), {"landuse": "meadow"}),
    (shapely.box(10, 130, 28, 146), {"building": "house", "roof:colour": "red"}),
    (shapely.box(44, 130, 66, 146), {"leisure": "swimming_pool"}),
    (shapely.box(84, 116, 154, 156), {"leisure": "pitch", "sport": "soccer"}),
    (shapely.box(110, 4, 156, 40), {"natural": "beach"}),
    (shapely.box(20, 10, 40, 26), {"building": "apartments", "building:levels": "12"}),
    (shapely.box(70, 10, 90, 26), {"building": "apartments", "building:levels": "1"}),
]


@pytest.fixture(
    scope="module", params=enumerate([*find_model(None, "synth").card.styles, *["pardubice"] * 3]), ids=str
)
def picture(request, tmp_path_factory):
    seed, style = request.param
    osm = write_geojson(tmp_path_factory.mktemp("map") / "map.geojson", FEATURES)
    bbox = (EAST, NORTH, EAST + SIDE, NORTH + SIDE)
    return geogen.synth(bbox=bbox, bbox_crs=UTM, osm=osm, seed=seed, style=style).values[:3].astype(float)


def within(picture, west, south, east, north):
    return picture[:, SIDE - north : SIDE - south, west:east]


def test_colours_follow_the_tags(picture):
    red, green, blue = within(picture, 12, 132, 26, 144).mean((1, 2))
    assert red > max(green, blue) + 40
    red, green, blue = within(picture, 47, 133, 63, 143).mean((1, 2))
    assert blue > red + 60 and blue > 150
    red, green, blue = within(picture, 90, 120, 150, 152).mean((1, 2))
    assert green > max(red, blue) + 12
    assert within(picture, 116, 10, 150, 34).mean() > 165


def test_twelve_storeys_cast_a_longer_shadow_than_one(picture):
    def shadow(west):
        ground = within(picture, west - 20, 0, west + 28, 64).mean(0)
        ground[38:54, 20:40] = np.nan
        return (ground < 0.68 * np.nanpercentile(ground, 70)).sum()

    assert shadow(20) > shadow(70) + 100
