"""geogen as an editor and a type checker see it."""

import inspect
import pkgutil
import re
import subprocess
import sys
import typing
from importlib import import_module

import pytest

import geogen
from scripts import reference
from tests.support.command_line import ROOT

FUNCTIONS = [name for name in geogen.__all__ if inspect.isfunction(getattr(geogen, name))]
TRUE_TYPES = """
from typing import assert_type
from xarray import DataArray
import geogen

assert_type(geogen.synth(place="a"), DataArray)
assert_type(geogen.synth(place="a", dry_run=True), geogen.Plan)
assert_type(geogen.render(place="a", as_array=False), geogen.Mosaic)
assert_type(geogen.fetch(place="a", date="2024"), DataArray)
assert_type(geogen.edit("a.tif", remove="b.gpkg"), DataArray)
assert_type(geogen.superres("a.tif"), DataArray)
assert_type(geogen.superres("a.tif", dry_run=True), geogen.Plan)
assert_type(geogen.superres(["a.tif", "b.tif"]), list[DataArray])
assert_type(geogen.open_dataset("a"), geogen.Dataset)
"""


def test_every_module_is_reached_by_its_own_name():
    for path in (ROOT / "geogen").rglob("*.py"):
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        module = import_module(name)
        parent, _, last = name.rpartition(".")
        assert not parent or getattr(sys.modules[parent], last) is module
    assert not {each.name for each in pkgutil.iter_modules(geogen.__path__)} & set(geogen.__all__)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_annotations_resolve_and_overloads_take_the_same_keywords(name):
    function = getattr(geogen, name)
    hints = typing.get_type_hints(function)
    assert hints.keys() == {*inspect.signature(function).parameters, "return"}
    for overload in typing.get_overloads(function):
        own = typing.get_type_hints(overload)
        [options] = typing.get_args(own.pop("options"))
        assert own.keys() | typing.get_type_hints(options).keys() == hints.keys()


def test_the_reference_is_what_the_docstrings_say():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "Run: python scripts/reference.py"


def test_the_manuals_examples_pass_strict_mypy(tmp_path):
    (tmp_path / "true_types.py").write_text(TRUE_TYPES)
    for page in {ROOT / "README.md", *(ROOT / "docs").glob("*.md")} - {reference.PAGE}:
        if examples := re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M):
            source = "\n".join(["import geogen", *examples])
            (tmp_path / f"page_{page.stem.replace('-', '_')}.py").write_text(source, encoding="utf-8")
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", tmp_path], cwd=ROOT, capture_output=True, text=True
    )
    assert checked.returncode == 0, checked.stdout
