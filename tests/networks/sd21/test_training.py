import copy
import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from diffusers import ControlNetModel
from safetensors.torch import load_file

import geogen
from geogen.datasets.folder import MAP_MARGIN, Chip, ChipRecord, Dataset, chip_path, write_chip
from geogen.errors import InputError, ModelError
from geogen.networks.devices import has_fast_bfloat16
from geogen.networks.folders import find_model
from geogen.networks.interface import Metadata, Sampling
from geogen.networks.loading import load_enlarger, load_synthesizer
from geogen.training.recipe import Setup
from geogen.training.sd21 import superres as sd21_superres
from geogen.training.sd21 import synth as sd21_synth

BUILD = {"synth": sd21_synth.build, "superres": sd21_superres.build}


def make_dataset(folder, task, shape=(64, 64), labels=("forest", "water"), paired=False):
    rng, records = np.random.default_rng(0), []
    for index, split in enumerate(("train", "train", "val")):
        image = rng.integers(0, 200, (*shape, 3), np.uint8) // (1 + index % 2 * 3)
        image[:, ::2] //= 1 + index % 2 * 9
        drawn = (
            rng.integers(0, 256, (*np.add(shape, 2 * MAP_MARGIN), 3), np.uint8) if task == "synth" else None
        )
        label, metadata = labels[index % 2], Metadata(15, 50, 10, None, 2020, 6, 1)
        records.append(ChipRecord(str(index), split, "set", metadata=metadata, label=label))
        low = np.full_like(image[::4, ::4], 51) if paired else None
        write_chip(chip_path(folder, records[-1]), Chip(image, np.ones(shape, bool), map=drawn, low=low))
    dataset = Dataset(folder, "made", task, 1.0, records)
    dataset.save_manifest()
    return dataset


@pytest.fixture
def build(backbone, tmp_path):
    def build(task, data=None, **settings):
        torch.manual_seed(0)
        dataset = make_dataset(tmp_path / "data", task, **data or {})
        setup = Setup(tmp_path / "out", [dataset], torch.device("cpu"), backbone=str(backbone), batch=2)
        return BUILD[task](replace(setup, **settings))

    return build


def fit(recipe, steps, progress=1.0):
    """The losses of repeated steps on one batch."""
    (optimizer,), history = recipe.optimizers(), []
    for _ in range(steps):
        loss = sum(recipe(np.random.default_rng(1), progress).values())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        history.append(loss.item())
    return history


def changed(before, after):
    return {name for name, value in after.state_dict().items() if not torch.equal(value, before[name])}


@pytest.mark.parametrize("task", BUILD)
def test_one_batch_is_overfitted_and_the_backbone_is_untouched(build, backbone, task):
    recipe = build(task, crop=40, batch=1, learning_rate=5e-3, options={"checkpointing": False})
    history = fit(recipe, 40)
    assert history[-1] < 0.4 * history[0]
    for part in ("unet", "vae", "text_encoder"):
        network = getattr(recipe.backbone, part)
        stored = load_file(next((backbone / part).glob("*.safetensors")))
        assert not changed(
            {name.removeprefix("text_model."): value for name, value in stored.items()} | stored, network
        )
        assert {*network.parameters()}.isdisjoint(recipe.parameters())


@pytest.mark.parametrize("task", BUILD)
def test_checkpointing_changes_no_result(build, task):
    with_, without = (
        fit(build(task, learning_rate=1e-2, options={"checkpointing": on}), 3) for on in (True, False)
    )
    assert with_ == pytest.approx(without, rel=1e-4)


def test_wavevit_learns_classes_first_and_is_then_frozen(build):
    recipe = build("superres", learning_rate=3e-3, batch=4)
    start = copy.deepcopy(recipe.mwt.state_dict())
    history = fit(recipe, 8, progress=0.05)
    assert history[-1] < 0.7 * history[0]
    assert {name.split(".")[0] for name in changed(start, recipe.mwt)} == {"wavevit", "classifier"}
    pretraining = recipe.validate().error
    start = copy.deepcopy(recipe.mwt.state_dict())
    fit(recipe, 2)
    assert {name.split(".")[0] for name in changed(start, recipe.mwt)} == {
        "time",
        "metadata",
        "encoder",
        "sft",
    }
    assert recipe.validate().error < pretraining


def test_without_labels_wavevit_learns_with_the_encoder(build):
    recipe = build("superres", {"labels": (None, None)})
    start = copy.deepcopy(recipe.mwt.state_dict())
    fit(recipe, 2, progress=0.05)
    assert recipe.card.config["classes"] == []
    assert {"wavevit", "sft"} <= {name.split(".")[0] for name in changed(start, recipe.mwt)}


def test_true_pairs_are_not_degraded(build):
    recipe = build("superres", {"paired": True})
    low = recipe._pairs(*recipe.held, np.random.default_rng(0))[1]
    assert torch.allclose(low, torch.tensor(0.2), atol=1e-3)


@pytest.mark.parametrize("task", BUILD)
@pytest.mark.parametrize(("shape", "size"), [((61, 90), 56), ((20, 24), 40), ((130, 100), 64)])
def test_any_chip_size_trains(build, task, shape, size):
    recipe = build(task, {"shape": shape})
    assert recipe.card.config["size"] == size
    with torch.autocast("cpu", torch.bfloat16, has_fast_bfloat16(recipe.device)):
        loss = recipe(np.random.default_rng(0), 1.0)["noise"]
    loss.backward()
    assert 0.1 < loss < 10
    assert all(each.grad.abs().max() < 100 for each in recipe.parameters() if each.grad is not None)


@pytest.mark.parametrize(
    ("task", "settings", "message"),
    [
        ("synth", {"without": frozenset(["map", "wavelet"])}, "both branches"),
        ("synth", {"without": frozenset(["caption"])}, "no 'caption'"),
        ("synth", {"crop": 100}, "multiple of 8"),
        ("superres", {"options": {"pretrain": 1}}, "below 1"),
    ],
)
def test_impossible_settings(build, task, settings, message):
    with pytest.raises(InputError, match=message):
        build(task, **settings)


def test_training_needs_a_backbone(build):
    with pytest.raises(ModelError, match="--backbone"):
        build("synth", backbone=None)


def test_one_branch_alone_is_saved_for_diffusers_and_tuned(backbone, tmp_path):
    dataset = make_dataset(tmp_path / "data", "synth")
    settings = {"steps": 1, "batch": 1, "crop": 40, "device": "cpu"}
    first = geogen.train(
        dataset, out=tmp_path / "a", preset="sd21", backbone=str(backbone), without=["map"], **settings
    )
    tuned = geogen.train(dataset, out=tmp_path / "b", start=first.path, **settings)
    assert [path.parent.name for path in tuned.path.rglob("*.safetensors")] == ["wavelet"]
    assert (tuned.card.defaults["wavelet_weight"], "map_weight" in tuned.card.defaults) == (1.0, False)
    before, after = (ControlNetModel.from_pretrained(model.path / "wavelet") for model in (first, tuned))
    assert 0 < (after.controlnet_mid_block.bias - before.controlnet_mid_block.bias).abs().max() < 2e-5
    assert not any(
        json.dumps(str(tmp_path.parent))[1:-1] in path.read_text() for path in tuned.path.rglob("*.json")
    )
    assert load_synthesizer(tuned, Sampling(steps=1), "cpu")(np.zeros((48, 48, 3), np.uint8), (0, 0)).any()


def saved(recipe):
    recipe.setup.out.mkdir(exist_ok=True)
    recipe.export(recipe.setup.out)
    recipe.card.save(recipe.setup.out)
    return find_model(recipe.setup.out, recipe.task)


LOW = np.random.default_rng(0).random((4, 14, 18), np.float32)


def enlarged(model, low=LOW, metadata=Metadata(pixel_size=10), present=(True,) * 4, sample=0, **settings):  # noqa: B008
    return load_enlarger(model, Sampling(steps=2, **settings), "cpu")(low, present, (2, -4), metadata)(sample)


@pytest.mark.parametrize("without", [(), ("wavevit",), ("caption", "metadata")])
def test_superres_reads_what_it_was_built_with(build, without):
    recipe = build("superres", without=frozenset(without), learning_rate=1e-2)
    fit(recipe, 3)
    model = saved(recipe)
    plain = enlarged(model)
    assert plain.shape == (4, 56, 72)
    assert any(name.startswith("wavevit") for name in recipe.mwt.state_dict()) == ("wavevit" not in without)
    assert np.array_equal(enlarged(model, metadata=Metadata(latitude=40)), plain) == ("metadata" in without)
    if "caption" in without:
        with pytest.raises(InputError, match="no use for --prompt"):
            enlarged(model, prompt="A harbour")
    else:
        assert not np.array_equal(enlarged(model, prompt="A harbour"), plain)


def test_superres_follows_gain_and_offset_and_guides_the_infrared(build):
    model = saved(build("superres"))
    plain = enlarged(model)
    assert np.allclose(enlarged(model, LOW * 3 + 0.5)[:3], plain[:3] * 3 + 0.5, atol=2e-3)
    assert not np.allclose(enlarged(model, sample=1), plain, atol=1e-2)
    assert plain[3].mean() == pytest.approx(LOW[3].mean(), abs=0.01)
    only_green = (False, True, False, False)
    other = np.where(np.array(only_green)[:, None, None], LOW, 9)
    assert np.array_equal(
        enlarged(model, present=only_green)[1], enlarged(model, other, present=only_green)[1]
    )


def test_tuning_pretrains_again_only_for_new_classes(build):
    recipe = build("superres", learning_rate=1e-2)
    fit(recipe, 2)
    model = saved(recipe)
    same = build("superres", start=model, backbone=None)
    assert (same.pretrain, same.card.config["classes"]) == (0, ["forest", "water"])
    assert fit(same, 1)[0] == pytest.approx(fit(recipe, 1)[0], rel=0.01)
    other = build("superres", {"labels": ("port", "dam")}, start=model)
    assert (other.pretrain, other.card.config["classes"]) == (0.1, ["dam", "port"])
