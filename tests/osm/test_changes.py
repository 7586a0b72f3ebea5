import pickle
from dataclasses import replace

import geopandas
import numpy as np
import pytest
from shapely import LineString, Point, box

from geogen.errors import InputError
from geogen.osm.opening import map_area, open_map
from geogen.osm.read import files
from tests.support.osm_maps import TOWN, cover_at, cover_names, degrees, grid, write_geojson

WORLD = [(-180, -90, 180, 90)]


def layer(*shapes, crs=3035, **columns):
    return geopandas.GeoDataFrame(columns, geometry=list(map(degrees, shapes)), crs=4326).to_crs(crs)


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return write_geojson(tmp_path_factory.mktemp("town") / "town.geojson", TOWN)


def test_layers_are_drawn_as_their_covers_above_the_map(tmp_path, town):
    layer(box(15, 15, 35, 35), box(70, 95, 90, 115)).to_file(tmp_path / "a=b.gpkg")
    layer(LineString(box(150, 100, 190, 110).exterior)).to_file(tmp_path / "cad.fgb")
    (tmp_path / "trees.csv").write_text(
        "name,Longitude,Latitude\noak,{},{}\n".format(*degrees(Point(50, 50)).coords[0])
    )
    add = [
        f"building={tmp_path / 'a=b.gpkg'}",
        f"Forest = {tmp_path / 'cad.fgb'}",
        f"hedge={tmp_path / 'trees.csv'}",
        ("minor road", layer(LineString([(0, 70), (200, 70)])).geometry),
    ]
    source = pickle.loads(pickle.dumps(open_map(grid(), osm=town, add=add)))
    expected = {(20, 20): "building", (80, 104): "building", (170, 105): "forest", (50, 50): "hedge"}
    expected |= {(50, 71): "minor_road", (50, 75): "water"}
    assert {place: cover_at(source, *place) for place in expected} == expected
    assert source.fingerprint != open_map(grid(), osm=town).fingerprint
    assert cover_at(replace(source, data=source.data.unchanged()), 20, 20) == "water"


def test_a_removal_clears_what_is_within_it_and_leaves_no_sliver(town):
    house = TOWN[3][0]
    source = open_map(grid(), osm=town, remove=[layer(box(0, 0, 30, 110)), layer(house - box(0, 0, 18, 200))])
    names = cover_names(source, grid())
    assert not {"water", "major_road"} & set(names[:, :40].flat)
    assert "building" not in names
    assert [cover_at(source, *place) for place in [(35, 20), (60, 103)]] == ["water", "major_road"]
    assert np.array_equal(cover_names(source, grid(20, 20, size=50)), names[260:360, 40:140])


def test_the_changes_are_polygons_as_wide_as_they_are_drawn():
    add = {"building": layer(box(0, 0, 10, 10)), "minor_road": [layer(LineString([(0, 50), (200, 50)]))]}
    source = open_map(grid(), no_map=True, add=add, remove=layer(box(0, 100, 20, 120)))
    areas = geopandas.GeoSeries(source.data.changes(), crs=4326).to_crs(32633).area
    assert areas.tolist() == pytest.approx([100, 200 * 5.5 + 24, 400], rel=0.02)
    assert source.covered(grid(9000, 0)).all()
    assert source.credit == ""
    assert map_area(None, add).km2 == pytest.approx(0.01, rel=0.1)


@pytest.mark.parametrize("large", [False, True])
def test_overtures_buildings_fill_a_thin_map(tmp_path, monkeypatch, large):
    if large:
        monkeypatch.setattr(files, "_LARGE_EXTRACT", 0)
        monkeypatch.setattr(files, "_LARGE_TABLE", 0)
    buildings = layer(
        *(box(x, 100, x + 20, 120) for x in (10, 50, 90, 9000)),
        crs=4326,
        id=["08b1", "08b2", "08b3", "08b4"],
        height=[21.5, None, None, 5],
        num_floors=[2, 4, None, None],
        is_underground=[False, False, True, False],
        sources=[[{"dataset": "Microsoft ML Buildings"}]] * 4,
    )
    buildings.to_parquet(path := tmp_path / "buildings.parquet", write_covering_bbox=True)
    thin = write_geojson(tmp_path / "thin.geojson", [(LineString([(0, 0), (50, 9)]), {"highway": "track"})])
    source = open_map(grid(), osm=thin, add={"building": path})
    found = source.data.additions.index.features(WORLD)
    assert dict(zip(found.ids, found.heights, strict=True)) == {"08b1": 21.5, "08b2": 13} | (
        {} if large else {"08b4": 5}
    )
    assert source.covered(grid(50, 105, size=5)).all()
    assert "Overture" in source.credit
    assert cover_at(source, 9010, 110) == "building"


def test_faults_are_named(tmp_path, town, caplog):
    plan = tmp_path / "plan.gpkg"
    layer(box(0, 0, 9, 9)).to_file(plan, layer="houses")
    layer(LineString([(0, 0), (9, 9)])).to_file(plan, layer="roads")
    for options, message in [
        ({"add": f"bulding={plan}"}, "no cover 'bulding'.*beach, building"),
        ({"add": [str(plan)]}, "COVER=FILE"),
        ({"add": layer(Point(0, 0))}, "COVER=FILE"),
        ({"add": "water=absent.shp"}, "no file absent.shp.*--add"),
        ({"add": f"building={plan}"}, "houses, roads.*layername"),
        ({"add": f"building={plan}|layername=barns"}, "barns.*houses, roads"),
        ({"remove": f"{plan}|layername=roads"}, "no polygon"),
        ({"remove": layer(box(0, 0, 9, 9)).set_crs(None, allow_override=True)}, "coordinate system"),
        ({"no_map": True}, "--osm and --no-map"),
    ]:
        with pytest.raises(InputError, match=message):
            open_map(grid(), osm=town, **options)
    open_map(grid(), osm=town, add=f"building={plan}|layername=houses", remove=layer(box(900, 0, 999, 9)))
    assert [record.message[:35] for record in caplog.records] == ["Nothing in the GeoDataFrame lies in"]
