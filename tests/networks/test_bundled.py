"""The weights that ship, through the interface that the jobs use."""

import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import geogen
from geogen.errors import InputError, ModelError
from geogen.networks.bands.projection import enlarge, project
from geogen.networks.card import WEIGHTS_FILE
from geogen.networks.folders import find_model
from geogen.networks.interface import Metadata, Sampling
from geogen.networks.loading import load_enlarger, load_synthesizer
from geogen.training.data.sensor import simulate_sensor
from tests.support.orthophotos import landscape

EVERY_BAND = (True,) * 4


def synthesizer(**settings):
    return load_synthesizer(find_model(None, "synth"), Sampling(**settings), "cpu")


def enlarger(**settings):
    return load_enlarger(find_model(None, "superres"), Sampling(**settings), "cpu")


def mirrored(low, model):
    return np.pad(low, [(0, 0), *[(model.tiling.context,) * 2] * 2], "symmetric")


@pytest.mark.parametrize("model", geogen.models(), ids=lambda model: model.card.name)
def test_a_bundled_model_is_small_half_precision_and_accounted_for(model):
    weights = model.path / WEIGHTS_FILE
    assert weights.stat().st_size <= 10**7
    assert {tensor.dtype for tensor in load_file(weights).values()} == {torch.float16}
    assert all([model.card.data, model.card.credits, model.card.scores, model.card.limits])
    assert all(run["command"].startswith("geogen train ") for run in model.card.training)


@pytest.mark.parametrize("steps", [1, 2, 4])
def test_flat_ground_stays_flat(steps):
    model = enlarger(steps=steps)
    side = 32 + 2 * model.tiling.context
    high = model(np.full((4, side, side), 0.4, np.float32), EVERY_BAND, (0, 0), Metadata())(0)
    assert high.shape == (4, 128, 128)
    assert np.ptp(high) < 1e-5


@pytest.mark.parametrize("metadata", [Metadata(), Metadata(-70.6, -33.4, 10, 80, 2031, 12, 31)])
def test_one_step_beats_back_projection_anywhere(metadata):
    truth = torch.from_numpy(landscape(256, bands=4) / np.float32(255))[None].float()
    low = simulate_sensor(truth)
    model = enlarger(steps=1)
    high = torch.from_numpy(model(mirrored(low[0].numpy(), model), EVERY_BAND, (0, 0), metadata)(0))[None]
    errors = [(project(image, low) - truth).square().mean() for image in (high, enlarge(low))]
    assert errors[0] < errors[1]


def test_an_offset_changes_no_detail_and_absent_bands_are_ignored():
    model, present = enlarger(), (True, False, False, True)
    low = mirrored(landscape(32, bands=4) / np.float32(255), model)
    plain = model(low, present, (0, 0), Metadata())(0)
    shifted = model(low + np.float32([0.33, 5, -5, 0.33])[:, None, None], present, (0, 0), Metadata())(0)
    assert abs(shifted - plain)[[0, 3]].mean() < 1e-3


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"steps": 0}, "1 to 8"),
        ({"steps": 50}, "1 to 8"),
        ({"style": "mars"}, "pardubice"),
        ({"prompt": "snow"}, "no use for --prompt"),
        ({"map_weight": float("nan")}, "from 0 up"),
    ],
)
def test_a_setting_that_the_model_cannot_honour_is_refused(setting, words):
    with pytest.raises(InputError, match=words):
        synthesizer(**setting)


@pytest.mark.parametrize("damage", ["cut", "missing", "another model's"])
def test_damaged_weights_are_a_plain_error(tmp_path, damage):
    folder = shutil.copytree(find_model(None, "superres").path, tmp_path / "model")
    weights = folder / WEIGHTS_FILE
    if damage == "cut":
        weights.write_bytes(weights.read_bytes()[:5000])
    elif damage == "missing":
        weights.unlink()
    else:
        shutil.copy(find_model(None, "synth").path / WEIGHTS_FILE, weights)
    with pytest.raises(ModelError, match="missing, damaged or not the card's"):
        load_enlarger(find_model(folder, "superres"), Sampling(), "cpu")
