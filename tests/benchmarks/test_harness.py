"""The benchmark's own parts. Nothing here judges a speed."""

import subprocess
import sys

import osmium
import pytest

from benchmarks.cases import PROGRAMS
from benchmarks.measure import measure, take_turns
from benchmarks.town import BLOCK, write_town


def python(source):
    return [sys.executable, "-c", source]


def test_memory_counts_children(tmp_path):
    child = python("import time; held = b'x' * (200 << 20); time.sleep(1.5)")
    assert measure(python(f"import subprocess; subprocess.run({child!r})"), tmp_path).peak_mib > 200


def test_a_failed_run_is_never_a_timing(tmp_path):
    with pytest.raises(subprocess.CalledProcessError) as raised:
        measure(python("raise SystemExit('no model')"), tmp_path)
    assert raised.value.stderr.strip() == "no model"


def test_a_thread_limit_in_the_shell_does_not_reach_the_peer(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert measure(python("import os; print(os.getenv('OMP_NUM_THREADS'))"), tmp_path).printed == "None\n"


def test_a_killed_run_does_not_finish(tmp_path):
    measure(python("import time; time.sleep(30); open('done', 'w')"), tmp_path, kill_after=0.1)
    assert not (tmp_path / "done").exists()


def test_commands_take_turns_each_in_an_empty_folder(tmp_path):
    source = "open('out', 'x'); open('../order', 'a').write({!r})"
    take_turns({name: python(source.format(name)) for name in "ab"}, tmp_path / "work", rounds=2)
    assert (tmp_path / "order").read_text() == "abab"


def test_the_town_is_as_dense_as_the_docs_say(tmp_path):
    write_town(tmp_path / "town.osm.pbf", 0.25)
    tags = [dict(way.tags) for way in osmium.FileProcessor(tmp_path / "town.osm.pbf", osmium.osm.WAY)]
    km2 = sum("highway" in each for each in tags) / 3 * (BLOCK / 1000) ** 2
    assert sum("building" in each for each in tags) / km2 == pytest.approx(900, rel=0.15)


def test_the_bare_network_still_fits_the_bundled_model(tmp_path):
    assert float(measure([sys.executable, PROGRAMS / "bare_network.py", 1], tmp_path).printed) > 0
