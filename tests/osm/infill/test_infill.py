import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from odc.geo.geobox import GeoBox
from shapely import LineString, box

from geogen.core.landcover import COVER_INDEX
from geogen.osm.infill import town as towns
from geogen.osm.opening import open_map
from tests.support.osm_maps import EAST, NORTH, cover_names, grid, opened, write_geojson

BUILDING = COVER_INDEX["building"]
WINDOW = grid(0, 0, size=400, res=2)
PARK, POND = box(105, 105, 195, 195), box(220, 220, 260, 280)


def streets(kind="residential", **tags):
    lines = [LineString([(at, -300), (at + 8, 200), (at, 700)]) for at in range(-300, 701, 100)]
    lines += [LineString([(-300, at), (700, at)]) for at in range(-300, 701, 100)]
    return [(line, {"highway": kind, **tags}) for line in lines]


def houses(side, step, west=-300, east=700):
    corners = [
        (x, y + dy) for x in range(west + 20, east, step) for y in range(-300, 700, 100) for dy in (8, 75)
    ]
    return [(box(x, y, x + side, y + side), {"building": "yes"}) for x, y in corners]


def invented_buildings(source, geobox=WINDOW, **options):
    vectors = source.vectors(geobox, **{"infill": 0} | options)
    local = shapely.transform(vectors.geometries, lambda xy: xy - (EAST, NORTH))
    return local[vectors.invented & (vectors.covers == BUILDING)]


@pytest.fixture(scope="module")
def suburb(tmp_path_factory):
    others = [(PARK, {"leisure": "park"}), (POND, {"natural": "water"})]
    others.append((box(700, -300, 1200, 700), {"landuse": "residential"}))
    others.append((box(-300, 300, 100, 700), {"landuse": "industrial"}))
    return opened(tmp_path_factory.mktemp("suburb"), streets() + others)


def samples(source, geobox):
    layout = source.layout(geobox, fields=True, infill=5)
    return np.stack([layout.keys, layout.covers, layout.heights.view(np.uint32)], 1)[layout.regions]


@pytest.fixture(scope="module")
def whole(suburb):
    geobox = grid(-100, -400, size=1100, res=2.5)
    return geobox, samples(suburb, geobox)


def test_streets_get_houses_of_a_believable_size_and_number(suburb):
    buildings = invented_buildings(suburb, grid(200, -200, size=400, res=2))
    assert 0.12 < shapely.area(buildings).sum() / 400**2 < 0.3
    assert 100 < np.percentile(shapely.area(buildings), 75) < 200


def test_nothing_is_invented_unasked(suburb):
    assert "building" not in cover_names(suburb, WINDOW, fields=True)


@settings(max_examples=12)
@given(st.integers(0, 380), st.integers(0, 380))
def test_any_window_is_a_crop_of_the_whole(suburb, whole, row, column):
    geobox, expected = whole
    found = samples(suburb, geobox[row : row + 60, column : column + 60])
    assert np.array_equal(found, expected[2 * row :, 2 * column :][:120, :120])


def test_a_window_that_is_laid_out_in_parts_is_the_same(suburb, whole, monkeypatch):
    monkeypatch.setattr(towns, "_LARGEST_PART", 600)
    assert np.array_equal(samples(suburb, whole[0]), whole[1])


def test_the_seed_decides_and_the_pixel_size_does_not(suburb):
    def serials(geobox, seed):
        vectors = suburb.vectors(geobox, infill=seed)
        assert len(set(vectors.serials)) == len(vectors)
        return set(vectors.serials[vectors.invented & (vectors.covers == BUILDING)])

    assert serials(WINDOW, 1) == serials(grid(0, 0, size=400, res=0.5), 1)
    assert not serials(WINDOW, 1) & serials(WINDOW, -2)


def test_what_is_mapped_keeps_every_sample(suburb):
    before, after = (cover_names(suburb, WINDOW, infill=seed) for seed in (None, 0))
    for cover in ("park", "water", "minor_road"):
        assert np.array_equal(before == cover, after == cover)


def test_buildings_keep_off_what_is_mapped_and_off_each_other(suburb):
    buildings = invented_buildings(suburb)
    mapped = shapely.union_all([PARK, POND, *(line.buffer(2.75) for line, _ in streets())])
    assert shapely.area(shapely.intersection(buildings, mapped)).max() < 0.5
    assert shapely.union_all(buildings).area > 0.995 * shapely.area(buildings).sum()


@pytest.mark.parametrize(
    "features",
    [
        streets() + houses(11, 25),
        [*streets(), (box(-400, -400, 800, 800), {"landuse": "forest"})],
        [*streets(), (box(-400, -400, 800, 800), {"amenity": "university"})],
        streets("track"),
        streets("motorway"),
        [(LineString([(-2000, 200), (2000, 230)]), {"highway": "residential"})],
        [
            (LineString([(-900, -900), (900, 900)]), {"highway": "primary"}),
            (LineString([(-900, 1300), (1300, -900)]), {"highway": "unclassified"}),
        ],
    ],
    ids=["well mapped", "wood", "campus", "tracks", "motorways", "long lone street", "crossroads"],
)
def test_other_ground_gets_none(tmp_path, features):
    assert not opened(tmp_path, features).vectors(WINDOW, infill=0).invented.any()


def test_a_half_mapped_town_is_completed(tmp_path):
    x = shapely.bounds(invented_buildings(opened(tmp_path, streets() + houses(11, 25, east=200))))[:, 0]
    assert 160 < x.min() < 260
    assert len(x) > 100


def test_the_few_mapped_buildings_set_the_size(tmp_path):
    def usual_area(side):
        (folder := tmp_path / str(side)).mkdir()
        source = opened(folder, streets() + houses(side, 330)[::3])
        return np.percentile(shapely.area(invented_buildings(source)), 75)

    assert usual_area(17) > 1.5 * usual_area(8)


def test_industrial_land_gets_halls(suburb):
    assert np.median(shapely.area(invented_buildings(suburb, grid(-250, 350, size=300, res=2)))) > 500


def test_housing_land_with_no_streets_is_nowhere_left_empty(suburb):
    """On a wide expanse of garden with no house in sight, the network draws a lattice."""
    buildings = shapely.union_all(invented_buildings(suburb, grid(750, 0, size=400, res=2)))
    places = shapely.points(np.mgrid[800:1100:20, 50:350:20].reshape(2, -1).T)
    assert shapely.distance(places, buildings).max() < 35


def test_infill_keeps_off_ground_that_a_scene_shows(suburb):
    east = shapely.centroid(invented_buildings(suburb, seen=np.array([[True, False]])))
    everywhere = shapely.centroid(invented_buildings(suburb))
    assert set(east) == set(everywhere[shapely.get_x(everywhere) >= 200])


def test_layouts_mark_what_is_invented_and_carto_shows_it(suburb):
    layout = suburb.layout(WINDOW, infill=0)
    assert layout.invented[layout.covers == BUILDING].all()
    assert (layout.heights[layout.covers == BUILDING] > 2).all()
    assert not layout.invented[layout.covers == COVER_INDEX["park"]].any()
    roofs = (suburb.picture(WINDOW, "carto", infill=0) == (0xD9, 0xD0, 0xC9)).all(2)
    assert roofs.any()
    assert (layout.covers[layout.pixel_regions()][roofs] == BUILDING).all()


def test_one_way_main_streets_make_a_city_centre(tmp_path):
    layout = opened(tmp_path, streets("secondary", oneway="yes") + streets()[::2]).layout(WINDOW, infill=0)
    assert (layout.covers[layout.regions] == BUILDING).mean() > 0.4
    assert layout.heights.max() > 30


def test_sao_paulo_is_a_dense_city_with_no_fields(real_data):
    geobox = GeoBox.from_bbox((331_700, 7_393_600, 332_500, 7_394_400), 32723, resolution=2)
    source = open_map(geobox, osm=real_data / "osm" / "sao-paulo.osm.pbf")
    names = cover_names(source, geobox, fields=True, infill=0)
    assert (names == "building").mean() > 0.45
    assert (names == "unmapped").mean() < 0.005


def test_added_land_is_built_on_whatever_lay_there_and_removed_land_is_not(tmp_path):
    estate, cleared = box(30, 30, 170, 170), box(200, 0, 400, 400)
    files = {
        name: write_geojson(tmp_path / f"{name}.geojson", [(shape, {})])
        for name, shape in [("add", estate), ("remove", cleared)]
    }
    mapped = [*streets(), *houses(11, 25, east=200), (estate.buffer(5), {"landuse": "forest"})]
    osm = write_geojson(tmp_path / "map.geojson", mapped, (-900, -900, 900, 900))
    source = open_map(WINDOW, osm=osm, add={"residential": files["add"]}, remove=files["remove"])
    buildings = invented_buildings(source)
    assert shapely.within(buildings, estate).sum() > 15
    assert not shapely.intersects(buildings, cleared.buffer(-1)).any()
