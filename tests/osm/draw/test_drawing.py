import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from odc.geo.geobox import GeoBox
from odc.geo.geom import Geometry, point
from shapely import LineString, box

from geogen.core.landcover import COVER_INDEX, COVERS
from geogen.errors import InputError
from geogen.osm.opening import open_map
from tests.support.osm_maps import EAST, NORTH, TOWN, UTM, cover_at, cover_names, grid, opened

SAMPLE = Path(__file__).parents[3] / "sample_aoi"
WIDE = grid(-400, -400, size=900, res=1.5)


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    strays = [(box(x, 330, x + 12, 340), {"building": "yes"}) for x in (-300, -170, 60, 130)]
    strays.append((LineString([(-900, -200), (900, -130)]), {"highway": "track"}))
    return opened(tmp_path_factory.mktemp("town"), TOWN + strays)


@pytest.fixture(scope="module")
def pictures(town):
    return {style: town.picture(WIDE, style) for style in ("geogen", "carto")}


def sample_keys(source, geobox):
    layout = source.layout(geobox, fields=True)
    return layout.keys[layout.regions]


@given(st.integers(0, 500), st.integers(0, 500), st.sampled_from(["geogen", "carto"]))
def test_any_window_is_a_crop_of_the_whole(town, pictures, row, column, style):
    window = np.s_[row : row + 100, column : column + 70]
    assert np.array_equal(town.picture(WIDE[window], style), pictures[style][window])


def test_keys_and_areas_are_those_of_the_whole_feature(town):
    whole, corner = town.layout(grid()), town.layout(grid(12, 12, size=4))
    lake, same_lake = whole.regions[-30, 30], corner.regions[0, 0]
    assert whole.keys[lake] == corner.keys[same_lake] != 0
    assert corner.areas[same_lake] == pytest.approx(80 * 80 - 20 * 20, rel=0.01)
    assert whole.keys[whole.covers == COVER_INDEX["major_road"]].tolist() == [0]


def test_shapes_are_neither_shifted_nor_fattened(tmp_path):
    features = [(box(20, 30, 50, 40), {"building": "yes"})]
    features.append((LineString([(100, -99), (100, 299)]), {"highway": "tertiary", "width": "7"}))
    names = cover_names(opened(tmp_path, features), grid())
    house, road = np.zeros((2, 400, 400), bool)
    house[320:340, 40:100] = road[:, 193:207] = True
    assert np.array_equal(names == "building", house)
    assert np.array_equal(names == "minor_road", road)


def test_things_stack_as_seen_from_above(tmp_path):
    source = opened(
        tmp_path,
        [
            (box(20, 20, 40, 40), {"leisure": "pitch"}),
            (box(0, 0, 200, 200), {"landuse": "forest"}),
            (LineString([(0, 100), (200, 100)]), {"highway": "footway", "bridge": "yes"}),
            (LineString([(100, 0), (100, 200)]), {"highway": "motorway"}),
            (LineString([(150, 0), (150, 200)]), {"highway": "motorway", "tunnel": "yes"}),
        ],
    )
    assert [cover_at(source, *place) for place in [(30, 30), (100, 99.5), (150, 50)]] == [
        "pitch",
        "footway",
        "forest",
    ]


def test_blank_ground_is_garden_verge_or_unmapped(tmp_path):
    features = [(box(0, 0, 12, 10), {"building": "yes"})]
    features += [(LineString([(x, -900), (x, 900)]), {"highway": "track"}) for x in (300, 330)]
    source = opened(tmp_path, features)
    found = [cover_at(source, x, 5) for x in (30, 60, 295, 315, 900)]
    assert found == ["residential", "unmapped", "unmapped", "open", "unmapped"]


def test_unmapped_land_is_split_into_fields_only_on_request(tmp_path):
    source, geobox = opened(tmp_path, []), grid(size=2000, res=4)
    assert set(np.unique(cover_names(source, geobox))) == {"unmapped"}

    layout = source.layout(geobox, fields=True)
    hedge = layout.covers[layout.regions] == COVER_INDEX["hedge"]
    assert 0.002 < hedge.mean() < 0.03
    assert (layout.keys[layout.regions][~hedge] != 0).all()
    inner = np.unique(layout.regions[300:-300, 300:-300][~hedge[300:-300, 300:-300]])
    assert ((layout.areas[inner] > 5000) & (layout.areas[inner] < 80_000)).all()
    assert np.bincount(layout.regions.ravel())[inner] * 4 == pytest.approx(layout.areas[inner], rel=0.15)
    assert np.array_equal(
        sample_keys(source, geobox[90:140, 300:350]), sample_keys(source, geobox)[180:280, 600:700]
    )


def test_a_polygon_of_many_vertices_is_cut_up_without_a_trace(tmp_path):
    lake = shapely.Point(0, 0).buffer(900, quad_segs=2000)
    source, geobox = opened(tmp_path, [(lake, {"natural": "water"})]), grid(-600, -600, size=1200, res=2)
    layout = source.layout(geobox)
    assert len(np.unique(layout.regions)) > 1
    assert len(np.unique(layout.keys[layout.regions])) == 1
    assert np.unique(layout.areas[layout.regions]) == pytest.approx([lake.area], rel=0.01)


@pytest.mark.parametrize(("crs", "res"), [(4326, 1e-5), (3857, 1.5), (32632, 1), (5514, 1)])
def test_any_crs_and_rotation_put_features_in_their_place(town, crs, res):
    x, y = point(EAST + 31, NORTH + 130, UTM).to_crs(crs).coords[0]
    cos, sin = res * np.cos(0.35), res * np.sin(0.35)
    transform = Affine(cos, sin, x - 40 * (cos + sin), sin, -cos, y - 40 * (sin - cos))
    house = cover_names(town, GeoBox((80, 80), transform, crs)) == "building"
    assert np.argwhere(house).mean(axis=0) == pytest.approx([79.5, 79.5], abs=0.5)


def test_a_tile_of_the_whole_world_is_drawn_only_where_the_job_is(town):
    world = GeoBox.from_bbox([-20037508, -20037508, 20037508, 20037508], 3857, shape=(256, 256), tight=True)
    assert (town.picture(world, "carto") == (0xF2, 0xEF, 0xE9)).all()
    assert town.picture(world).shape == (256, 256, 3)
    assert not town.covered(world).any()


def test_carto_has_the_standard_colours(town):
    picture = town.picture(grid(res=0.5), "carto")
    places = {
        (20, 20): "aad3df",
        (50, 50): "eef0d5",
        (31, 130): "d9d0c9",
        (80, 104): "fcd6a4",
        (150, 30): "cdebb0",
    }
    assert {(x, y): bytes(picture[400 - 2 * y, 2 * x]).hex() for x, y in places} == places


@pytest.mark.parametrize(("res", "pixels"), [(1.55, 6), (0.77, 12), (0.39, 13)])
def test_carto_widths_follow_the_zoom_of_the_pixel_size(tmp_path, res, pixels):
    source = opened(tmp_path, [(LineString([(30, -99), (30, 199)]), {"highway": "residential"})])
    across = source.picture(grid(size=60, res=res), "carto")[10]
    assert (across != (0xF2, 0xEF, 0xE9)).any(axis=1).sum() in (pixels, pixels + 1)


def test_an_unknown_style_is_refused(town):
    with pytest.raises(InputError, match="geogen or carto"):
        town.picture(grid(), "watercolour")


def test_a_pickled_source_is_small_and_serves_threads(town, pictures):
    data = pickle.dumps(town)
    assert len(data) < 2000
    with ThreadPoolExecutor(4) as pool:
        drawn = list(pool.map(pickle.loads(data).picture, [WIDE] * 4))
    assert all(np.array_equal(picture, pictures["geogen"]) for picture in drawn)


def test_the_sample_village_is_varied_and_wholly_mapped():
    area = Geometry(shapely.from_geojson((SAMPLE / "area.geojson").read_text()).geoms[0], 4326)
    geobox = GeoBox.from_geopolygon(area.to_crs(UTM), resolution=2)
    source = open_map(geobox, osm=SAMPLE / "map.geojson")
    layout = source.layout(geobox)
    names = {COVERS[cover].name for cover in np.unique(layout.covers[layout.regions])}
    assert names >= {"building", "forest", "farmland", "water", "railway", "pitch", "major_road", "hedge"}
    assert "unmapped" not in names
    assert source.covered(geobox).all()


def test_a_field_is_headed_along_its_longest_side(tmp_path):
    field = shapely.affinity.rotate(box(0, 60, 200, 120), 30)
    layout = opened(tmp_path, [(field, {"landuse": "farmland"})]).layout(grid(60, 50, size=60), fields=True)
    assert layout.headings[layout.covers == COVER_INDEX["farmland"]] == pytest.approx([np.pi / 6], abs=1e-3)
