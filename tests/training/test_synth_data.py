"""What is measured, simulated and labelled for training `synth`."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import geogen
from geogen.core.landcover import COVER_INDEX
from geogen.datasets.folder import Chip
from geogen.errors import InputError
from geogen.networks.compact.relief import RoofPixels, Sun, drawn_relief, sunlit
from geogen.training.data.crops import held_back
from geogen.training.data.synth.labelled import labelled_layout
from geogen.training.data.synth.labeller import ROOF
from geogen.training.data.synth.scenes import Sensor
from geogen.training.data.synth.sunlight import measure_sunlight
from geogen.training.data.synth.tints import inner_layout
from tests.support.scored_datasets import town, write_dataset


@pytest.mark.parametrize("sun", [Sun(-1.0, 0.0, 0.25), Sun(0.6, 0.8, 0.25), Sun(-0.6, -0.8, 0.25)])
def test_drawn_shadows_are_measured_back(sun):
    layout = inner_layout(town(0))
    layout = replace(layout, heights=np.float32([0, 0, 8]))
    roofs = RoofPixels(layout)
    relief = drawn_relief(layout, roofs, sun, 0)
    image = sunlit(torch.full((1, 3, *layout.shape), 140.0), torch.from_numpy(relief)[None])
    measured = measure_sunlight(layout, roofs, image[0].permute(1, 2, 0).numpy()).relief
    assert abs(measured[1] - relief[1]).sum() < 0.3 * relief[1].sum()


def test_a_simulated_scene_keeps_the_colour_and_the_place_but_no_detail():
    image = np.random.default_rng(0).uniform(0.2, 0.6, (160, 160, 3)).astype(np.float32)
    image[:, 80:] += 0.3
    colour = Sensor(shift=0).scene(image, 1.0, 0).colour / 255
    assert colour.shape == (3, 40, 40)
    np.testing.assert_allclose(colour[..., :15], 0.4, atol=0.05)
    assert colour[..., 19:21].mean() == pytest.approx(0.55, abs=0.015)


def test_a_labelled_roof_becomes_a_rectangle_only_where_the_picture_has_walls():
    likelihoods, image = np.zeros((40, 80, 4), np.uint8), np.full((80, 160, 3), 90, np.float32)
    likelihoods[10:16, 10:20, ROOF] = likelihoods[10:16, 50:60, ROOF] = 255
    image[20:32, 20:40] = 180
    layout = labelled_layout(likelihoods, image, 1.0, "chip")
    (area,) = layout.areas[layout.covers == COVER_INDEX["building"]]
    assert area == pytest.approx(240, rel=0.15)


def test_the_chips_that_choose_a_step_are_neither_trained_on_nor_scored(tmp_path):
    chip = Chip(np.zeros((8, 8, 3), np.uint8), np.ones((8, 8), bool))
    kept, spared = held_back([write_dataset(tmp_path, "synth", [chip] * 3, [chip] * 30)], 16)
    assert sorted(item.record.id for item in kept + spared) == sorted(f"train{n}" for n in range(30))
    assert len(spared) == 2


def test_an_orthophoto_alone_tunes_the_bundled_model_and_is_scored_with_a_scene(tmp_path):
    photos = [replace(town(seed, (112, 112)), layout=None) for seed in range(2)]
    dataset = write_dataset(tmp_path / "data", "synth", photos, photos[:1])
    tuned = geogen.train(dataset, out=tmp_path / "tuned", steps=1, batch=1, crop=64, device="cpu")
    assert tuned.card.takes_scene and tuned.card.styles == ["town"]
    scores = geogen.eval(dataset, model=tuned.path, device="cpu")["scores"]
    assert list(scores) == ["scene", "bicubic_scene"]
    assert scores["scene"]["psnr"] > scores["bicubic_scene"]["psnr"] - 4
    with pytest.raises(InputError, match="not yet learned to label"):
        geogen.train(dataset, out=tmp_path / "new", preset="compact", steps=1)
