"""The weights that ship, through the interface that the jobs use."""

import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import geogen
from geogen.core.landcover import COVER_INDEX, COVERS, SUPERSAMPLING, Layout
from geogen.errors import InputError, ModelError
from geogen.networks.bands.projection import enlarge, project
from geogen.networks.card import WEIGHTS_FILE
from geogen.networks.compact.synth import restore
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


def ground(cover, side, area=0.0):
    regions = np.zeros((side * SUPERSAMPLING,) * 2, np.int32)
    covers, keys = np.uint8([COVER_INDEX[cover]]), np.uint64([7 * bool(area)])
    return Layout(regions, covers, keys, np.float32([area]), np.float32([0.3]))


def generated(cover, side=128, area=0.0, origin=(0, 0), **settings):
    model = synthesizer(**settings)
    return model(ground(cover, side + 2 * model.tiling.context, area), origin).astype(float)


@pytest.mark.parametrize("model", geogen.models(), ids=lambda model: model.card.name)
def test_a_bundled_model_is_small_half_precision_and_accounted_for(model):
    weights = model.path / WEIGHTS_FILE
    assert weights.stat().st_size <= 10**7
    assert {tensor.dtype for tensor in load_file(weights).values()} == {torch.float16}
    assert all([model.card.data, model.card.credits, model.card.scores, model.card.limits])
    assert all(run["command"].startswith("geogen train ") for run in model.card.training)


def test_woods_are_green_and_rough_and_water_is_smooth():
    woods, water = generated("forest"), generated("water")
    assert woods.mean((1, 2)).argmax() == 1
    assert woods[1].std() > 2 * water[1].std()


@pytest.mark.parametrize("style", find_model(None, "synth").card.styles)
def test_the_sea_is_blue(style):
    red, green, blue = generated("sea", 64, style=style).mean((1, 2))
    assert blue > green > red + 10


def test_woods_do_not_repeat():
    green = generated("forest", 384)[1]
    edges = np.diff(green, axis=0)[:, :-1] + np.diff(green, axis=1)[:-1]
    for lag in (16, 32, 64):
        assert abs(np.corrcoef(edges[:, lag:].ravel(), edges[:, :-lag].ravel())[0, 1]) < 0.15


@pytest.mark.parametrize("steps", [1, 2])
def test_neighbouring_windows_join(steps):
    whole = generated("forest", 192, origin=(-320, 48), steps=steps)
    part = generated("forest", 64, origin=(-320 + 64, 48 + 96), steps=steps)
    assert abs(whole[:, 64:128, 96:160] - part).max() <= 1


@pytest.mark.parametrize("setting", [{"seed": 1}, {"map_weight": 1.0}, {"steps": 2}])
def test_each_setting_changes_the_picture(setting):
    assert abs(generated("forest", 64, **setting) - generated("forest", 64)).mean() > 0.5


def test_roofs_vary_by_identity_and_not_by_company():
    palette = restore(find_model(None, "synth"))[1][0]
    count = 300
    keys, areas = np.arange(1, count + 1, dtype=np.uint64), np.full(count, 120, np.float32)
    covers = np.full(count, COVER_INDEX["building"], np.uint8)
    regions, tables = np.zeros((2, 2), np.int32), (covers, keys, areas, 0 * areas)
    town = palette.drawn_colours(Layout(regions, *tables), seed=0)
    alone = palette.drawn_colours(Layout(regions, *(table[40:41] for table in tables)), seed=0)
    assert town[:, 3].std() > 20
    np.testing.assert_array_equal(alone[0], town[40])


def test_no_cover_reaches_the_model_in_a_colour_that_it_never_saw():
    for palette in restore(find_model(None, "synth"))[1]:
        assert np.isfinite(palette.covers[palette.stand_ins]).all()
        assert COVERS[palette.stand_ins[COVER_INDEX["sea"]]].kind == "water"
        assert COVERS[palette.stand_ins[COVER_INDEX["unmapped"]]].name in ("farmland", "grass")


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
