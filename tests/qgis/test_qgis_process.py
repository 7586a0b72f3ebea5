"""The plugin as its zip installs it, run by the real `qgis_process`."""

import json
import shutil
import subprocess

import numpy as np
import pytest
import rasterio

from tests.support.qgis_host import GEOGEN, QGIS_PROCESS, qgis_environment


@pytest.fixture(scope="module")
def qgis_process(needs_qgis, plugin_zip, tmp_path_factory):
    profile = tmp_path_factory.mktemp("profil à moi")
    shutil.unpack_archive(plugin_zip, profile / "profiles/default/python/plugins")

    def run(*words):
        environment = qgis_environment(profile)
        return subprocess.run([QGIS_PROCESS, *words], env=environment, capture_output=True, encoding="utf-8")

    run("plugins", "enable", "geogen_qgis").check_returncode()
    return run


def assert_same_raster(path, expected):
    with rasterio.open(path) as ours, rasterio.open(expected) as theirs:
        assert (ours.crs, ours.transform, ours.descriptions) == (
            theirs.crs,
            theirs.transform,
            theirs.descriptions,
        )
        np.testing.assert_array_equal(ours.read(), theirs.read())
        assert ours.read().std() > 1
        return ours.crs


def test_the_provider_lists_every_algorithm(qgis_process):
    algorithms = json.loads(qgis_process("list", "--json").stdout)["providers"]["geogen"]["algorithms"]
    names = "dataset edit eval fetch install models render superres synth train view".split()  # noqa: SIM905
    assert sorted(algorithms) == [f"geogen:{name}" for name in names]


def test_synth_gives_the_commands_pixels(qgis_process, village, folder):
    out, expected = folder / "vue aérienne.tif", folder / "expected.tif"
    extent = "EXTENT=1669800,1670000,6448300,6448450 [EPSG:3857]"
    ran = qgis_process("run", "geogen:synth", "--", extent, f"OSM={village}", "SEED=3", f"OUTPUT={out}")
    assert ran.returncode == 0, ran.stderr
    box = ["--bbox=1669800,6448300,1670000,6448450", "--bbox-crs=EPSG:3857"]
    subprocess.run([GEOGEN, "synth", *box, "--osm", village, "--seed=3", "--out", expected], check=True)
    assert assert_same_raster(out, expected) == "EPSG:32633"


def test_superres_gives_the_commands_pixels(qgis_process, scene, folder):
    out, expected = folder / "scène ×4.tif", folder / "expected.tif"
    extent = "EXTENT=15.001,15.003,50.013,50.0145 [EPSG:4326]"
    ran = qgis_process("run", "geogen:superres", "--", f"INPUT={scene}", extent, f"OUTPUT={out}")
    assert ran.returncode == 0, ran.stderr
    subprocess.run(
        [GEOGEN, "superres", scene, "--bbox=15.001,50.013,15.003,50.0145", "--out", expected], check=True
    )
    assert assert_same_raster(out, expected) == "EPSG:32633"


def test_an_input_is_never_the_output_and_the_message_is_the_commands(qgis_process, scene):
    before = scene.read_bytes()
    ran = qgis_process("run", "geogen:superres", "--", f"INPUT={scene}", f"OUTPUT={scene}", "OVERWRITE=true")
    direct = subprocess.run(
        [GEOGEN, "superres", scene, "--out", scene, "--overwrite"], capture_output=True, encoding="utf-8"
    )
    assert ran.returncode == 1
    assert direct.stderr.rpartition("Error: ")[2].strip() in ran.stderr
    assert "Traceback" not in ran.stderr
    assert scene.read_bytes() == before
