import inspect
from functools import partial

import pytest
import typer
from geogen_cli.app import app
from geogen_cli.words import settings, with_whole_boxes

import geogen
from geogen.datasets.pack import pack
from geogen.errors import InputError


@pytest.mark.parametrize(
    ("typed", "joined"),
    [
        ("--bbox -3.2,55.9,-3.1,56 --json", ["--bbox=-3.2,55.9,-3.1,56", "--json"]),
        ("--bbox -3.2, 55.9, -3.1, 56 a.tif", ["--bbox=-3.2, 55.9, -3.1, 56", "a.tif"]),
        ("--bbox -3.2 55.9 -3.1 56 --seed 1", ["--bbox=-3.2 55.9 -3.1 56", "--seed", "1"]),
        ("--bbox=[−3.2 , 55.9 , −3.1 , 56]", ["--bbox=[−3.2 , 55.9 , −3.1 , 56]"]),
        ("--bbox 7,41 43,72 7,44 43,75", ["--bbox=7,41 43,72 7,44 43,75"]),
        ("--bbox 1,2,3,4 2024", ["--bbox=1,2,3,4", "2024"]),
        ("--bbox 1 2 3 4 ../e", ["--bbox=1 2 3 4", "../e"]),
        ("--bbox Monaco 5", ["--bbox", "Monaco", "5"]),
        ("--bbox-crs 3857 5", ["--bbox-crs", "3857", "5"]),
    ],
)
def test_a_split_box_is_joined_and_nothing_else(typed, joined):
    assert with_whole_boxes(typed.split()) == joined


def test_settings_are_json_or_text():
    pairs = ["widths=[8, 16]", "rate=1e-3", "ema=false", "mode=a=b"]
    assert settings(pairs) == {"widths": [8, 16], "rate": 0.001, "ema": False, "mode": "a=b"}
    with pytest.raises(InputError, match="NAME=VALUE"):
        settings(["widths"])


@pytest.mark.parametrize("name", ["synth", "superres", "render", "fetch", "dataset", "pack", "train", "eval"])
def test_a_command_has_exactly_its_functions_keywords(name):
    commands = typer.main.get_command(app).commands
    by_task = commands["dataset"].commands
    found = [by_task["synth"], by_task["superres"]] if name == "dataset" else [(by_task | commands)[name]]
    function = {"pack": pack, "dataset": partial(geogen.dataset, "synth")}.get(name) or getattr(geogen, name)
    options = {parameter.name for command in found for parameter in command.params} - {"json"}
    assert options == inspect.signature(function).parameters.keys() - {"as_array", "progress"}
