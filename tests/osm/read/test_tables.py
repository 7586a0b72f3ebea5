import shutil

import geopandas
import numpy as np
import osmnx
import pytest
from shapely import LineString, Point, box

from geogen.osm.opening import open_map
from geogen.osm.read.spelling import clean
from tests.support.osm_maps import TOWN, cover_at, cover_names, degrees, grid, osm_elements, write_xml

STREETS = [
    (LineString([(10, 50), (60, 55), (100, 50)]), {"highway": "residential"}),
    (LineString([(100, 50), (110, 50)]), {"highway": "residential", "tunnel": "building_passage"}),
    (LineString([(110, 50), (150, 45), (190, 50)]), {"highway": "unclassified"}),
    (LineString([(10, 10), (10, 50), (10, 190)]), {"highway": "primary", "lanes": "4"}),
    (LineString([(10, 190), (190, 190)]), {"highway": "footway"}),
    (LineString([(10, 10), (5, 5)]), {"highway": "primary", "tunnel": "yes", "oneway": "yes"}),
]


def geopackage(graph, path):
    osmnx.save_graph_geopackage(graph, path)
    return path


def graphml(graph, path):
    osmnx.save_graphml(graph, path)
    return path


def geojson(graph, path):
    osmnx.graph_to_gdfs(graph, nodes=False).to_file(path, driver="GeoJSON")
    return path


@pytest.mark.parametrize(
    "keep",
    [
        lambda graph, path: graph,
        lambda graph, path: osmnx.project_graph(graph),
        lambda graph, path: osmnx.graph_to_gdfs(graph),
        lambda graph, path: geopackage(graph, path.with_suffix(".gpkg")),
        graphml,
        geojson,
    ],
)
def test_an_osmnx_graph_keeps_the_streets_that_it_joined(tmp_path, keep):
    whole = osmnx.graph_from_xml(write_xml(tmp_path / "map.osm", osm_elements(STREETS[:4])), retain_all=True)
    assert any(isinstance(kind, list) for *_, kind in whole.edges(data="highway"))
    source = open_map(grid(), osm=keep(whole, tmp_path / "saved"))
    found = [cover_at(source, *place) for place in [(60, 55), (150, 45), (10, 120)]]
    assert found == ["minor_road", "minor_road", "major_road"]
    assert sorted(source.data.features([(-180, -90, 180, 90)]).ids) == ["way/1", "way/4", "way/4"]


def test_an_osmnx_frame_gives_what_its_file_does(tmp_path):
    path = write_xml(tmp_path / "map.osm", osm_elements(TOWN))
    table = osmnx.features_from_xml(path)
    table.to_file(tmp_path / "saved.gpkg")
    expected, *others = (
        open_map(grid(), osm=osm).layout(grid()) for osm in (path, table, tmp_path / "saved.gpkg")
    )
    for found in others:
        assert np.array_equal(found.covers[found.regions], expected.covers[expected.regions])
        assert np.array_equal(found.keys[found.regions], expected.keys[expected.regions])


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"highway": "['unclassified', 'tertiary']"}, {"highway": "tertiary"}),
        ({"highway": '[ "steps", "proposed" ]'}, {"highway": "steps"}),
        ({"highway": np.array(["path", "service"])}, {"highway": "service"}),
        ({"highway": "(2:path,service)", "lanes": "(2:3,2)"}, {"highway": "service", "lanes": "2"}),
        ({"LANDUSE ": "unheard of; Village Green", "name": "x"}, {"landuse": "village_green"}),
        ({"building_l": 3, "tunnel": "F", "bridge": float("nan")}, {"building:levels": "3", "tunnel": "no"}),
    ],
)
def test_tags_are_read_as_tables_store_them(given, expected):
    assert clean(given) == expected


ROAD = {"oneway": "B", "tunnel": "F", "bridge": "F", "layer": 0}
GEOFABRIK = {
    "landuse_a": [(box(-9, -9, 209, 99), {"fclass": "residential"}, {"landuse": "residential"})],
    "water_a": [(box(-9, 150, 50, 209), {"fclass": "riverbank"}, {"waterway": "riverbank"})],
    "pois_a": [(box(60, 150, 99, 209), {"fclass": "graveyard"}, {"amenity": "grave_yard"})],
    "traffic_a": [(box(110, 150, 140, 190), {"fclass": "parking_underground"}, {"parking": "underground"})],
    "natural": [(Point(170, 170), {"fclass": "tree"}, {"natural": "tree"})],
    "buildings_a": [
        (box(20, 20, 60, 40), {"fclass": "building", "type": "greenhouse"}, {"building": "greenhouse"})
    ],
    "roads": [
        (LineString([(0, 60), (200, 60)]), ROAD | {"fclass": "residential"}, {"highway": "residential"}),
        (
            LineString([(0, 80), (200, 80)]),
            ROAD | {"fclass": "primary", "oneway": "F"},
            {"highway": "primary", "oneway": "yes"},
        ),
        (
            LineString([(0, 110), (200, 110)]),
            ROAD | {"fclass": "track_grade1"},
            {"highway": "track", "tracktype": "grade1"},
        ),
        (
            LineString([(0, 130), (200, 130)]),
            ROAD | {"fclass": "trunk", "tunnel": "T"},
            {"highway": "trunk", "tunnel": "yes"},
        ),
    ],
}


def test_geofabriks_shapefiles_are_drawn_as_their_tags_are(tmp_path):
    (folder := tmp_path / "Köln" / "free").mkdir(parents=True)
    for layer, rows in GEOFABRIK.items():
        shapes, columns, _ = zip(*rows, strict=True)
        table = geopandas.GeoDataFrame(list(columns), geometry=list(map(degrees, shapes)), crs=4326)
        table.assign(osm_id="7").to_file(folder / f"gis_osm_{layer}_free_1.shp")
    tagged = [(shape, tags) for rows in GEOFABRIK.values() for shape, _, tags in rows]
    expected = cover_names(open_map(grid(), osm=write_xml(tmp_path / "a.osm", osm_elements(tagged))), grid())
    assert {"residential", "water", "cemetery", "hedge", "greenhouse", "service_road"} <= set(expected.flat)
    archive = shutil.make_archive(tmp_path / "free.shp", "zip", folder.parent)
    for osm in (folder, archive, sorted(folder.glob("*.shp"))):
        assert np.array_equal(cover_names(open_map(grid(), osm=osm), grid()), expected)
