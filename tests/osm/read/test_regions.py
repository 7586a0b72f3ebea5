"""A large extract is read by region, and must draw as it does when read whole."""

import numpy as np
import osmium
import pytest
import shapely
from odc.geo.geobox import GeoBox
from shapely import LineString, box

from geogen.osm.opening import open_map
from geogen.osm.read import files
from geogen.osm.read.extracts import cataloguing
from tests.support.osm_maps import TOWN, cover_at, cover_names, grid, osm_elements, write_xml

KM = 1000
COAST = {"natural": "coastline"}
SHORE = [(x * KM, 30 * KM + 2 * KM * np.sin(x / 3)) for x in range(70, -71, -1)]
PROVINCE = [
    *TOWN[1:],
    (box(-20 * KM, -20 * KM, 20 * KM, 20 * KM) - box(8 * KM, 8 * KM, 15 * KM, 15 * KM), {"natural": "wood"}),
    (box(-45 * KM, -45 * KM, -25 * KM, -25 * KM), {"natural": "water"}),
    (LineString([(-40 * KM, -5 * KM), (40 * KM, -5 * KM)]), {"highway": "trunk"}),
    *((LineString(SHORE[first : first + 11]), COAST) for first in range(0, 140, 10)),
    (LineString(box(0, 40 * KM, 9 * KM, 49 * KM).exterior), COAST),
]
PLACES = {
    (30, 130): "building",
    (-9 * KM, 9 * KM): "forest",
    (11 * KM, 11 * KM): "unmapped",
    (-35 * KM, -35 * KM): "water",
    (30 * KM, -5 * KM): "major_road",
    (-30 * KM, 48 * KM): "sea",
    (4500, 44_500): "unmapped",
    (0, 30_500): "sea",
    (0, 29_500): "unmapped",
}


@pytest.fixture(autouse=True)
def every_extract_is_large(monkeypatch):
    monkeypatch.setattr(files, "_LARGE_EXTRACT", 0)
    monkeypatch.setattr(cataloguing, "_LARGE_BYTES", 0)


@pytest.mark.parametrize("broken_coast", [False, True])
def test_a_region_has_the_polygons_around_it_and_the_sea(tmp_path, broken_coast):
    features = [
        each for number, each in enumerate(PROVINCE) if not (broken_coast and number == len(PROVINCE) - 5)
    ]
    path = write_xml(tmp_path / "map.osm", osm_elements(features), (-50 * KM, -50 * KM, 50 * KM, 50 * KM))
    for place, cover in PLACES.items():
        source = open_map(grid(*place), osm=path, allow_empty=True)
        assert source.data.mapped.region is not None
        assert cover_at(source, *place) == cover


def test_a_window_beyond_the_region_reads_its_own(tmp_path):
    source = open_map(grid(), osm=write_xml(tmp_path / "map.osm", osm_elements(PROVINCE)))
    assert not len(source.data.mapped.index.features([(0, 0, 13.5, 49.4)]))
    assert cover_at(source, -35 * KM, -35 * KM) == "water"


def test_a_pbf_may_have_its_ways_before_its_nodes(tmp_path):
    with osmium.SimpleWriter(path := tmp_path / "unsorted.pbf") as writer:
        osmium.apply(write_xml(tmp_path / "map.osm", osm_elements(TOWN)[::-1]), writer)
    source = open_map(grid(), osm=path)
    assert [cover_at(source, *place) for place in [(30, 130), (20, 20), (80, 175)]] == [
        "building",
        "water",
        "hedge",
    ]


def test_the_coast_of_one_file_floods_the_ground_of_another(tmp_path):
    coast = write_xml(tmp_path / "coast.osm", osm_elements([(LineString([(0, 0), (900, 9)]), COAST)]))
    pier = write_xml(tmp_path / "pier.osm", osm_elements([(shapely.Point(0, -20 * KM), {"natural": "rock"})]))
    assert cover_at(open_map(grid(300, -15 * KM), osm=[coast, pier]), 300, -15 * KM) == "sea"


def test_monaco_by_region_is_monaco(real_data, monkeypatch):
    harbour = GeoBox.from_bbox((7.424, 43.732, 7.430, 43.736), 4326, shape=(200, 200), tight=True)
    by_region = cover_names(open_map(harbour, osm=real_data / "osm" / "monaco.osm.pbf"), harbour)
    monkeypatch.undo()
    assert np.array_equal(
        by_region, cover_names(open_map(harbour, osm=real_data / "osm" / "monaco.osm.pbf"), harbour)
    )
    assert {"sea", "building"} <= set(by_region.flat)
