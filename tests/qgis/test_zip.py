import ast
import io
import sys
import zipfile
from configparser import ConfigParser
from pathlib import Path, PurePosixPath

import pytest

import geogen
from tests.support.qgis_host import ROOT


def test_the_zip_meets_the_repositorys_rules(plugin_zip):
    with zipfile.ZipFile(plugin_zip) as archive:
        paths = [PurePosixPath(name) for name in archive.namelist()]
        [folder] = {str(path.parent) for path in paths}
        metadata = ConfigParser()
        metadata.read_string(archive.read(f"{folder}/metadata.txt").decode())
    general = dict(metadata["general"])
    assert folder.isidentifier()
    assert {"__init__.py", "LICENSE", general["icon"]} <= {path.name for path in paths}
    assert {path.suffix for path in paths} == {"", ".py", ".txt", ".svg", ".whl"}
    assert Path(plugin_zip).stat().st_size < 25e6
    assert all(general[key] for key in ("name", "description", "about", "email", "tracker", "repository"))
    assert (general["qgisminimumversion"], general["qgismaximumversion"]) == ("3.22", "4.99")
    assert (general["version"], general["hasprocessingprovider"]) == (geogen.__version__, "yes")


def test_the_zip_carries_the_command_and_both_models(plugin_zip):
    with zipfile.ZipFile(plugin_zip) as archive:
        wheel = archive.read(f"geogen_qgis/geogen-{geogen.__version__}-py3-none-any.whl")
    weights = {f"geogen/networks/bundled/{task}-compact/model.safetensors" for task in ("synth", "superres")}
    assert {"geogen_cli/app.py", *weights} <= set(zipfile.ZipFile(io.BytesIO(wheel)).namelist())


@pytest.mark.parametrize("path", sorted((ROOT / "qgis_plugin").glob("*.py")), ids=lambda path: path.name)
def test_the_plugin_needs_only_qgis_and_python_3_7(path):
    imported = set()
    for node in ast.walk(ast.parse(path.read_bytes(), feature_version=(3, 7))):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported.add(node.module)
    assert {name.partition(".")[0] for name in imported} <= {*sys.stdlib_module_names, "qgis", "processing"}
