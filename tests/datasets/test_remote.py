"""Imagery from tiles, addresses and catalogues, and scenes fetched by date."""

import io
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import mercantile
import numpy as np
import pytest
from odc.geo.geobox import GeoBox
from PIL import Image
from rasterio.warp import Resampling, reproject, transform_bounds

import geogen
from geogen.errors import InputError, SourceError
from geogen.imagery.stac.assets import open_asset
from tests.support.orthophotos import (
    as_reflectance,
    contents,
    landscape,
    placed,
    reassemble,
    sensed,
    write_sheet,
)
from tests.support.osm_maps import EAST, NORTH, UTM
from tests.support.stac_server import cog, stac_server

SIDE = 672
PIXELS = landscape(SIDE, 4)
BOX = {"bbox": (EAST + 100, NORTH - 1500, EAST + 1500, NORTH - 100), "bbox_crs": UTM}


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("GDAL_HTTP_MAX_RETRY", "0")
    with stac_server() as stac:
        yield stac


@pytest.fixture(scope="module")
def tiles():
    pictures = {}
    bounds = transform_bounds(UTM, "EPSG:4326", EAST, NORTH - 2.5 * SIDE, EAST + 2.5 * SIDE, NORTH)
    for tile in mercantile.tiles(*bounds, 16):
        grid = GeoBox.from_bbox(tuple(mercantile.xy_bounds(tile)), "EPSG:3857", shape=(256, 256), tight=True)
        warped, buffer = np.zeros((4, 256, 256), np.uint8), io.BytesIO()
        grids = {
            "src_transform": placed(2.5),
            "src_crs": UTM,
            "dst_transform": grid.affine,
            "dst_crs": "EPSG:3857",
        }
        reproject(PIXELS[:3].copy(), warped, dst_alpha=4, resampling=Resampling.cubic, **grids)
        Image.fromarray(np.moveaxis(warped, 0, -1)).save(buffer, "PNG", compress_level=1)
        pictures[tile] = buffer.getvalue()
    return pictures


def build(imagery, tmp_path, **options):
    return geogen.dataset("superres", imagery=imagery, out=tmp_path / "set", **options)


def assert_shows_the_box(dataset, tolerance, bands=3):
    image, valid = reassemble(dataset, SIDE)
    assert valid[44:596, 44:596].all()
    assert np.abs(image - PIXELS[:bands])[:, valid].mean() <= tolerance


def add_sheet(server, name, pixels, left=0, year=2022, collection="orthos", **properties):
    grid = GeoBox(pixels.shape[1:], placed(2.5, left), UTM)
    server.files[f"/{name}.tif"] = cog(np.ascontiguousarray(pixels), grid, None)
    outline = grid.extent.to_crs("EPSG:4326")
    server.items.append(
        {
            "type": "Feature",
            "stac_version": "1.0.0",
            "id": name,
            "collection": collection,
            "geometry": outline.json,
            "bbox": list(outline.boundingbox),
            "properties": {"datetime": f"{year}-07-04T00:00:00Z", **properties},
            "assets": {
                "coarse": {"href": f"{server.url}/absent.tif", "gsd": 20},
                "fine": {"href": f"{server.url}/{name}.tif?key=secret", "gsd": 2.5},
            },
            "links": [],
        }
    )


def test_mbtiles_need_no_area(tiles, tmp_path):
    with closing(sqlite3.connect(tmp_path / "ortho.mbtiles")) as database, database:
        database.execute("CREATE TABLE metadata AS SELECT 'attribution' AS name, 'Survey' AS value")
        database.execute("CREATE TABLE tiles (zoom_level, tile_column, tile_row, tile_data)")
        rows = [(z, x, 2**z - 1 - y, data) for (x, y, z), data in tiles.items()]
        database.executemany("INSERT INTO tiles VALUES (?, ?, ?, ?)", rows)
    dataset = build(tmp_path / "ortho.mbtiles", tmp_path, val_share=0)
    assert_shows_the_box(dataset, 2)
    assert dataset.credits == ["Survey"]


def test_a_tile_server_that_fails_halfway_is_resumed_and_its_key_is_not_kept(server, tiles, tmp_path):
    server.files |= {f"/secret/{z}/{x}/{y}.png": data for (x, y, z), data in tiles.items()}
    template = server.url + "/secret/{z}/{x}/{y}.png?key=secret"
    last_row = max(tile.y for tile in tiles) - 1
    server.fault = lambda request: 403 if request.path.endswith(f"/{last_row}.png") else None
    with pytest.raises(SourceError, match="403") as failure:
        build(template, tmp_path, **BOX)
    assert "secret" not in str(failure.value)
    assert not (tmp_path / "set").exists()

    server.fault, server.requests[:] = lambda request: None, []
    dataset = build(template, tmp_path, **BOX)
    resumed, server.requests[:] = len(server.requests), []
    assert not any(b"secret" in data for data in contents(tmp_path).values())
    assert_shows_the_box(build(template, tmp_path, val_share=0, overwrite=True, **BOX), 2)
    server.requests.clear()
    assert build(template, tmp_path, overwrite=True, **BOX) == dataset
    assert resumed < len(server.requests)


def test_a_huge_area_is_refused_before_any_request(server, tmp_path):
    for imagery in (server.url + "/{z}/{x}/{y}.png", server.url):
        with pytest.raises(InputError, match="too large"):
            build(imagery, tmp_path, bbox="5,45,15,55")
    assert not server.requests


def test_a_cog_by_its_address(server, tmp_path):
    add_sheet(server, "ortho", PIXELS[:3])
    dataset = build(f"{server.url}/ortho.tif?key=secret", tmp_path, val_share=0, **BOX)
    assert_shows_the_box(dataset, 0)
    assert "secret" not in repr(dataset)


def test_a_collection_gives_its_newest_picture_of_each_place(server, tmp_path):
    add_sheet(server, "old", 255 - PIXELS, year=2018)
    add_sheet(server, "west", PIXELS[..., :350], license="CC-BY-SA-4.0")
    add_sheet(server, "east", PIXELS[..., 330:], left=330 * 2.5)
    dataset = build(server.url, tmp_path, collection="orthos", val_share=0, **BOX)
    assert_shows_the_box(dataset, 0, bands=4)
    assert not server.reads("old.tif")
    assert {(record.metadata.year, record.metadata.month) for record in dataset.chips} == {(2022, 7)}
    assert any("CC-BY-SA-4.0" in credit for credit in dataset.credits)
    assert "secret" not in repr(dataset)


def test_a_static_catalogue(server, tmp_path):
    add_sheet(server, "ortho", PIXELS[:3])
    server.files["/static/item.json"] = server.items[0]
    links = [{"rel": "item", "href": "./item.json"}]
    server.files["/static/catalog.json"] = {
        "type": "Catalog",
        "stac_version": "1.0.0",
        "id": "a",
        "links": links,
    }
    assert_shows_the_box(build(f"{server.url}/static/catalog.json", tmp_path, val_share=0, **BOX), 0)


def test_catalogues_that_cannot_serve(server, tmp_path):
    add_sheet(server, "ortho", PIXELS[:3])
    with pytest.raises(InputError, match=r"several collections \(.*orthos.*--collection"):
        build(server.url, tmp_path, **BOX)
    with pytest.raises(SourceError, match="has no imagery of the box"):
        build(f"{server.url}/collections/orthos", tmp_path, bbox="2.3,48.8,2.31,48.81")
    server.fault = lambda request: 500 if request.path.endswith(".tif") else None
    with pytest.raises(SourceError, match=r"ortho\.tif cannot be read"):
        build(f"{server.url}/collections/orthos", tmp_path, **BOX)
    assert not list(tmp_path.iterdir())


def test_a_date_fetches_the_scene_of_a_true_pair(server, tmp_path):
    ground = landscape(896, 4)
    reflectance = as_reflectance(ground)
    imagery = write_sheet(tmp_path / "ortho.tif", ground, placed(1.25, 4, 7))
    grid = GeoBox((112, 112), placed(10), UTM)
    server.add("2023-07-01", grid, cloud=np.s_[:])
    with pytest.raises(SourceError, match="cloud"):
        build(imagery, tmp_path, date="2023-07", catalog=server.url)
    assert [path.name for path in tmp_path.iterdir()] == ["ortho.tif"]

    name = server.add("2023-07-11", grid)["id"]
    for band, low in zip(("B04", "B03", "B02", "B08"), sensed(reflectance, 8), strict=True):
        server.files[f"/files/{name}/{band}.tif"] = cog(np.rint(low * 10_000 + 1000).astype(np.uint16), grid)
    dataset = build(imagery, tmp_path, date="2023-07", catalog=server.url, val_share=0)
    (record,) = dataset.chips
    assert dataset.build["shifts"][record.id] == pytest.approx((0.4, 0.7), abs=0.03)
    assert (record.metadata.day, record.bands[-1]) == (11, "nir")
    assert dataset.read(record).low.mean() / 10_000 * 0.3 == pytest.approx(reflectance.mean(), abs=0.001)
    assert not list(dataset.path.rglob("*.tif"))


def test_threads_take_turns_with_one_remote_file(server):
    add_sheet(server, "ortho", PIXELS[:3])
    [path], inside = server.files, []

    def company(_):
        with open_asset(server.url + path) as file:
            inside.append(file)
            file.read(1)
            count = len(inside)
            inside.remove(file)
        return count

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(company, range(8))) == {1}
