"""Search and paging against a real STAC server."""

import json
import socket
import subprocess
import sysconfig
from pathlib import Path

import pytest

import geogen
from geogen.core import web
from geogen.imagery.stac import search as client
from geogen.imagery.stac.dates import parse_dates
from tests.support.stac_server import stac_server, tile_grid

GRID = tile_grid()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """`rustac serve` with seven items of June here, and others of another month, place and collection."""
    items = tmp_path_factory.mktemp("stac") / "items.json"
    with stac_server() as files:
        june = [
            files.add(f"2024-06-{day:02}", bands=["B04"], cloud=slice(day - 1))["id"] for day in range(1, 8)
        ]
        files.add("2024-07-01", bands=[])
        files.add(grid=tile_grid(left=600_000), bands=[])
        files.add(style="planetary", bands=[])
        items.write_text(json.dumps({"type": "FeatureCollection", "features": files.items}))
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        program = Path(sysconfig.get_path("scripts"), "rustac")
        with subprocess.Popen([program, "serve", items, "--create-collections", "--addr", address]) as server:
            try:
                web.session(retries=6).get(f"http://{address}").raise_for_status()
                yield f"http://{address}", june
            finally:
                server.kill()


def test_every_page_of_a_search_by_place_date_and_collection(served, monkeypatch):
    url, june = served
    monkeypatch.setattr(client, "PAGE", 2)
    for address, collections in ((url, ["sentinel-2-c1-l2a"]), (f"{url}/collections/sentinel-2-c1-l2a", [])):
        found = client.open_catalog(address).search(GRID.extent, collections, parse_dates("2024-06"))
        assert sorted(item.id for item in found) == june


def test_the_clearest_scene_is_fetched(served, monkeypatch):
    url, june = served
    monkeypatch.setattr(client, "PAGE", 3)
    scene = geogen.fetch(like=GRID, date="2024-06", catalog=url, bands="B04", as_array=False)
    assert scene.rasters[0].tags["SOURCES"].endswith(june[0])
