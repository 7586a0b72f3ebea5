import json
import subprocess
import sys
import time

import pytest
import torch
from safetensors.torch import load_file

import geogen
from geogen.errors import GeogenError, OutputError
from geogen.networks.card import WEIGHTS_FILE
from geogen.networks.folders import find_model
from geogen.networks.interface import Sampling
from geogen.networks.loading import load_enlarger, load_synthesizer
from tests.support.command_line import COMMAND, imported, run

SMALL = {"preset": "compact", "batch": 1, "crop": 64, "options": {"widths": [16, 16], "depth": 1}}


def changed(before, after):
    old, new = (load_file(model.path / WEIGHTS_FILE) for model in (before, after))
    return {name for name in old if name in new and not torch.equal(old[name], new[name])}


def stop_at(percent):
    def progress(stage, done, total):
        if done >= percent:
            raise KeyboardInterrupt

    return progress


def test_tuning_synth_moves_the_adapters_and_colours_and_keeps_the_credits(towns, tmp_path):
    bundled = find_model(None, "synth")
    tuned = geogen.train(towns, out=tmp_path / "tuned", steps=3, batch=1, device="cpu")
    moved = changed(bundled, tuned)
    assert {"branches.map.inputs.0.weight", "palette.0.covers"} <= moved
    assert not [name for name in moved if ".expand." in name or name.startswith(("stem", "downs", "ups"))]
    assert tuned.card.styles == ["town"]
    assert tuned.card.credits == [*bundled.card.credits, "Somebody's imagery"]
    assert tuned.card.training[:-1] == bundled.card.training
    assert tuned.card.training[-1]["command"] == (
        "geogen train towns --out tuned --from synth-compact --steps 3 --batch 1"
    )
    assert tuned.card.training[-1]["kept_step"] == 3
    assert list((tuned.path / "samples").glob("*.jpg"))
    assert load_synthesizer(tuned, Sampling(style="town"), "cpu").tiling.overlap == 0
    assert [path.name for path in tmp_path.iterdir()] == ["tuned"]


def test_the_command_tunes_superres_with_no_geospatial_package(fields, tmp_path):
    words = ("train", fields.path, "--out", tmp_path / "tuned", "--steps", 3, "--batch", 2, "--json")
    result = run(*words, PYTHONPROFILEIMPORTTIME="1")
    assert result.returncode == 0, result.stderr[-2000:]
    assert not imported(result) & {"rasterio", "shapely", "pyproj", "odc", "geopandas", "xarray"}
    tuned = find_model(json.loads(result.stdout)["output"], "superres")
    moved = changed(find_model(None, "superres"), tuned)
    assert "mean.blocks.0.sft.project.weight" in moved
    assert "mean.blocks.0.first.weight" not in moved


def test_training_afresh_learns(fields, tmp_path):
    options = {"mean": [32, 1], "texture": [16, 1], "critic_width": 16}
    model = geogen.train(
        fields, out=tmp_path / "m", preset="compact", steps=50, batch=1, options=options, device="cpu"
    )
    history = json.loads((model.path / "samples" / "history.json").read_text())
    assert history[-1]["error"] < history[0]["error"]
    kept = next(row for row in history if row["step"] == model.card.training[-1]["kept_step"])
    assert model.card.scores == {"validation_error": kept["error"]}
    assert kept["error"] <= 1.05 * min(row["error"] for row in history)


def test_a_killed_run_resumes_to_the_same_weights(towns, tmp_path):
    options = [word for name, value in SMALL["options"].items() for word in ("--set", f"{name}={value}")]
    words = ["train", towns.path, "--preset", "compact", "--batch", 1, "--crop", 64, "--steps", 24, *options]
    process = subprocess.Popen([*COMMAND, *map(str, words), "--out", tmp_path / "killed"], stderr=sys.stderr)
    while not list(tmp_path.glob(".killed.geogen/*/checkpoint.safetensors")):
        assert process.poll() is None
        time.sleep(0.01)
    process.kill()
    process.wait()
    assert not (tmp_path / "killed").exists()
    assert "Resuming from step" in run(*words, "--out", tmp_path / "killed").stderr
    assert run(*words, "--out", tmp_path / "whole").returncode == 0
    assert find_model(tmp_path / "killed", "synth").sha256 == find_model(tmp_path / "whole", "synth").sha256


def test_other_settings_do_not_discard_an_unfinished_run_unasked(towns, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        geogen.train(towns, out=tmp_path / "m", steps=20, progress=stop_at(60), **SMALL)
    with pytest.raises(OutputError, match="unfinished run"):
        geogen.train(towns, out=tmp_path / "m", steps=1, **SMALL)
    assert geogen.train(towns, out=tmp_path / "m", steps=1, overwrite=True, **SMALL).card.training


def test_a_time_budget_too_short_for_a_step_still_saves_a_trained_one(towns, tmp_path):
    model = geogen.train(towns, out=tmp_path / "m", minutes=1e-6, accumulate=2, **SMALL)
    assert model.card.training[-1]["kept_step"] == 1


def test_a_part_can_be_left_out(towns, fields, tmp_path):
    synth = geogen.train(towns, out=tmp_path / "a", steps=1, without=["map"], **SMALL)
    assert "map_weight" not in synth.card.defaults
    assert list(load_synthesizer(synth, Sampling(), "cpu").network.branches) == ["wavelet"]
    superres = geogen.train(
        fields, out=tmp_path / "b", steps=1, batch=1, preset="compact", without=["wavevit"]
    )
    assert load_enlarger(superres, Sampling(), "cpu").network.wavevit is None


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"start": "superres-compact"}, "is for superres, not synth"),
        ({"start": "synth-compact", "preset": "compact"}, "one of them"),
        ({"preset": "huge"}, "compact, sd21"),
        ({"steps": 0}, "above 0"),
        ({"crop": 100}, "multiple of 32"),
        ({"backbone": "somewhere"}, "Only sd21"),
        ({"without": ["map"]}, "cannot tune"),
        ({"preset": "compact", "without": ["caption"]}, "no 'caption'"),
        ({"options": {"speed": 2}}, "no 'speed'"),
        ({"options": {"pixel": "much"}}, "a value like"),
        ({"options": {"depth": 9}}, "--preset"),
    ],
)
def test_bad_settings_are_refused_and_leave_nothing(towns, tmp_path, settings, words):
    with pytest.raises(GeogenError, match=words):
        geogen.train(towns, out=tmp_path / "m", **{"steps": 1} | settings)
    assert not list(tmp_path.iterdir())


def test_tasks_do_not_mix_and_a_dataset_is_never_overwritten(towns, fields, tmp_path):
    with pytest.raises(GeogenError, match="different tasks"):
        geogen.train([towns, fields], out=tmp_path / "m")
    with pytest.raises(OutputError, match="input"):
        geogen.train(towns, out=towns.path, overwrite=True)


def test_pruning_gives_a_shallower_model_that_runs(fields, tmp_path):
    width, blocks = find_model(None, "superres").card.config["texture"]
    settings = {"out": tmp_path / "pruned", "steps": 1, "batch": 1, "device": "cpu"}
    with pytest.raises(GeogenError, match=f"Give 0 to {blocks - 1}"):
        geogen.train(fields, options={"prune": blocks}, **settings)
    pruned = geogen.train(fields, options={"prune": 2}, **settings)
    assert pruned.card.config["texture"] == [width, blocks - 2]
    assert len(load_enlarger(pruned, Sampling(), "cpu").network.texture.blocks) == blocks - 2
