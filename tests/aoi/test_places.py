import logging
from contextlib import ExitStack

import pytest
import shapely

from geogen.aoi.area import resolve_area
from geogen.errors import InputError, SourceError
from tests.support.scripted_server import Reply, scripted_server

TOWN = {"display_name": "Žďár, Czechia", "geojson": shapely.box(15.9, 49.5, 15.95, 49.6).__geo_interface__}
STATION = {"display_name": "Žďár station", "geojson": {"type": "Point", "coordinates": [15.93, 49.55]}}


@pytest.fixture
def nominatim(tmp_path, monkeypatch):
    def start(*replies):
        server = stack.enter_context(scripted_server(*replies))
        monkeypatch.setenv("GEOGEN_NOMINATIM_URL", server.url)
        return server.requests

    monkeypatch.setenv("GEOGEN_CACHE", str(tmp_path))
    with ExitStack() as stack:
        yield start


def test_the_first_outline_is_used_and_its_name_printed(nominatim, caplog):
    requests = nominatim([STATION, TOWN])
    with caplog.at_level(logging.INFO, "geogen"):
        area = resolve_area(place="Žďár &limit=1#")
    assert (area.degrees, area.masks) == ((15.9, 49.5, 15.95, 49.6), True)
    assert "Žďár, Czechia" in caplog.text
    assert (requests[0].path, requests[0].fields["q"]) == ("/search", "Žďár &limit=1#")
    assert requests[0].headers["User-Agent"].startswith("geogen/")


def test_names_are_cached_and_requests_a_second_apart(nominatim):
    requests = nominatim([TOWN])
    for place in ("Žďár", " žďár ", "Brno"):
        resolve_area(place=place)
    first, second = requests
    assert second.at - first.at >= 0.98


@pytest.mark.parametrize(
    ("reply", "error", "cause"),
    [
        ([], InputError, "No place matches"),
        ([STATION], InputError, "no outline.*15.9300"),
        (Reply(b"<h1>Access blocked</h1>", 403), SourceError, "403: Access blocked"),
        (b"<html>Log in to the Wi-Fi</html>", SourceError, "Wi-Fi"),
        ({"error": "overloaded"}, SourceError, "overloaded"),
    ],
)
def test_a_failed_search_says_why(nominatim, reply, error, cause):
    nominatim(reply)
    with pytest.raises(error, match=cause):
        resolve_area(place="Žďár")
