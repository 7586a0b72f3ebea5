import inspect
from functools import partial

import pytest
import typer
from geogen_cli.app import app
from geogen_cli.words import settings, with_whole_boxes

import geogen
from geogen.datasets.pack import pack
from geogen.errors import InputError
from tests.support.command_line import invoke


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
    with pytest.raises(InputError, match="rate more than once"):
        settings(["rate=1", "rate =2"])


def commands():
    found = dict(typer.main.get_command(app).commands)
    return found | {f"dataset {name}": command for name, command in found.pop("dataset").commands.items()}


@pytest.mark.parametrize("name", sorted(commands().keys() - {"dataset", "models"}))
def test_no_repeated_option_drops_a_value(name, monkeypatch):
    def record(*arguments, **keywords):
        calls.append(keywords)
        raise InputError("Recorded.")

    monkeypatch.setattr(geogen, name.split()[0], record)
    monkeypatch.setattr("geogen.datasets.pack.pack", record)
    parameters = commands()[name].params
    for option in parameters:
        if option.param_type_name == "option" and not option.is_flag:
            calls, flag = [], option.opts[0]
            others = [each for each in parameters if each.required and each is not option]
            needed = [f"{each.opts[0]}=x" if each.param_type_name == "option" else "x" for each in others]
            result = invoke(*name.split(), *needed, flag, "a=1", f"{flag}=b=2")
            if option.multiple:
                assert calls[0][option.name] in (["a=1", "b=2"], {"a": 1, "b": 2})
            else:
                assert (result.exit_code, calls) == (2, [])
                assert f"{flag} takes one value" in result.stderr


@pytest.mark.parametrize(
    "name", ["synth", "superres", "edit", "view", "render", "fetch", "dataset", "pack", "train", "eval"]
)
def test_a_command_has_exactly_its_functions_keywords(name):
    commands = typer.main.get_command(app).commands
    by_task = commands["dataset"].commands
    found = [by_task["synth"], by_task["superres"]] if name == "dataset" else [(by_task | commands)[name]]
    function = {"pack": pack, "dataset": partial(geogen.dataset, "synth")}.get(name) or getattr(geogen, name)
    options = {parameter.name for command in found for parameter in command.params} - {"json"}
    assert options == inspect.signature(function).parameters.keys() - {"as_array", "progress"}
