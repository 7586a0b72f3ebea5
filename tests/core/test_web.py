import socket

import pytest

from geogen.core import web
from geogen.core.cache import cache_folder, new_entry
from geogen.errors import OutputError, SourceError
from tests.support.scripted_server import Reply, scripted_server


@pytest.mark.parametrize(
    "url",
    [
        "https://example.org:8443/a@2x/b.tif",
        "https://me:p@ss@example.org:8443/a@2x/b.tif",
        "https://example.org:8443/a@2x/b.tif?sig=a/b&mail=me@example.org#token=1",
    ],
)
def test_an_address_loses_its_secrets_and_nothing_else(url):
    assert web.redacted(url) == "https://example.org:8443/a@2x/b.tif"
    assert web.host(url) == "example.org:8443"


def test_an_at_sign_in_a_query_is_no_password():
    assert web.redacted("https://example.org?mail=me@example.com&key=1") == "https://example.org"


def test_a_broken_address_shows_no_part_of_a_password():
    assert "hush" not in web.host("https://me:hush/hush@example.org/api")
    assert web.host("http://[::1]/api") == "[::1]"


def test_a_busy_server_is_retried_within_bounds():
    with scripted_server(Reply(b"busy", 503), {"ok": True}, Reply(b"<p>still  busy</p>", 503)) as server:
        assert web.session().post(server.url).json() == {"ok": True}
        assert web.reason(web.session(retries=1).get(server.url)) == "HTTP 503: still busy"
    assert len(server.requests) == 4


def test_a_silent_server_times_out_by_default(monkeypatch):
    monkeypatch.setattr(web, "TIMEOUT", (5, 0.05))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(SourceError, match="did not answer in time"), web.reaching("The server", url):
            web.session(retries=0).get(url)


def test_an_address_without_a_scheme_is_explained():
    with pytest.raises(SourceError, match="starts with http"), web.reaching("The server", "nowhere"):
        web.session().get("nowhere")


def test_a_cache_entry_appears_whole_or_not_at_all(tmp_path):
    with pytest.raises(KeyboardInterrupt), new_entry(tmp_path / "a") as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_a_cache_that_cannot_be_made_says_what_to_set(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("GEOGEN_CACHE", str(tmp_path / "file"))
    with pytest.raises(OutputError, match="GEOGEN_CACHE"):
        cache_folder("maps")
