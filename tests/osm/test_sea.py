import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from odc.geo.geobox import GeoBox
from shapely import LineString, box

from geogen.errors import InputError
from geogen.osm.opening import open_map
from tests.support.osm_maps import cover_at, cover_names, grid, opened, osm_elements, write_geojson, write_xml

COAST = {"natural": "coastline"}
REACH = (-5000, -5000, 5000, 5000)


def is_sea(source, *places):
    return [cover_at(source, *place) == "sea" for place in places]


@given(st.floats(0, 6.28), st.sampled_from([100, 3000, 20_000]))
def test_water_lies_on_the_right_however_short_the_coast(tmp_path_factory, angle, half):
    along = np.array([np.cos(angle), np.sin(angle)])
    right = np.array([along[1], -along[0]])
    ways = [(LineString([-half * along, (0, 0)]), COAST), (LineString([(0, 0), half * along]), COAST)]
    source = opened(tmp_path_factory.mktemp("coast"), ways)
    places = [3 * right, 4000 * right, 3000 * along + 30 * right, -3000 * along + 30 * right]
    assert is_sea(source, *places) == [True] * 4
    assert is_sea(source, *-np.array(places)) == [False] * 4


@pytest.mark.parametrize("as_polygon", [False, True])
def test_an_island_is_land_in_the_sea(tmp_path, as_polygon):
    # Shapefiles and some GeoJSON writers turn every polygon clockwise.
    island = box(0, 0, 500, 500, ccw=False) if as_polygon else LineString(box(0, 0, 500, 500).exterior)
    source = opened(tmp_path, [(island, COAST)])
    assert is_sea(source, (250, 250), (-5, 250), (4000, -4000)) == [False, True, True]


def test_a_strait_with_an_island_between_two_cut_coasts(tmp_path):
    shores = [LineString([(-4000, 900), (4000, 900)]), LineString([(4500, -900), (-3000, -900)])]
    source = opened(tmp_path, [(line, COAST) for line in [*shores, LineString(box(0, 0, 99, 99).exterior)]])
    assert is_sea(source, (0, 1000), (0, 500), (50, 50), (0, -1000), (-4800, 0)) == [
        False,
        True,
        False,
        False,
        True,
    ]


def test_a_gap_in_the_coast_does_not_flood_the_land(tmp_path):
    pieces = [LineString([(-6000, 0), (-40, 0)]), LineString([(40, 5), (6000, 5)])]
    source = opened(tmp_path, [(piece, COAST) for piece in pieces])
    assert is_sea(source, (0, 300), (0, -300), (2000, 50), (-2000, -50)) == [False, True, False, True]


def test_a_coast_cut_while_heading_inland_does_not_drown_the_town(tmp_path):
    coast = LineString([(-6000, -4000), (4500, -4000), (3500, -3000)])
    town = [(box(3000, y, 3020, y + 20), {"building": "yes"}) for y in range(0, 4000, 500)]
    source = opened(tmp_path, [(coast, COAST), *town])
    assert is_sea(source, (3100, 2000), (0, -3000), (0, -4500)) == [False, False, True]


@pytest.mark.parametrize("at_sea", [False, True])
def test_the_nearest_coast_decides_even_outside_the_declared_bounds(tmp_path, at_sea):
    near, far = LineString([(-900, 8000), (900, 8000)]), LineString([(-40_000, -30_000), (40_000, -30_000)])
    ways = [(line if at_sea else line.reverse(), COAST) for line in (near, far)]
    path = write_xml(tmp_path / "map.osm", osm_elements(ways), (-500, -500, 700, 700))
    if at_sea:
        assert (cover_names(open_map(grid(), osm=path), grid()) == "sea").all()
    else:
        with pytest.raises(InputError, match="empty"):
            open_map(grid(), osm=path)


def test_a_box_wholly_inside_a_lake_is_water(tmp_path):
    path = write_geojson(tmp_path / "lake.geojson", [(box(*REACH), {"natural": "water"})])
    assert (cover_names(open_map(grid(), osm=path), grid()) == "water").all()


def test_a_wide_sea_has_no_cracks_and_no_key(tmp_path):
    island = LineString(shapely.Point(0, 0).buffer(1000, quad_segs=1500).exterior).reverse()
    source = opened(tmp_path, [(island, COAST)], reach=(-90_000, -90_000, 90_000, 90_000))
    geobox = grid(-20_000, 1100, size=40_000, res=80)
    layout = source.layout(geobox)
    assert len(np.unique(layout.regions)) > 1
    assert (cover_names(source, geobox) == "sea").all()
    assert not layout.keys.any()


def test_monaco_has_its_sea(real_data):
    def covers(*bounds):
        geobox = GeoBox.from_bbox(bounds, 4326, shape=(100, 100), tight=True)
        return cover_names(open_map(geobox, osm=real_data / "osm" / "monaco.osm.pbf"), geobox)

    assert (covers(7.438, 43.725, 7.446, 43.731) == "sea").all()
    assert (covers(7.4235, 43.7345, 7.4265, 43.7362) == "sea").mean() > 0.7
    town = covers(7.415, 43.733, 7.420, 43.738)
    assert "sea" not in town
    assert (town == "building").mean() > 0.2
