import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pystac
import pytest
import rasterio
from odc.geo.geobox import GeoBox
from planetary_computer import sas

import geogen
from geogen.errors import SourceError
from geogen.imagery.stac import search as client
from geogen.imagery.stac.assets import read_asset
from geogen.imagery.stac.dates import parse_dates
from geogen.imagery.stac.products import read_granule
from geogen.imagery.stac.search import open_catalog
from tests.support.stac_server import cog, ground, stac_server, tile_grid

GRID = tile_grid()


def search(url, *arguments):
    return [item.id for item in open_catalog(url).search(GRID.extent, *arguments)]


def add_days(stac, count):
    return [stac.add(f"2024-06-{day + 1:02}", bands=[])["id"] for day in range(count)]


@pytest.mark.parametrize("method", ["POST", "GET"])
def test_every_page_is_followed(stac, method):
    names = add_days(stac, 5)
    stac.add(style="planetary", bands=[])
    stac.page_size, stac.method = 2, method
    assert search(stac.url, ["sentinel-2-c1-l2a"], parse_dates("2024-06")) == names
    first, *others = (request for request in stac.requests if request.path == "/search")
    assert (first.method, len(others)) == (method, 2)
    assert first.fields["datetime"].startswith("2024-06-01T00:00:00Z/2024-06-30T23:59:59")
    assert first.headers["User-Agent"].startswith("geogen/")


def test_a_busy_server_is_retried_within_bounds(stac):
    names, faults = add_days(stac, 2), [503, 429]
    stac.page_size = 1
    stac.fault = lambda request: faults.pop() if faults and "token" in request.fields else None
    assert search(stac.url) == names
    stac.requests.clear()
    stac.fault = lambda request: 502 if "token" in request.fields else None
    with pytest.raises(SourceError, match=r"HTTP 502.*the server's own reason"):
        search(stac.url)
    assert sum("token" in request.fields for request in stac.requests) == 4


def test_endless_paging_stops(stac, monkeypatch):
    monkeypatch.setattr(client, "MOST_ITEMS", 5)
    page = {"features": [stac.add(bands=[])], "links": [{"rel": "next", "href": f"{stac.url}/search"}]}
    stac.files["/search"] = json.dumps(page).encode()
    with pytest.raises(SourceError, match="more than 5 items"):
        search(stac.url)


@pytest.mark.parametrize("path", ["/", "/search"])
@pytest.mark.parametrize(
    "reply", [b"<html>Log in</html>", b"[]", b'{"features": [{"id": 1}]}', b'{"error": 1}']
)
def test_a_reply_that_is_not_stac_is_no_empty_result(stac, path, reply):
    stac.files[path] = reply
    with pytest.raises(SourceError, match="not valid STAC"):
        search(stac.url)


def test_the_address_of_a_collection_picks_it(stac):
    stac.add(bands=[])
    item = stac.add(style="planetary", bands=[])
    assert search(f"{stac.url}/collections/sentinel-2-l2a") == [item["id"]]


def test_a_static_catalogue_is_walked_by_extent(stac):
    def page(path, kind, links, box=None):
        fields = {"type": kind, "id": path, "links": [{"rel": rel, "href": href} for rel, href in links]}
        stac.files[path] = json.dumps(fields | {"extent": {"spatial": {"bbox": box and [box]}}}).encode()

    item = stac.add(bands=[])
    item["assets"]["scl"]["href"] = "./SCL.tif"
    stac.files["/near/item.json"] = json.dumps(item).encode()
    page("/catalog.json", "Catalog", [("child", "near/all.json"), ("child", "far/all.json")])
    page("/near/all.json", "Collection", [("item", "item.json"), ("child", "../catalog.json")], item["bbox"])
    page("/far/all.json", "Collection", [("item", "item.json")], [170, -40, -170, -30])
    [found] = open_catalog(f"{stac.url}/catalog.json").search(GRID.extent)
    assert found.assets["scl"].href == f"{stac.url}/near/SCL.tif"
    assert stac.reads("item.json") == {"/near/item.json"}


def test_the_users_key_goes_to_the_catalogue_and_nowhere_else(stac):
    url = stac.url.replace("//", "//ann:hush1@") + "/?key=hush2"
    with stac_server() as other:
        stac.items.append(other.add())
        page = {"features": stac.items, "links": [{"rel": "next", "href": f"{other.url}/search"}]}
        stac.files["/search"] = json.dumps(page).encode()
        scene = geogen.fetch(like=GRID, date=2024, catalog=url, as_array=False)
    assert all(r.fields["key"] == "hush2" and "Authorization" in r.headers for r in stac.requests)
    assert other.reads("/search")
    assert not any("key" in r.fields or "Authorization" in r.headers for r in other.requests)
    assert "hush" not in str(scene.rasters[0].tags)
    stac.fault = lambda request: 401
    with pytest.raises(SourceError, match="401") as caught:
        search(url)
    assert "hush" not in str(caught.value)


def test_planetary_computer_is_signed_at_read_time(stac, monkeypatch):
    def issue(token, minutes):
        expiry = (datetime.now(UTC) + timedelta(minutes=minutes)).strftime("%Y-%m-%dT%H:%M:%SZ")
        stac.files["/token/127/files"] = json.dumps({"token": f"sig={token}", "msft:expiry": expiry}).encode()
        stac.fault = lambda r: 403 if r.path.endswith(".tif") and r.fields.get("sig") != token else None

    monkeypatch.setattr(sas, "BLOB_STORAGE_DOMAIN", stac.url.removeprefix("http://127"))
    href = stac.add(style="planetary")["assets"]["B04"]["href"]
    issue("hush1", minutes=0.9)
    assert (read_asset(href, GRID) == ground(GRID, "B04") + 1000).all()
    issue("hush2", minutes=45)
    scene = geogen.fetch(like=GRID, date=2024, catalog="Planetary Computer", as_array=False)
    assert sum(request.path.startswith("/token") for request in stac.requests) == 2
    assert "hush" not in str(scene.rasters[0].tags)
    stac.fault = lambda request: "cut"
    with pytest.raises(SourceError) as caught:
        read_asset(href, GRID)
    assert "hush" not in str(caught.value)


def test_s3_assets(stac, monkeypatch):
    settings = {
        "AWS_S3_ENDPOINT": stac.url.removeprefix("http://"),
        "AWS_HTTPS": "NO",
        "AWS_VIRTUAL_HOSTING": "NO",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_PROFILE"):
        monkeypatch.delenv(name, raising=False)
    stac.files["/bucket/B04.tif"] = cog(ground(GRID, "B04"), GRID)
    assert (read_asset("s3://bucket/B04.tif", GRID) == ground(GRID, "B04")).all()
    with pytest.raises(SourceError, match="only to accounts"):
        read_asset("s3://eodata/B04.jp2", GRID)


def test_assets_must_be_remote_and_have_a_place(stac, tmp_path):
    (tmp_path / "local.tif").write_bytes(cog(ground(GRID, "B04"), GRID))
    with pytest.raises(SourceError, match="no http"):
        read_asset(str(tmp_path / "local.tif"), GRID)
    stac.files["/lost.tif"] = cog(ground(GRID, "B04"), GeoBox(GRID.shape, GRID.affine, None))
    with pytest.raises(SourceError, match="no coordinate system"):
        read_asset(f"{stac.url}/lost.tif", GRID)


@pytest.mark.parametrize(
    ("pattern", "offset", "ending", "crs"),
    [
        ("*c1-l2a*", -0.1, "B04.tif", "EPSG:32720"),
        ("*_20EPT_*", 0, "B04.tif", "EPSG:32720"),
        ("earthsearch-v0*", 0, "B04.tif", "EPSG:32628"),
        ("planetary*", 0, "B04_10m.tif", "EPSG:32606"),
        ("cdse_S2A*", -0.1, "B04_10m.jp2", "EPSG:32613"),
    ],
)
def test_real_items(real_data, pattern, offset, ending, crs):
    [path] = (real_data / "stac").glob(pattern)
    granule = read_granule(pystac.Item.from_dict(json.loads(path.read_bytes())), ["B04", "B8A"])
    assert granule.assets["B04"][2:] == (0.0001, offset)
    assert granule.assets["B04"].href.endswith(ending)
    assert "B8A" in granule.assets["B8A"].href
    assert granule.crs == crs


@pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
def test_a_real_scene_with_a_swath_edge(real_data, stac):
    folder = real_data / "sentinel2" / "earth-search-33TWL-shrunk"
    stac.files = {f"/{path.name}": path.read_bytes() for path in folder.iterdir()}
    with rasterio.open(folder / "B04.tif") as file:
        grid, red = GeoBox.from_rio(file), file.read(1)
    catalog = f"{stac.url}/S2B_33TWL_20230813_0_L2A.json"
    scene = geogen.fetch(like=grid, date="2023-08-13", catalog=catalog, as_array=False)
    assert scene.rasters[0].grid == grid
    assert scene.rasters[0].bands[0].offset == 0
    assert np.array_equal(scene.canvases[0].pixels[0], red)
