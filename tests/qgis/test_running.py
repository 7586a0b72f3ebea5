"""Finding, calling and stopping the command."""

import numpy as np
import psutil
import pytest

import geogen
from tests.support.command_line import invoke
from tests.support.qgis_host import PREFIX, recorded, write_command, write_recorder

BOX = "-1.5,-1.25,48,48.125 [EPSG:4326]"


@pytest.fixture
def render(qgis, folder):
    return lambda **keywords: qgis.run("render", {"EXTENT": BOX, "OUTPUT": folder / "map.tif"}, **keywords)


def test_a_missing_command_says_how_to_get_it(render):
    assert 'not installed. Run "Install geogen"' in render(variables={"GEOGEN_EXECUTABLE": ""})["error"]


def test_a_wrong_setting_is_named_and_not_passed_over(render, folder):
    assert f"no program at {folder / 'gone'}, which the setting" in render(setting=folder / "gone")["error"]


def test_the_setting_beats_the_variable_which_beats_the_path(render, folder):
    setting, variable, on_path = (write_recorder(folder / name / "geogen") for name in "abc")
    variables = {"GEOGEN_EXECUTABLE": variable, "PATH": on_path.parent}
    assert recorded(render(setting=f' "{setting}" ', variables=variables))["argv"][0] == str(setting)
    assert recorded(render(variables=variables))["argv"][0] == str(variable)
    assert recorded(render(variables=variables | {"GEOGEN_EXECUTABLE": ""}))["argv"][0] == str(on_path)


def test_qgis_libraries_are_hidden_from_the_command(render, folder):
    foreign = ["PYTHONHOME", "PYTHONPATH", "PYTHONEXECUTABLE", "PROJ_LIB", "PROJ_DATA", "GDAL_DATA"]
    variables = dict.fromkeys(foreign, "/osgeo/x") | {"OSGEO4W_ROOT": "/osgeo", "AWS_PROFILE": "mine"}
    variables["PATH"] = f"/osgeo/bin:{PREFIX}/bin:/bin"
    seen = recorded(render(setting=write_recorder(folder / "geogen"), variables=variables))["environ"]
    assert not seen.keys() & foreign
    assert seen["PATH"].removeprefix("/usr/bin:") == "/bin"
    assert seen["AWS_PROFILE"] == "mine"


def test_another_version_is_explained(render, folder):
    [warning] = render(setting=write_recorder(folder / "geogen", version="'0.0.1'"))["warnings"]
    assert f"made for geogen {geogen.__version__}, but {folder / 'geogen'} is geogen 0.0.1" in warning


def test_a_crash_is_an_error(render, folder):
    command = write_command(folder / "geogen", "print('Illegal instruction', file=sys.stderr); sys.exit(132)")
    assert "(exit code 132). Illegal instruction" in render(setting=command)["error"]


def test_every_flag_is_one_that_the_command_takes(qgis):
    for name, flags in qgis.flags().items():
        commands = [[name, "synth"], [name, "superres"]] if name == "dataset" else [[name]]
        usage = " ".join(invoke(*words, "--help").stdout for words in commands)
        assert set(flags) <= set(usage.split())


def test_the_models_are_listed_with_their_landscapes(qgis):
    outcome = qgis.run("models", {})
    assert outcome["results"] == {"MODELS": ", ".join(model.card.name for model in geogen.models())}
    assert any("pardubice" in line for line in outcome["log"])


@pytest.mark.parametrize(
    ("covers", "expected"),
    [("", ["water", "forest"]), ("building", ["building"] * 2), ("road , water", ["road", "water"])],
)
def test_each_added_layer_gets_its_cover(qgis, village, folder, covers, expected):
    layers = [{"memory": village, "name": name} for name in ("water", "forest")]
    parameters = {"ADD": layers, "COVER": covers, "OUTPUT": folder / "map.tif"}
    words = recorded(qgis.run("render", parameters, setting=write_recorder(folder / "geogen")))["argv"]
    assert [word.split("=")[1] for word in words if word.startswith("--add=")] == expected


def test_too_many_covers_are_refused(qgis, village, folder):
    parameters = {"ADD": [{"memory": village}], "COVER": "road,water", "OUTPUT": folder / "map.tif"}
    assert "names 2 covers" in qgis.run("render", parameters)["error"]


@pytest.mark.parametrize(
    ("name", "parameters", "words"),
    [
        (
            "synth",
            {"EXTENT": BOX, "CRS": "EPSG:2154", "RESOLUTION": 0.5, "SEED": 0, "PROMPT": "--a 'b'; $(c) %d%"},
            "--bbox=-1.5,48.0,-1.25,48.125|--bbox-crs=EPSG:4326|--res=0.5|--crs=EPSG:2154|--seed=0"
            "|--prompt=--a 'b'; $(c) %d%",
        ),
        (
            "fetch",
            {"PLACE": "Châteaugiron", "DATE": " 2024-06 ", "EXTENT": None},
            "--place=Châteaugiron|--date=2024-06",
        ),
        ("dataset", {"FOLDER": "/sheets", "OVERWRITE": False}, "synth|--imagery=/sheets"),
        ("dataset", {"TASK": 1, "SOURCE": "naip"}, "superres|--imagery=naip"),
        ("train", {"INPUT": "-pairs", "STEPS": 30, "OVERWRITE": True}, "./-pairs|--steps=30|--overwrite"),
        ("eval", {"INPUT": "/pairs", "MODEL": "/my model"}, "/pairs|--model=/my model"),
    ],
)
def test_values_reach_the_command_as_they_were_typed(qgis, folder, name, parameters, words):
    out = folder / "out.tif"
    outcome = qgis.run(name, parameters | {"OUTPUT": out}, setting=write_recorder(folder / "geogen"))
    assert recorded(outcome)["argv"][1:] == [name, *words.split("|"), f"--out={out}", "--json"]


def test_two_values_for_one_flag_are_refused(qgis, scene, folder):
    outcome = qgis.run("dataset", {"INPUT": scene, "FOLDER": folder, "OUTPUT": folder / "pairs"})
    assert outcome["error"] == "Fill in either 'Imagery' or 'Or a folder of sheets'."


def test_an_existing_file_stays_and_the_message_names_the_checkbox(qgis, scene, folder):
    (folder / "out.tif").write_text("mine")
    outcome = qgis.run("superres", {"INPUT": scene, "OUTPUT": folder / "out.tif"})
    assert "--overwrite is 'Replace the output if it exists'" in outcome["error"]
    assert (folder / "out.tif").read_text() == "mine"


def test_cancel_midway_leaves_no_file(qgis, write_scene, folder):
    scene = write_scene(np.random.default_rng(0).integers(1, 3000, (1, 32, 16_384), dtype="uint16"), ["B04"])
    outcome = qgis.run("superres", {"INPUT": scene, "SAMPLES": 2, "OUTPUT": folder / "out.tif"}, cancel_at=1)
    assert outcome["error"] == "Cancelled."
    assert 0 < max(outcome["percents"]) < 100
    assert list(folder.iterdir()) == [scene]


STUBBORN = """
import signal, subprocess, time
from pathlib import Path
from geogen.core.files import workspace
signal.signal(signal.SIGTERM, signal.SIG_IGN)
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
out = Path(sys.argv[-2].removeprefix("--out="))
with workspace(out, "fingerprint") as scratch:
    (scratch / "window").touch()
    print(os.getpid(), child.pid, file=sys.stderr)
    print(json.dumps({"stage": "Working", "done": 1, "total": 2}), file=sys.stderr)
    time.sleep(60)
    out.write_text("not stopped")
"""


def test_cancel_kills_a_tree_that_will_not_stop_and_keeps_the_old_output(render, folder, tmp_path):
    (folder / "map.tif").write_text("earlier")
    outcome = render(setting=write_command(tmp_path / "geogen", STUBBORN), cancel_at=50)
    assert outcome["error"] == "Cancelled."
    pids = {int(pid) for pid in outcome["log"][-1].split()}
    assert all(
        each.info["status"] == "zombie" for each in psutil.process_iter(["status"]) if each.pid in pids
    )
    assert [path.read_text() for path in folder.iterdir()] == ["earlier"]
