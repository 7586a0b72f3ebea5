import bz2
import gc
import gzip
import json
import os
import re
import resource
import sqlite3
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import PureWindowsPath

import geopandas
import numpy as np
import osmium
import pyogrio
import pytest
import shapely
from odc.geo.geobox import GeoBox
from odc.geo.geom import point
from shapely import LineString, box

from geogen.errors import InputError, OutputError
from geogen.osm.index import read_only_uri
from geogen.osm.opening import map_area, open_map
from geogen.osm.read.extracts import cataloguing
from tests.support.osm_maps import (
    TOWN,
    cover_at,
    cover_names,
    degrees,
    grid,
    opened,
    osm_elements,
    write_geojson,
    write_xml,
)
from tests.support.scripted_server import Reply, scripted_server

HOUSE = {"building": "yes"}


def xml(folder):
    return write_xml(folder / "town.osm", osm_elements(TOWN))


def geojson(folder):
    return write_geojson(folder / "town.geojson", TOWN)


def pbf(folder):
    with osmium.SimpleWriter(path := folder / "town.osm.pbf") as writer:
        osmium.apply(xml(folder), writer)
    return path


def compressed_xml(folder):
    (path := folder / "town.osm.bz2").write_bytes(bz2.compress(xml(folder).read_bytes()))
    return path


def unsorted_xml_with_no_suffix(folder):
    return write_xml(folder / "map", osm_elements(TOWN)[::-1])


def xml_drafted_in_an_editor(folder):
    return write_xml(folder / "Ma carte é.OSM", osm_elements(TOWN, first_id=-1000))


def overpass_elements(folder):
    elements = []
    for item in osmium.FileProcessor(xml(folder)):
        if item.is_node():
            element = {"type": "node", "lon": item.lon, "lat": item.lat}
        elif item.is_way():
            element = {"type": "way", "nodes": [node.ref for node in item.nodes]}
        else:
            members = [{"type": "way", "ref": member.ref, "role": member.role} for member in item.members]
            element = {"type": "relation", "members": members}
        elements.append(element | {"id": item.id, "tags": dict(item.tags)})
    return elements


def overpass_json(folder, elements=None):
    reply = {"version": 0.6, "elements": elements or overpass_elements(folder)}
    (path := folder / "export.json").write_text(json.dumps(reply))
    return path


def out_geom_json(folder):
    elements = overpass_elements(folder)
    places = {each["id"]: {"lon": each["lon"], "lat": each["lat"]} for each in elements if "lon" in each}
    ways = {each["id"]: each for each in elements if "nodes" in each}
    for way in ways.values():
        way["geometry"] = [places[node] for node in way["nodes"]]
    for member in (member for each in elements for member in each.get("members", ())):
        member["geometry"] = ways[member["ref"]]["geometry"]
    return overpass_json(folder, [each for each in elements if each["tags"]])


def out_geom_xml(folder):
    lines = []
    for each in json.loads(out_geom_json(folder).read_text())["elements"]:
        nodes = lambda part: "".join('<nd lat="{lat}" lon="{lon}"/>'.format(**at) for at in part["geometry"])  # noqa: E731
        inside = "".join(f"<tag k='{key}' v='{value}'/>" for key, value in each["tags"].items())
        for part in each.get("members", ()):
            inside += f'<member type="way" ref="{part["ref"]}" role="{part["role"]}">{nodes(part)}</member>'
        if "geometry" in each:
            inside += '<bounds minlon="1" minlat="1" maxlon="2" maxlat="2"/>' + nodes(each)
        place = ' lat="{lat}" lon="{lon}"'.format(**each) if "lat" in each else ""
        lines.append(f'<{each["type"]} id="{each["id"]}"{place}>{inside}</{each["type"]}>')
    return write_xml(folder / "geom.osm", lines)


def xml_with_deleted_objects(folder):
    gone = [(box(95, 5, 195, 195), HOUSE), (box(0, 0, 99, 99) - box(1, 1, 2, 2), HOUSE)]
    lines = osm_elements([*gone, (shapely.Point(5, 5), {"natural": "tree"})], first_id=5000)
    marks = [" action='delete' id", ' visible="false" id']
    marked = [line.replace(" id", marks[number % 2], 1) for number, line in enumerate(lines)]
    return write_xml(folder / "edited.osm", [*osm_elements(TOWN), *marked])


def drafted_pbf(folder):
    with osmium.SimpleWriter(path := folder / "drafted.pbf") as writer:
        osmium.apply(osmium.io.File(xml_drafted_in_an_editor(folder), "osm"), writer)
    return path


def pbf_with_located_ways(folder):
    path = folder / "located.pbf"
    with osmium.SimpleWriter(osmium.io.File(path, "pbf,locations_on_ways=true")) as writer:
        for item in osmium.FileProcessor(xml(folder)).with_locations():
            if item.tags or not item.is_node():
                writer.add(item)
    return path


def carelessly_typed():
    return [
        (shape, {f" {key.title()}": f"{value.upper().replace('_', ' ')} " for key, value in tags.items()})
        for shape, tags in TOWN
    ]


def xml_typed_carelessly(folder):
    return write_xml(folder / "typed.osm", osm_elements(carelessly_typed()))


def nested_tags_typed_carelessly(folder):
    return write_geojson(
        folder / "typed.geojson", [(shape, {"Tags": tags}) for shape, tags in carelessly_typed()]
    )


def utf_16_xml(folder):
    path = xml(folder)
    path.write_text(path.read_text("utf-8"), "utf-16")
    return path


def gzipped(write):
    def compressed(folder):
        path = write(folder)
        (packed := path.with_name(f"{path.name}.gz")).write_bytes(gzip.compress(path.read_bytes()))
        return packed

    compressed.__name__ = f"gzipped_{write.__name__}"
    return compressed


def zipped_xml(folder):
    with zipfile.ZipFile(path := folder / "town.zip", "w") as archive:
        archive.write(xml(folder), "export/town.osm")
    return path


def overlapping_files(folder):
    return [write_xml(folder / "a.osm", osm_elements(TOWN[:6])), xml(folder)]


def a_file_and_a_frame(folder):
    return [write_geojson(folder / "a.geojson", TOWN[:5]), frame(folder)[5:]]


def geoparquet(folder):
    frame(folder).to_crs(3857).to_parquet(path := folder / "town.parquet")
    return path


def frame(folder):
    return geopandas.GeoDataFrame(
        [tags for _, tags in TOWN], geometry=[degrees(geometry) for geometry, _ in TOWN], crs=4326
    )


def projected_geopackage_with_typed_columns(folder):
    table = frame(folder).to_crs(3035).astype({"lanes": float, "width": float})
    table["tunnel"] = table["tunnel"] == "yes"
    table = table.rename(columns={"building": "BUILDING"}).set_geometry(table.force_3d(300))
    for kind, layer in table.groupby(table.geom_type):
        layer.to_file(folder / "town.gpkg", layer=kind)
    return folder / "town.gpkg"


def geopackage_as_ogr2ogr_writes_it(folder):
    source = xml(folder)
    for layer in ("points", "lines", "multipolygons"):
        pyogrio.read_dataframe(source, layer=layer).to_file(folder / "town.gpkg", layer=layer)
    return folder / "town.gpkg"


def geojson_with_nested_tags_and_a_bom(folder):
    path = write_geojson(folder / "town.json", [(shape, {"tags": tags}) for shape, tags in TOWN])
    path.write_text(path.read_text("utf-8"), "utf-8-sig")
    return path


def drawn(osm):
    layout = open_map(grid(), osm=osm).layout(grid())
    return [column[layout.regions] for column in (layout.covers, layout.areas, layout.heights)]


def ids(source):
    return sorted(source.data.features([(-180, -90, 180, 90)]).ids)


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return drawn(xml(tmp_path_factory.mktemp("town")))


def test_the_town_is_drawn_as_tagged(tmp_path):
    source = open_map(grid(), osm=pbf(tmp_path))
    expected = {
        **{(20, 20): "water", (50, 50): "farmland", (150, 30): "grass", (109.5, 30): "hedge"},
        **{(30, 130): "building", (75, 135): "apron", (80, 109): "major_road", (100, 30): "farmland"},
        **{(155, 177): "track", (150, 135): "farmland", (165, 135): "minor_road", (10, 175): "hedge"},
        **{(35, 175): "farmland", (150, 78): "water", (80, 175): "hedge"},
    }
    assert {place: cover_at(source, *place) for place in expected} == expected


@pytest.mark.parametrize(
    "write",
    [
        *(pbf, compressed_xml, unsorted_xml_with_no_suffix, xml_drafted_in_an_editor, overpass_json, geojson),
        *(frame, projected_geopackage_with_typed_columns, geopackage_as_ogr2ogr_writes_it),
        *(
            geojson_with_nested_tags_and_a_bom,
            out_geom_json,
            out_geom_xml,
            xml_with_deleted_objects,
            drafted_pbf,
        ),
        *(pbf_with_located_ways, xml_typed_carelessly, nested_tags_typed_carelessly, utf_16_xml, zipped_xml),
        *(overlapping_files, a_file_and_a_frame, geoparquet),
        *map(
            gzipped,
            (
                pbf,
                xml,
                xml_with_deleted_objects,
                geojson,
                out_geom_json,
                projected_geopackage_with_typed_columns,
            ),
        ),
    ],
)
def test_every_format_gives_the_same_samples(tmp_path, write, town):
    for found, expected in zip(drawn(write(tmp_path)), town, strict=True):
        assert np.array_equal(found, expected)


@pytest.mark.parametrize("write", [pbf, out_geom_xml, geopackage_as_ogr2ogr_writes_it, overlapping_files])
def test_an_object_has_one_id_in_every_format_and_comes_once(tmp_path, write):
    found, expected = (ids(open_map(grid(), osm=each(tmp_path))) for each in (write, xml))
    assert found == expected
    assert {"relation/1", "way/1"} <= set(found)


def test_distant_files_cover_their_own_ground_and_give_the_area(tmp_path):
    maps = [
        write_geojson(tmp_path / f"{x}.geojson", [(box(x, 0, x + 9, 9), HOUSE)], (x, 0, x + 50, 200))
        for x in (0, 150)
    ]
    assert open_map(grid(), osm=maps).covered(grid())[100, [25, 100, 175]].tolist() == [True, False, True]
    assert map_area(maps).degrees == pytest.approx(degrees(box(0, 0, 200, 200)).bounds, abs=1e-6)
    assert map_area(xml(tmp_path)).degrees == pytest.approx(degrees(TOWN[0][0]).bounds, abs=1e-6)
    assert map_area(None) is None


@pytest.mark.parametrize("write", [pbf, geojson, overpass_json, gzipped(geojson)])
def test_a_full_disk_is_not_blamed_on_the_map(tmp_path, write):
    path, limits = write(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        with pytest.raises(OutputError, match=r"disk|File too large"):
            open_map(grid(), osm=path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    gc.collect()  # osmium's failed writers abort the process when they are freed
    assert cover_at(open_map(grid(), osm=path), 30, 130) == "building"


def test_the_address_of_an_index_on_a_share_has_no_host():
    share = PureWindowsPath(r"\\nas\gis\Köln #1\a.sqlite")
    assert re.fullmatch(r"file:[^/?#]+\?[^/?#]+", read_only_uri(share))
    with (
        pytest.raises(sqlite3.Error, match="unable to open"),
        closing(sqlite3.connect(read_only_uri(share), uri=True)),
    ):
        pass


@pytest.mark.parametrize("share", [0, 0.5, 0.97])
@pytest.mark.parametrize(
    "write", [pbf, xml, compressed_xml, overpass_json, geojson, gzipped(geojson), geoparquet, zipped_xml]
)
def test_a_truncated_file_is_a_plain_error_every_time(tmp_path, write, share):
    path = write(tmp_path)
    os.truncate(path, int(path.stat().st_size * share))
    for _ in range(2):
        with pytest.raises(InputError, match=r"cut short|not a whole"):
            open_map(grid(), osm=path, allow_empty=True)


@pytest.mark.parametrize("ways", [0, 8000])
def test_a_pbf_cut_between_blocks_is_an_error(tmp_path, ways):
    with osmium.SimpleWriter(path := tmp_path / "nodes.osm.pbf") as writer:
        lines = [f"n{n + 1} x13.89 y49.64\n" for n in range(24_000)] + [
            f"w{n + 1} Nn1,n2\n" for n in range(ways)
        ]
        osmium.apply(osmium.io.FileBuffer("".join(lines).encode(), "opl"), writer)
    with pytest.raises(InputError, match="ends before its ways"):
        open_map(grid(), osm=path, allow_empty=True)


def test_an_editors_file_covers_all_its_downloads(tmp_path):
    elsewhere = '<bounds minlon="1" minlat="1" maxlon="2" maxlat="2"/>'
    path = write_xml(tmp_path / "map.osm", [elsewhere, *osm_elements(TOWN)], (0, 0, 50, 50))
    assert open_map(grid(), osm=path).covered(grid()).all()


@pytest.mark.parametrize("name", ["a!b.geojson", "100% #1; é.geojson", "MAP.GEOJSON"])
def test_any_file_name_will_do(tmp_path, name):
    assert cover_at(open_map(grid(), osm=write_geojson(tmp_path / name, TOWN)), 30, 130) == "building"
    package = geopackage_as_ogr2ogr_writes_it(tmp_path).rename(tmp_path / f"{name}.gpkg")
    assert cover_at(open_map(grid(), osm=package), 30, 130) == "building"


def test_a_map_across_the_antimeridian(tmp_path):
    halves = [box(179.99, -17.01, 180, -16.99), box(-180, -17.01, -179.99, -16.99)]
    table = geopandas.GeoDataFrame({"natural": ["wood", "water"]}, geometry=halves, crs=4326)
    x, y = point(180, -17, 4326).to_crs(32760).coords[0]
    geobox = GeoBox.from_bbox((x - 100, y - 100, x + 100, y + 100), 32760, resolution=2)
    source = open_map(geobox, osm=table)
    names = cover_names(source, geobox)
    assert (names[:, :90] == "forest").all()
    assert (names[:, -90:] == "water").all()
    assert source.covered(geobox).all()
    assert map_area(table).km2 == pytest.approx(4.7, abs=0.1)


def test_overpass_gives_what_a_file_does_and_covers_only_its_download(tmp_path):
    with scripted_server(Reply(overpass_json(tmp_path).read_bytes())) as server:
        source = open_map(grid(), osm=None, overpass_url=server.url)
        assert open_map(grid(), osm=None, overpass_url=server.url).fingerprint == source.fingerprint
    assert ids(source) == ids(open_map(grid(), osm=xml(tmp_path)))
    assert source.covered(grid(-300, -300, size=800, res=10)).all()
    assert not source.covered(grid(2000, 0)).any()


def test_an_empty_reply_from_overpass_is_an_empty_map():
    with scripted_server({"elements": []}) as server, pytest.raises(InputError, match="empty"):
        open_map(grid(), osm=None, overpass_url=server.url)


def test_a_saved_overpass_timeout_is_not_a_map(tmp_path):
    remark = '<remark> runtime error: Query timed out in "query" </remark>'
    with pytest.raises(InputError, match="stopped early"):
        open_map(grid(), osm=write_xml(tmp_path / "map.osm", [*osm_elements(TOWN), remark]))


def test_unusable_inputs_name_their_fault(tmp_path):
    projected = frame(tmp_path).to_crs(3857).set_crs(None, allow_override=True)
    (tmp_path / "empty").mkdir()
    (tmp_path / "page.osm").write_text("<!DOCTYPE html><html>Too many requests</html>")
    (tmp_path / "edits.osc").write_text('<osmChange version="0.6"/>')
    bare_ways = [line for line in osm_elements(TOWN) if line.startswith("<way")]
    (tmp_path / "centres.json").write_text('{"elements": [{"type": "way", "id": 1, "center": {}}]}')
    for osm, message in [
        (tmp_path / "page.osm", "web page"),
        (tmp_path / "edits.osc", "list of changes"),
        (write_xml(tmp_path / "ways.osm", bare_ways), "none of their nodes"),
        (tmp_path / "centres.json", "out geom"),
        (tmp_path / "absent.pbf", "does not exist"),
        (tmp_path / "empty", "is a folder"),
        (
            write_geojson(tmp_path / "plain.geojson", [(box(0, 0, 9, 9), {"use": "park"})]),
            "no OSM tags.*--add",
        ),
        (projected, "coordinate system"),
        (box(0, 0, 1, 1), "GeoDataFrame"),
    ]:
        with pytest.raises(InputError, match=message):
            open_map(grid(), osm=osm)


def test_invalid_and_missing_geometries_are_mended_or_reported(tmp_path, caplog):
    bow_tie = shapely.Polygon([(0, 0), (100, 100), (100, 0), (0, 100)])
    nested = shapely.GeometryCollection(
        [shapely.MultiPolygon([box(150, 150, 170, 170)]), shapely.Point(1, 1)]
    )
    flat = shapely.Polygon([(0, 180), (50, 180), (0, 180), (0, 180)])
    path = write_geojson(tmp_path / "map.geojson", [(shape, HOUSE) for shape in (bow_tie, nested, flat)])
    content = json.loads(path.read_text())
    content["features"].append({"type": "Feature", "properties": HOUSE, "geometry": None})
    path.write_text(json.dumps(content))
    assert (cover_names(open_map(grid(), osm=path), grid()) == "building").sum() / 4 == pytest.approx(
        5400, rel=0.02
    )
    assert "no readable geometry" in caplog.text


def test_ways_cut_by_an_extract_keep_what_is_left(tmp_path):
    road = LineString([(0, 20), (60, 20), (100, 900), (140, 20), (200, 20)])
    wood = shapely.Polygon([(0, 100), (200, 100), (200, 200), (100, 901), (0, 200)])
    elements = osm_elements([(road, {"highway": "primary"}), (wood, {"natural": "wood"})])
    kept = [line for line in elements if not line.startswith(('<node id="3"', '<node id="9"'))]
    source = open_map(grid(), osm=write_xml(tmp_path / "map.osm", kept))
    assert [cover_at(source, x, 20) == "major_road" for x in (30, 100, 170)] == [True, False, True]
    assert cover_at(source, 100, 150) == "forest"


def test_a_lake_without_its_outline_is_reported_on_every_run(tmp_path, caplog):
    elements = [line for line in osm_elements(TOWN) if not line.startswith('<way id="2"')]
    path = write_xml(tmp_path / "map.osm", elements)
    open_map(grid(), osm=path)
    caplog.clear()
    source = open_map(grid(), osm=path)
    assert "lack their outlines" in caplog.text
    assert cover_at(source, 50, 50) == "farmland"  # its island is not mistaken for the lake


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("as_xml", [False, True])
def test_coverage_is_the_declared_bounds_or_else_the_features_extent(tmp_path, declared, as_xml):
    features = [(box(-20, -20, 50, 220), HOUSE), (LineString([(0, 0), (150, 0)]), {"barrier": "fence"})]
    reach = (-20, -20, 100, 220) if declared else None
    if as_xml:
        path = write_xml(tmp_path / "map.osm", osm_elements(features), reach)
    else:
        path = write_geojson(tmp_path / "map.geojson", features, reach)
    source = open_map(grid(), osm=path)
    covered = source.covered(grid())
    assert covered.sum(axis=1) == pytest.approx(np.full(200, 100 if declared else 150), abs=5)
    assert covered[:, 0].all()
    assert np.array_equal(source.covered(grid()[50:90, 80:180]), covered[50:90, 80:180])
    with pytest.raises(InputError, match=r"does not cover the box X.*longitude first"):
        open_map(grid(400, 0), osm=path, allow_empty=True, label="the box X")


def test_an_empty_map_names_its_location_unless_allowed(tmp_path):
    around = LineString([(-300, -300), (500, -300), (500, 500)])
    path = write_geojson(tmp_path / "map.geojson", [(around, {"highway": "primary"}), TOWN[6]])
    with pytest.raises(InputError, match=r"empty.*49\.6\d+°N 13\.8\d+°E.*--allow-empty"):
        open_map(grid(), osm=path)
    assert (cover_names(open_map(grid(), osm=path, allow_empty=True), grid()) == "unmapped").all()


def test_a_map_is_read_once_even_by_runs_at_the_same_time(tmp_path, monkeypatch):
    path, reads, make = pbf(tmp_path), [], cataloguing.make_catalogue
    monkeypatch.setattr(cataloguing, "make_catalogue", lambda *args: reads.append(args[0]) or make(*args))
    with ThreadPoolExecutor(4) as pool:
        sources = list(pool.map(lambda _: open_map(grid(), osm=path), range(4)))
    path.chmod(0o444)
    open_map(grid(), osm=path)
    assert reads == [path]
    assert {cover_at(source, 30, 130) for source in sources} == {"building"}


def test_a_changed_file_is_read_again(tmp_path):
    before = opened(tmp_path, [(box(0, 0, 99, 99), {"natural": "wood"})])
    after = opened(tmp_path, [(box(0, 0, 99, 99), {"natural": "sand"})])
    assert before.fingerprint != after.fingerprint
    assert cover_at(after, 50, 50) == "bare"


def test_a_worker_with_its_own_cache_indexes_the_file_itself(tmp_path, monkeypatch):
    source = open_map(grid(), osm=xml(tmp_path))
    source.data.mapped.index.path.unlink()
    monkeypatch.setenv("GEOGEN_CACHE", str(tmp_path / "elsewhere #1"))
    assert cover_at(source, 30, 130) == "building"


def test_a_warm_start_imports_no_table_library(tmp_path):
    open_map(grid(), osm=(path := geojson(tmp_path)))
    code = f"""
import sys
import zipfile
from tests.support.osm_maps import grid, open_map
open_map(grid(), osm={str(path)!r}).picture(grid())
print([name for name in ("pandas", "pyogrio", "osmium") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize(
    ("name", "bounds", "cover"),
    [
        ("sao-paulo.osm.pbf", (-46.645, -23.555, -46.635, -23.545), "major_road"),
        ("perth.osm", (115.86, -32.011, 115.954, -31.935), "major_road"),
        ("koeln-overpass.json", (6.968, 50.938, 6.976, 50.942), "footway"),
    ],
)
def test_real_files(real_data, name, bounds, cover):
    geobox = GeoBox.from_bbox(bounds, 4326, shape=(300, 300), tight=True)
    assert cover in cover_names(open_map(geobox, osm=real_data / "osm" / name), geobox)
