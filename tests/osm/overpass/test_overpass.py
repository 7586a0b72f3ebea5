import json
import os
import re
import socket
import time

import osmium
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geogen.errors import SourceError
from geogen.osm.overpass import queries as overpass_queries
from geogen.osm.overpass import server as overpass_server
from geogen.osm.overpass.download import KEEP, download
from tests.support.scripted_server import Reply, scripted_server

BOUNDS = (7.0, 50.0, 7.01, 50.01)
TIMEOUT = 'runtime error: Query timed out in "query" at line 1 after 181 seconds.'


def way(key, points, **tags):
    nodes = [{"type": "node", "id": key * 100 + n, "lon": x, "lat": y} for n, (x, y) in enumerate(points)]
    return [{"type": "way", "id": key, "nodes": [node["id"] for node in nodes], "tags": tags}, *nodes]


ROAD = way(2, [(7.001, 50.001), (7.009, 50.009)], highway="primary", name="Hauptstraße")
TOWN = {"elements": ROAD}
NOTHING = {"elements": []}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GEOGEN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "overpass"


@pytest.fixture
def rests(monkeypatch):
    slept = []
    monkeypatch.setattr(overpass_server.time, "sleep", slept.append)
    return slept


def contents(path):
    return [(item.type_str(), item.id, dict(item.tags)) for item in osmium.FileProcessor(path)]


def boxes(query):
    """West, south, east and north of each box filter."""
    found = re.findall(r"\(([-\d.]+),([-\d.]+),([-\d.]+),([-\d.]+)\)", query)
    return [(float(w), float(s), float(e), float(n)) for s, w, n, e in found]


def test_a_reply_becomes_a_sorted_file_that_declares_its_bounds():
    with scripted_server(TOWN) as server:
        path = download(BOUNDS, server.url)
    assert contents(path) == [("n", 200, {}), ("n", 201, {}), ("w", 2, {"highway": "primary"})]
    box = osmium.FileProcessor(path).header.box()
    assert (box.bottom_left.lon, box.bottom_left.lat, box.top_right.lon, box.top_right.lat) == BOUNDS


@pytest.mark.parametrize("tail", ["/api", "/api/", "/api/interpreter"])
def test_one_request_names_geogen_and_changes_nothing_else(tail, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lookup = socket.getaddrinfo
    with scripted_server(TOWN) as server:
        download(BOUNDS, server.url + tail)
    [request] = server.requests
    assert request.path == "/api/interpreter"
    assert request.headers["User-Agent"].startswith("geogen/")
    assert BOUNDS in boxes(request.fields["data"])
    assert socket.getaddrinfo is lookup
    assert [path.name for path in tmp_path.iterdir()] == ["cache"]


def test_the_cache_serves_until_it_expires(own_cache, monkeypatch):
    with scripted_server(TOWN) as server:
        monkeypatch.setenv("GEOGEN_OVERPASS_URL", server.url)
        assert download(BOUNDS) == download(BOUNDS)
        assert len(server.requests) == 1
        for path in own_cache.iterdir():
            os.utime(path, (0, time.time() - KEEP - 1))
        download(BOUNDS)
        assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ({"elements": [], "remark": TIMEOUT}, "Query timed out"),
        ({"elements": ROAD, "remark": TIMEOUT}, "Query timed out"),
        (b"<html><head><title>x</title></head><p><strong>Error</strong>: too busy</p></html>", "too busy"),
        (json.dumps(TOWN).encode()[:-20], "cut short"),
        (Reply(b'{"elements": [', headers={"Content-Length": 999}), "broke off"),
        ({"elements": ROAD[:2]}, "lack their nodes"),
        ({"elements": [{"type": "node", "id": 1}]}, "no geometry"),
        ({"message": "hello"}, "not an Overpass reply"),
        ([], "not an Overpass reply"),
        (Reply(b"Name your application", 406), "406: Name your application"),
    ],
)
def test_a_failed_or_partial_answer_is_an_error_and_is_not_kept(reply, cause, own_cache):
    with scripted_server(reply) as server, pytest.raises(SourceError, match=cause):
        download(BOUNDS, server.url)
    assert len(server.requests) == 1
    assert not list(own_cache.iterdir())


def test_a_refusal_is_retried_after_the_required_rest(rests):
    with scripted_server(Reply(b"no slot", 429), TOWN) as server:
        assert len(contents(download(BOUNDS, server.url))) == 3
    assert rests == [pytest.approx(30, abs=2)]


def test_retries_are_bounded_and_the_next_run_still_rests(rests):
    with scripted_server(Reply(b"no slot", 429, {"Retry-After": 45})) as server:
        with pytest.raises(SourceError, match="429: no slot"):
            download(BOUNDS, server.url)
        assert (len(server.requests), len(rests)) == (3, 2)
        with pytest.raises(SourceError):
            download(BOUNDS, server.url)
    assert rests == [pytest.approx(45, abs=2)] * 5


def page(error, status=200):
    return Reply(f"<html><p><strong>Error</strong>: runtime error: {error} </p></html>".encode(), status)


def test_a_duplicate_query_means_busy_until_the_server_forgets_it(rests):
    duplicate = page(
        "open64: 0 Success /osm3s_osm_base Dispatcher_Client::request_read_and_idx::duplicate_query"
    )
    with scripted_server(duplicate, duplicate, TOWN) as server:
        assert len(contents(download(BOUNDS, server.url))) == 3
    assert rests[0] == pytest.approx(30, abs=2)
    assert sum(rests) == pytest.approx(overpass_queries.RUN_SECONDS, abs=4)


def test_little_memory_is_claimed_until_a_query_needs_more():
    too_small = {
        "elements": ROAD,
        "remark": "runtime error: Query ran out of memory using about 128 MB of RAM.",
    }
    with scripted_server(too_small) as server, pytest.raises(SourceError, match="out of memory"):
        download(BOUNDS, server.url)
    claims = [re.search(r"\[maxsize:(\d+)\]", request.fields["data"])[1] for request in server.requests]
    assert claims == [str(128 * 2**20), str(512 * 2**20)]


@pytest.mark.parametrize(
    "refusal",
    [
        page("open64: 2 No such file or directory /db/db//osm3s_v0.7.55_areas Unix_Socket::7"),
        page("open64: 2 No such file or directory /osm3s_areas Dispatcher_Client::1", 504),
        page("The dispatcher (i.e. the database management system) is turned off.", 400),
        {"elements": [], "remark": "runtime error: open64: 2 No such file /db/area_blocks.bin File_Blocks"},
    ],
)
def test_a_server_without_areas_is_asked_for_outlines_along_a_long_ray(refusal):
    with scripted_server(refusal, TOWN) as server:
        assert len(contents(download((7.0, 50.0, 7.2, 50.01), server.url))) == 3
    first, *others = (request.fields["data"] for request in server.requests)
    assert ("is_in" in first, len(others)) == (True, 2)
    for query in others:
        assert not re.search(r"is_in|pivot|name", query)
        assert min(box[1] for box in boxes(query)) < 46


def test_no_secret_of_the_address_reaches_a_message():
    with scripted_server(Reply(b"Cannot POST /api/interpreter?key=hush", 404)) as server:
        url = server.url.replace("//", "//me:hush@") + "/api?key=hush"
        with pytest.raises(SourceError) as refused:
            download(BOUNDS, url)
        assert server.requests[0].fields["key"] == "hush"
    with pytest.raises(SourceError, match="cannot be reached") as unreachable:
        download(BOUNDS, url)
    assert "hush" not in f"{refused.value} {unreachable.value}"


def test_open_water_widens_the_search_until_a_coast_is_found():
    platform = way(3, [(7.002, 50.002), (7.003, 50.002)], man_made="pier")
    far_road = way(4, [(7.005, 49.8), (7.006, 49.8)], highway="primary")
    coast = way(1, [(7.5, 49.9), (7.5, 50.1)], natural="coastline")
    with scripted_server(
        {"elements": platform + far_road}, NOTHING, {"elements": coast + platform}
    ) as server:
        path = download(BOUNDS, server.url)
    reaches = [
        max(box[3] for box in boxes(request.fields["data"])) - BOUNDS[3] for request in server.requests
    ]
    assert [round(reach * 111) for reach in reaches] == [5, 20, 80]
    assert [key for kind, key, _ in contents(path) if kind == "w"] == [1, 3, 4]


def test_an_empty_answer_is_an_empty_file():
    with scripted_server(NOTHING) as server:
        assert contents(download(BOUNDS, server.url)) == []


def test_polygons_around_the_box_are_asked_for_but_never_whole_seas():
    query = overpass_queries.features(BOUNDS, 5)
    assert "is_in(50.0050000,7.0050000)" in query
    assert re.search(r'"multipolygon"\]\(49\.73\d+,7\.005', query)
    [kinds] = re.findall(r'rel\.outlines\["natural"~"(.*?)"\]', query)
    assert re.match(kinds, "water")
    assert not re.match(kinds, "strait")


def test_a_relation_that_lacks_a_member_is_kept():
    members = [{"type": "way", "ref": ref, "role": "outer"} for ref in (2, 99)]
    tags = {"type": "multipolygon", "natural": "water"}
    lake = {"type": "relation", "id": 7, "members": members, "tags": tags}
    with scripted_server({"elements": [lake, *ROAD]}) as server:
        assert ("r", 7, tags) in contents(download(BOUNDS, server.url))


def test_a_large_area_comes_in_parts_and_resumes():
    wide = (7.0, 50.0, 7.3, 50.01)
    with scripted_server(TOWN, {"elements": [], "remark": TIMEOUT}, TOWN) as server:
        with pytest.raises(SourceError):
            download(wide, server.url)
        assert len(contents(download(wide, server.url))) == 3
    first, failed, again, last = (request.fields["data"] for request in server.requests)
    assert failed == again
    assert len({first, again, last}) == 3


@given(st.floats(-180, 180), st.floats(-85, 85), st.floats(1e-3, 0.5))
def test_parts_fill_the_bounds_with_valid_boxes(west, south, size):
    east = (west + size + 180) % 360 - 180
    parts = overpass_queries.parts((west, south, east, south + size))
    assert sum((e - w) * (n - s) for w, s, e, n in parts) == pytest.approx(size**2)
    for part in parts:
        for w, s, e, n in boxes(overpass_queries.features(part, 80)):
            assert max(abs(w), abs(e)) <= 180
            assert -90 <= s < n <= 90


def test_a_real_reply_keeps_every_way(real_data):
    body = (real_data / "osm" / "koeln-overpass.json").read_bytes()
    with scripted_server(body) as server:
        path = download((6.965, 50.937, 6.98, 50.945), server.url)
    expected = sorted({item["id"] for item in json.loads(body)["elements"] if item["type"] == "way"})
    assert [key for kind, key, _ in contents(path) if kind == "w"] == expected
