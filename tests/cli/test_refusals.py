"""Bad input gives one plain message, a non-zero exit and no file."""

import errno
import signal
import socket
import subprocess
import sys

import pytest

import geogen
from tests.support.command_line import COMMAND, SAMPLE_BOX, SAMPLE_MAP, invoke
from tests.support.scripted_server import scripted_server

TIMED_OUT = {"elements": [], "remark": 'runtime error: Query timed out in "query" after 181 seconds.'}


@pytest.fixture
def overpass():
    with scripted_server(TIMED_OUT) as server:
        yield server


@pytest.fixture
def refusal(tmp_path):
    def attempt(*words):
        folder = tmp_path / "out"
        folder.mkdir()
        result = invoke("synth", *words, "--out", folder / "sat.tif", "--json")
        assert (result.exit_code, result.stdout, list(folder.iterdir())) == (1, "", [])
        *remarks, message = result.stderr.splitlines()
        assert message.startswith("Error: ")
        assert all("style" in remark.lower() for remark in remarks)
        return message

    return attempt


@pytest.mark.parametrize(
    ("bbox", "cause"),
    [
        ("35.68,139.76,35.69,139.77", "swapped"),
        ("-180,-90,180,90", "too large"),
        ("15,50,15.5,50.2", "limit is 500 km²"),
        ("[bold]x[/red]", "'[bold]x[/red]' is not four numbers"),
    ],
)
def test_a_bad_box_is_refused_before_any_download(refusal, overpass, bbox, cause):
    assert cause in refusal("--bbox", bbox, "--overpass-url", overpass.url)
    assert not overpass.requests


def test_a_swap_that_is_a_real_place_is_named(refusal):
    message = refusal("--bbox", "50.016,15.006,50.017,15.008", "--osm", SAMPLE_MAP)
    assert "15.0070°N 50.0165°E" in message
    assert "longitude first" in message


def test_a_truncated_map(refusal, tmp_path):
    (tmp_path / "cut.geojson").write_bytes(SAMPLE_MAP.read_bytes()[:20_000])
    assert "cut.geojson" in refusal("--bbox", SAMPLE_BOX, "--osm", tmp_path / "cut.geojson")


def test_a_name_that_is_not_utf8(refusal):
    assert "'K\\udcf6ln.osm' is not UTF-8" in refusal("--bbox", SAMPLE_BOX, "--osm", "K\udcf6ln.osm")


def test_an_overpass_timeout_that_answers_200(refusal, overpass):
    assert "Query timed out" in refusal("--bbox", SAMPLE_BOX, "--overpass-url", overpass.url)


@pytest.mark.parametrize(
    ("error", "status", "words"),
    [
        (OSError(errno.ENOSPC, "No space left on device", "a.tif"), 1, "No space left on device: a.tif"),
        (UnicodeEncodeError("utf-8", "K\udcf6ln", 1, 2, "surrogates not allowed"), 1, "is not UTF-8"),
        (MemoryError(), 1, "Out of memory"),
        (KeyboardInterrupt(), 130, "Stopped"),
        (RuntimeError("two\nlines https://me:hush@host/x"), 1, "RuntimeError: two lines (address)"),
    ],
)
def test_any_other_failure_is_one_line_too(monkeypatch, error, status, words):
    def fail():
        raise error

    monkeypatch.setattr(geogen, "models", fail)
    result = invoke("models")
    [message] = result.stderr.splitlines()
    assert (result.exit_code, words in message) == (status, True)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without telling it")
def test_sigterm_stops_a_waiting_run_plainly(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        words = ["render", "--bbox", SAMPLE_BOX, "--overpass-url", url, "--out", "map.tif"]
        process = subprocess.Popen([*COMMAND, *words], cwd=tmp_path, stderr=subprocess.PIPE, text=True)
        with silent.accept()[0]:
            process.terminate()
            [message] = process.communicate(timeout=60)[1].splitlines()
    assert message.startswith("Error: Stopped")
    assert (process.returncode, list(tmp_path.iterdir())) == (128 + signal.SIGTERM, [])
