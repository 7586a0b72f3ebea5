"""The folders in format-1/ are as geogen 0.1.0 wrote them, from a drawing of the sample map.

Each model has had two steps of training. Never write them again with a later release.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import geogen
from tests.support.orthophotos import landscape, placed, write_sheet
from tests.support.village import village

FOLDERS = Path(__file__).with_name("format-1")
TASKS = ["synth", "superres"]


@pytest.mark.parametrize("task", TASKS)
def test_a_dataset_opens_whole(task):
    dataset = geogen.open_dataset(FOLDERS / f"{task}-dataset")
    assert (dataset.task, dataset.credits[0]) == (task, "Made-up imagery")
    for split in ("train", "val"):
        [record] = dataset.records(split)
        chip = dataset.read(record)
        assert (chip.image.shape, chip.valid.all(), record.crs) == ((128, 128, 3), True, "EPSG:32633")
        assert chip.image.std() > 3


@pytest.mark.parametrize("task", TASKS)
def test_a_model_keeps_its_whole_card(task):
    [model] = geogen.models(FOLDERS / f"{task}-model")
    assert json.loads((model.path / "card.json").read_bytes()).items() <= vars(model.card).items()


@pytest.mark.parametrize("task", TASKS)
def test_a_model_is_scored_and_tuned_on_its_dataset(task, tmp_path):
    dataset, model = FOLDERS / f"{task}-dataset", FOLDERS / f"{task}-model"
    metrics = geogen.eval(dataset, model=model, quick=True, device="cpu")
    assert np.isfinite(metrics["scores"]["model"]["ssim"])
    tuned = geogen.train(dataset, start=model, out=tmp_path / "tuned", steps=1, batch=1, device="cpu")
    assert [run["steps"] for run in tuned.card.training] == [2, 1]


@pytest.mark.parametrize("task", TASKS)
def test_a_dataset_tunes_the_bundled_model(task, tmp_path):
    tuned = geogen.train(FOLDERS / f"{task}-dataset", out=tmp_path / "tuned", steps=1, batch=1, device="cpu")
    assert "Made-up imagery" in tuned.card.credits


def test_a_synth_model_runs():
    imagery = geogen.synth(**village(400, 440, 128, 96), model=FOLDERS / "synth-model")
    assert (imagery.shape, imagery.attrs["MODEL"]) == ((3, 96, 128), "synth-model")
    assert imagery.values.std() > 3


def test_a_superres_model_runs_and_keeps_the_measurement(tmp_path):
    pixels = landscape(32, 4).astype("uint16") * 10
    scene = write_sheet(tmp_path / "scene.tif", pixels, placed(10), names=("B04", "B03", "B02", "B08"))
    sharp = geogen.superres(scene, model=FOLDERS / "superres-model")
    assert sharp.attrs["MODEL"] == "superres-model"
    assert np.abs(sharp.values.reshape(4, 32, 4, 32, 4).mean((2, 4)) - pixels).max() <= 1
