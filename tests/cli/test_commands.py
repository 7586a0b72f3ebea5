import json
import re

import numpy as np
import pytest
import rasterio

import geogen
from tests.support.command_line import ROOT, SAMPLE_BOX, SAMPLE_MAP, imported, invoke, run
from tests.support.scripted_server import scripted_server


def test_version():
    assert run("--version").stdout == f"geogen {geogen.__version__}\n"


@pytest.mark.parametrize("command", ["", "synth", "dataset superres"])
def test_help_loads_nothing_heavy(command):
    result = run(*command.split(), "--help", PYTHONPROFILEIMPORTTIME="1")
    assert result.stdout.startswith(f"Usage: geogen {command}")
    assert "typer" in imported(result)
    assert not imported(result) & {"torch", "numpy", "rasterio", "rich", "requests"}


def test_models_prints_a_row_each_and_the_whole_card_of_one_that_is_named():
    cards = json.loads(invoke("models", "--json").stdout)["models"]
    assert {"synth", "superres"} == {card["task"] for card in cards}
    table = invoke("models").stdout.splitlines()
    assert len(table) == len(cards) + 3
    for card, row in zip(cards, table[1:], strict=False):
        assert all(fact in row for fact in (card["name"], *card["styles"]))
        text = invoke("models", card["name"]).stdout
        assert all(fact in text for fact in (card["name"], *card["credits"], *card["limits"]))


def test_a_box_typed_with_spaces_gives_the_pixels_of_the_function(tmp_path):
    words = ["synth", "--bbox", *SAMPLE_BOX.replace(",", ", ").split(), "--osm", SAMPLE_MAP, "--seed", 3]
    out = tmp_path / "[red]Žďár 1.tif"
    result = run(*words, "--out", out, "--json", GEOGEN_PROGRESS="json")
    assert json.loads(result.stdout)["output"] == str(out)
    last = json.loads(result.stderr.splitlines()[-1])
    assert last["done"] == last["total"] > 0

    array = geogen.synth(bbox=SAMPLE_BOX, osm=SAMPLE_MAP, seed=3)
    with rasterio.open(out) as file:
        assert (array.rio.crs, array.rio.transform()) == (file.crs, file.transform)
        assert np.abs(array.values.astype(int) - file.read()).max() <= 1
        assert file.read().std() > 10


def test_a_dry_run_plans_the_grid_without_a_model_a_download_or_a_file(tmp_path):
    box = ("--bbox", "500000,5540000,502000,5541000", "--bbox-crs", "EPSG:32633", "--res", 2)
    with scripted_server({}) as server:
        words = ("synth", *box, "--overpass-url", server.url, "--out", "a.tif", "--dry-run")
        result = run(*words, cwd=tmp_path, PYTHONPROFILEIMPORTTIME="1")
    assert "1,000 × 500" in result.stdout
    assert "EPSG:32633" in result.stdout
    assert not imported(result) & {"torch", "pandas", "xarray"}
    assert (server.requests, list(tmp_path.iterdir())) == ([], [])


def test_a_place_is_named_then_drawn_from_overpass_within_its_outline(tmp_path):
    def ring(size):
        return [(15 - size, 50 - size), (15 + size, 50 - size), (15, 50 + size), (15 - size, 50 - size)]

    place = {"display_name": "Lakeside [b]", "geojson": {"type": "Polygon", "coordinates": [ring(0.001)]}}
    nodes = [{"type": "node", "id": n, "lon": x, "lat": y} for n, (x, y) in enumerate(ring(0.1)[:3], 1)]
    lake = {"type": "way", "id": 1, "nodes": [1, 2, 3, 1], "tags": {"natural": "water"}}
    with scripted_server([place], {"elements": [*nodes, lake]}) as server:
        words = ("render", "--place", "lakeside", "--overpass-url", server.url, "--out", "map.tif")
        result = run(*words, cwd=tmp_path, GEOGEN_NOMINATIM_URL=server.url)
    assert "Lakeside [b]" in result.stderr
    with rasterio.open(tmp_path / "map.tif") as file:
        red, _, blue = file.read(masked=True).astype(int)
    assert red.mask.mean() == pytest.approx(0.5, abs=0.03)
    assert (blue - red).min() > 20


def test_train_needs_no_geospatial_package(tmp_path):
    result = run("train", tmp_path, "--out", tmp_path / "model", PYTHONPROFILEIMPORTTIME="1")
    assert "not a finished dataset" in result.stderr
    assert not imported(result) & {"rasterio", "shapely", "pyproj", "odc", "affine", "osmium", "xarray"}


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_the_python_guide_runs(tmp_path, monkeypatch):
    guide = (ROOT / "docs" / "python.md").read_text(encoding="utf-8").partition("## A new region")[0]
    code = "\n".join(re.findall(r"```python\n(.*?)```", guide, re.S))
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(code.replace("sample_aoi/", f"{SAMPLE_MAP.parent.as_posix()}/"), names)
    assert names["sharp"].shape[1:] == tuple(4 * side for side in names["coarse"].shape[1:])
    assert (tmp_path / "village.tif").exists()
