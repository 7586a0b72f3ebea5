"""The wheel, built from a copy of the sources and run away from them, on the dependencies already here."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
import rasterio
from packaging.requirements import Requirement

from tests.support.command_line import ROOT, SAMPLE_BOX, SAMPLE_MAP, run

PACKAGES = {"geogen": "geogen", "cli": "geogen_cli"}


def uv(*words):
    offline = ["--python", sys.executable, "--offline", "--no-cache", "--quiet"]
    subprocess.run([sys.executable, "-m", "uv", *words, *offline], check=True)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    for name in PACKAGES:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source):
    uv("build", source, "--wheel", "--no-build-isolation")
    [path] = (source / "dist").glob("*.whl")
    return path


def test_the_wheel_holds_every_file_and_no_stray_package(source, wheel):
    expected = {
        f"{package}/{path.relative_to(source / folder).as_posix()}"
        for folder, package in PACKAGES.items()
        for path in (source / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {name for name in names if ".dist-info/" not in name} == expected
    assert {
        f"geogen/networks/bundled/{task}-compact/model.safetensors" for task in ("synth", "superres")
    } < expected
    assert any(name.endswith("/LICENSE") for name in names)


def test_the_installed_command_runs_with_its_own_weights(wheel, tmp_path):
    site = tmp_path / "site"
    uv("pip", "install", wheel, "--target", site, "--no-deps")
    away = {"command": list((site / "bin").glob("geogen*")), "cwd": tmp_path, "PYTHONPATH": str(site)}
    cards = json.loads(run("models", "--json", **away).stdout)["models"]
    assert all(Path(card["path"]).is_relative_to(site) for card in cards)

    result = run("synth", "--bbox", SAMPLE_BOX, "--osm", SAMPLE_MAP, "--out", "sat.tif", **away)
    assert result.returncode == 0, result.stderr
    with rasterio.open(tmp_path / "sat.tif") as file:
        assert file.tags()["MODEL_SHA256"] in {card["sha256"] for card in cards}
        assert file.read().std() > 10


def test_both_jobs_run_from_python_without_any_extra(tmp_path):
    """Python is shown only the packages that the base install brings."""
    needed, waiting = set(), [("geogen", "")]
    base = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
    while waiting:
        name, extra = waiting.pop()
        for each in map(Requirement, base if name == "geogen" else metadata.requires(name) or []):
            if each.marker is None or each.marker.evaluate({"extra": extra}):
                new = {(each.name, extra) for extra in ("", *each.extras)} - needed
                needed |= new
                waiting += new
    site = tmp_path / "site"
    site.mkdir()
    for name in {name for name, _ in needed}:
        package = metadata.distribution(name)
        for top in {file.parts[0] for file in package.files} - {
            "..",
            *(each.name for each in site.iterdir()),
        }:
            (site / top).symlink_to(package.locate_file(top))
    code = (
        "import sys, geogen;"
        "coarse = geogen.synth(bbox=sys.argv[1], osm=sys.argv[2], res=10, out='coarse.tif');"
        "print(geogen.superres(coarse).size / coarse.size, callable(geogen.fetch))"
    )
    python = [sys.executable, "-S", "-c", code]
    result = run(SAMPLE_BOX, SAMPLE_MAP, command=python, cwd=tmp_path, PYTHONPATH=f"{ROOT}{os.pathsep}{site}")
    assert result.stdout == "16.0 True\n", result.stderr
