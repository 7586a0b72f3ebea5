import json
import subprocess
import sys

import numpy as np
import pytest
import rasterio
from odc.geo.geobox import GeoBox

import geogen
from geogen.errors import InputError, OutputError, SourceError
from tests.support.stac_server import CLOUD, VEGETATION, ground, tile_grid

BOX = {"bbox": (500_145, 4_999_443, 500_638, 4_999_937), "bbox_crs": "EPSG:32633"}
WEST, EAST = np.s_[:, :20], np.s_[:, 20:]


@pytest.fixture
def fetch(stac, tmp_path):
    """Fetches to a file, and returns it open."""
    opened = []

    def run(**options):
        out = tmp_path / f"scene{len(opened)}.tif"
        geogen.fetch(**{"date": "2024", "catalog": stac.url, **BOX, **options}, out=out, as_array=False)
        opened.append(rasterio.open(out))
        return opened[-1]

    yield run
    for file in opened:
        file.close()


def worst_error(scene):
    """Of the reflectance, against the ground, in digital numbers."""
    grid = GeoBox.from_rio(scene)
    bands = zip(scene.read(), scene.descriptions[:-1], scene.scales, scene.offsets, strict=False)
    return max(
        np.abs((dn * scale + offset) * 1e4 - ground(grid, name)).max() for dn, name, scale, offset in bands
    )


def test_the_file_keeps_the_native_grid_and_says_what_it_holds(stac, fetch):
    item = stac.add()
    scene = fetch()
    assert (scene.crs.to_epsg(), scene.res) == (32633, (10, 10))
    assert tuple(scene.bounds) == (500_140, 4_999_440, 500_640, 4_999_940)
    assert scene.descriptions == ("B04", "B03", "B02", "B08", "SCL")
    assert (scene.scales, scene.offsets) == ((1e-4,) * 4 + (1,), (-0.1,) * 4 + (0,))
    assert (scene.nodata, scene.tags(ns="IMAGE_STRUCTURE")["LAYOUT"]) == (0, "COG")
    assert worst_error(scene) < 1e-6
    assert (scene.read(5) == VEGETATION).all()
    tags = scene.tags()
    assert (tags["ACQUISITION_DATE"], tags["CLOUD_COVER"]) == ("2024-06-15", "0.0")
    assert item["id"] in tags["SOURCES"]
    assert "Copernicus Sentinel data 2024" in tags["CREDITS"]


@pytest.mark.parametrize("baseline", ["02.14", "04.00", "05.09"])
@pytest.mark.parametrize("style", ["collection-1", "legacy", "planetary", "copernicus", "harmonized"])
def test_every_convention_gives_the_same_reflectance(stac, fetch, style, baseline):
    stac.add("2019-06-15", style=style, baseline=baseline)  # an old date must not decide
    assert worst_error(fetch(date="2019", bands="red")) < 1e-6


def test_scenes_with_an_unknown_offset_are_never_used(stac, fetch):
    stac.add("2024-06-01", style="unflagged")
    del stac.add("2024-06-02", style="planetary")["properties"]["s2:processing_baseline"]
    with pytest.raises(SourceError, match=r"\+1000 offset"):
        fetch()
    stac.add("2024-06-03", cloud=np.s_[:8])
    assert fetch().tags()["ACQUISITION_DATE"] == "2024-06-03"


def test_collection_1_wins_over_its_legacy_twin(stac, fetch):
    twin, item = stac.add(style="legacy"), stac.add()
    assert fetch(catalog=None).tags()["SOURCES"] == f"earth-search: sentinel-2-c1-l2a/{item['id']}"
    assert not any(twin["id"] in path for path in stac.reads(".tif"))


def test_cloud_over_the_area_decides_and_not_over_the_tile(stac, fetch):
    stac.add("2024-06-01", cloud=np.s_[10:20, 10:20])
    stac.add("2024-06-06", cloud=np.s_[30:])
    stac.add("2023-06-06")
    assert fetch().tags()["ACQUISITION_DATE"] == "2024-06-06"
    assert len(stac.reads("B04.tif")) == 1


def test_a_clear_scene_ends_the_search(stac, fetch):
    for day in range(1, 6):
        stac.add(f"2024-06-0{day}", bands=["B04"])
    assert fetch(bands="B4").tags()["ACQUISITION_DATE"] == "2024-06-05"
    assert len(stac.reads("SCL.tif")) == 1


def test_a_polygon_is_judged_and_masked_by_its_own_ground(stac, fetch, tmp_path):
    ring = [[500_140, 4_999_940], [500_640, 4_999_940], [500_140, 4_999_440], [500_140, 4_999_940]]
    crs = {"type": "name", "properties": {"name": "EPSG:32633"}}
    (aoi := tmp_path / "aoi.geojson").write_text(
        json.dumps({"type": "Polygon", "coordinates": [ring], "crs": crs})
    )
    stac.add("2024-06-01", cloud=np.s_[6:9, 6:9])
    stac.add("2024-06-06", cloud=np.s_[20:, 20:])
    scene = fetch(bbox=None, bbox_crs=None, aoi=aoi)
    assert scene.tags()["ACQUISITION_DATE"] == "2024-06-06"
    assert scene.read()[:, 0, 0].all()
    assert not scene.read()[:, -1, -1].any()


def test_remaining_cloud_is_reported(stac, fetch, caplog):
    stac.add(cloud=WEST)
    scene = fetch()
    assert scene.tags()["CLOUD_COVER"] == "60.0"
    assert (scene.read(5) == CLOUD).mean() == 0.6
    assert "60% cloud" in caplog.text


def test_tiles_with_different_offsets_join_without_a_step(stac, fetch):
    stac.add(grid=tile_grid(left=499_320), style="legacy")
    stac.add(grid=tile_grid(left=500_400))
    scene = fetch()
    assert worst_error(scene) < 1e-6
    assert scene.tags()["SOURCES"].count("S2B_") == 2


def test_tiles_join_across_utm_zones(stac, fetch):
    west = tile_grid(left=735_000, top=4_988_040)
    corner = west.extent.centroid.to_crs("EPSG:32634").coords[0]
    stac.add(grid=west)
    stac.add(grid=tile_grid(corner[0] // 60 * 60 + 300, corner[1] // 60 * 60 + 600, crs="EPSG:32634"))
    scene = fetch(bbox=(735_400, 4_987_200, 736_500, 4_987_700))
    assert (scene.crs.to_epsg(), scene.bounds.left) == (32633, 735_400)
    assert worst_error(scene) < 3


def test_an_area_across_the_antimeridian(stac, fetch):
    stac.add(grid=tile_grid(819_000, 8_118_600, crs="EPSG:32760"), bands=["B04"])
    scene = fetch(bbox=(819_100, 8_117_600, 820_100, 8_118_400), bbox_crs="EPSG:32760", bands="B04")
    west, _, east, _ = next(r for r in stac.requests if r.path == "/search").fields["bbox"]
    assert west > 179 > -179 > east
    assert scene.read().all()


def test_one_whole_date_wins_over_a_clearer_part(stac, fetch):
    stac.add("2024-06-01", hole=WEST)
    stac.add("2024-06-06", cloud=np.s_[:10])
    tags = fetch().tags()
    assert tags["ACQUISITION_DATE"] == "2024-06-06"
    assert "FILLED_FROM_DATES" not in tags


def test_a_swath_edge_is_filled_from_another_date_and_says_so(stac, fetch, caplog):
    stac.add("2024-06-01", hole=EAST)
    assert (fetch().read(1) == 0).mean() == 0.4
    assert "covers 40.0% of the area" in caplog.text
    stac.add("2024-06-04", hole=WEST)
    scene = fetch()
    assert worst_error(scene) < 1e-6
    assert (scene.tags()["ACQUISITION_DATE"], scene.tags()["FILLED_FROM_DATES"]) == (
        "2024-06-01",
        "2024-06-04",
    )


def test_coarse_bands_keep_their_own_whole_pixels(stac, fetch):
    stac.add(bands=["B01", "B04", "B11"])
    scene = fetch(bands="swir16, B4, coastal")
    grid = GeoBox.from_rio(scene)
    assert scene.descriptions == ("B11", "B04", "B01", "SCL")
    for index, factor in ((1, 2), (3, 6)):
        expected = ground(grid.zoom_out(factor), scene.descriptions[index - 1]) + 1000
        assert (scene.read(index) == expected.repeat(factor, 0).repeat(factor, 1)).all()
    assert fetch(bands="B11").res == (20, 20)


def test_the_array_holds_the_files_pixels(stac, fetch):
    stac.add()
    array = geogen.fetch(date="2024", catalog=stac.url, **BOX)
    assert array.rio.crs.to_epsg() == 32633
    assert (array.values == fetch().read()).all()


@pytest.mark.parametrize(
    ("tile", "message"),
    [
        ({"day": "2023-06-15"}, "no Sentinel-2 Level-2A scene .* from 2024-01-01 up to 2024-12-31"),
        ({"grid": tile_grid(left=600_000)}, "no Sentinel-2 Level-2A scene"),
        ({"cloud": np.s_[:]}, "Cloud hides .* 100% cloud"),
        ({"hole": np.s_[:40]}, "no data over"),
        ({"bands": ["B04"]}, "have no B03 band"),
    ],
)
def test_nothing_usable_is_a_plain_error(stac, fetch, tmp_path, tile, message):
    stac.add(**tile)
    with pytest.raises(SourceError, match=message):
        fetch()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("fault", [403, 503, "cut"])
def test_a_failure_halfway_leaves_nothing_and_a_second_run_succeeds(stac, fetch, tmp_path, fault):
    stac.add(grid=tile_grid(size=360))
    stac.fault = lambda request: fault if "B08" in request.path and request.method == "GET" else None
    with pytest.raises(SourceError, match=r"B08\.tif cannot be read from 127"):
        fetch()
    assert not list(tmp_path.glob("scene*"))
    assert sum("B08" in request.path for request in stac.requests) < 20
    stac.fault = lambda request: None
    assert worst_error(fetch()) < 1e-6


def test_a_failure_after_the_header_is_no_hole_in_the_scene(stac, fetch):
    stac.add(grid=tile_grid(size=600), bands=["B04"])
    stac.fault = lambda request: (
        None if request.headers.get("Range", "bytes=0-").startswith("bytes=0-") else 500
    )
    with pytest.raises(SourceError, match=r"B04\.tif cannot be read"):
        fetch(bands="B04", bbox=(500_100, 4_994_100, 506_000, 5_000_000))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bbox": (0, 40, 20, 55), "bbox_crs": None}, "too large"),
        ({"max_area": 0.1}, "too large"),
        ({"bands": "B10"}, "no band 'B10'"),
        ({"date": "soon"}, "not a date"),
        ({"catalog": "sentinel-hub"}, "no catalogue"),
        ({"bbox": None, "bbox_crs": None}, "No area"),
    ],
)
def test_bad_input_is_refused_before_any_request(stac, fetch, options, message):
    with pytest.raises(InputError, match=message):
        fetch(**options)
    assert not stac.requests


def test_an_existing_file_is_kept(stac, fetch, tmp_path):
    (tmp_path / "scene0.tif").write_text("mine")
    with pytest.raises(OutputError, match="--overwrite"):
        fetch()
    assert not stac.requests


def test_the_command_and_its_dry_run(stac, tmp_path):
    stac.add()
    out = tmp_path / "scene.tif"
    box = ["--bbox", ",".join(map(str, BOX["bbox"])), "--bbox-crs", BOX["bbox_crs"]]
    command = [
        sys.executable,
        "-m",
        "geogen_cli",
        "fetch",
        *box,
        "--date",
        "June 2024",
        "--catalog",
        stac.url,
    ]
    plan = json.loads(subprocess.check_output([*command, "--out", out, "--json", "--dry-run"]))
    assert not out.exists()
    done = json.loads(subprocess.check_output([*command, "--out", out, "--json"]))
    assert (done["output"], done["transform"]) == (str(out), plan["transform"])
    assert out.exists()


@pytest.mark.parametrize("band", ["SCL", "B03"])
def test_an_item_whose_files_are_gone_is_passed_over(stac, fetch, caplog, band):
    clear, cloudy = stac.add("2024-06-15"), stac.add("2024-06-10", cloud=np.s_[:15])
    del stac.files[f"/files/{clear['id']}/{band}.tif"]
    scene = fetch()
    assert scene.tags()["ACQUISITION_DATE"] == "2024-06-10" and worst_error(scene) < 1e-6
    assert f"missing from the server: {clear['id']}" in caplog.text
    del stac.files[f"/files/{cloudy['id']}/{band}.tif"]
    with pytest.raises(SourceError, match="files are missing from the server"):
        fetch()
