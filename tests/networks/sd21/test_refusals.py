import json
import shutil

import numpy as np
import pytest
import torch
from huggingface_hub.utils import filter_repo_objects
from safetensors.torch import load_file, save_file

from geogen.errors import ModelError
from geogen.networks.folders import find_model
from geogen.networks.interface import Sampling
from geogen.networks.loading import load_synthesizer
from geogen.networks.sd21 import synth
from geogen.networks.sd21.files import card_reference

WEIGHTS = "diffusion_pytorch_model.safetensors"
MAP = np.zeros((80, 80, 3), np.uint8)


@pytest.fixture
def copy(backbone, tmp_path):
    return shutil.copytree(backbone, tmp_path / "copy")


def load(model, backbone=None):
    return load_synthesizer(model, Sampling(steps=1, backbone=backbone and str(backbone)), "cpu")


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


def test_a_missing_backbone(dual, tmp_path):
    with pytest.raises(ModelError, match=r"no backbone.*--backbone"):
        load(dual, tmp_path / "nowhere")
    with pytest.raises(ModelError, match=r"lacks the folders unet.*--backbone"):
        load(dual, tmp_path)
    with pytest.raises(ModelError, match=r"none was named.*--backbone"):
        load(find_model(dual.path / "map", "synth"))


def test_a_model_finds_its_backbone_until_they_part(backbone, dual, tmp_path):
    moved = find_model(shutil.copytree(dual.path, tmp_path / "model"), "synth")
    with pytest.raises(ModelError, match=r"no longer at.*--backbone"):
        load(moved)
    shutil.copytree(backbone, tmp_path / backbone.name)
    assert load(moved).tiling.window == 48


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("unet/config.json", {"block_out_channels": [8, 8, 8, 8]}, "does not match.*block_out_channels"),
        (
            "scheduler/scheduler_config.json",
            {"prediction_type": "v_prediction"},
            "does not match.*v_prediction",
        ),
        ("unet/config.json", {"addition_embed_type": "text_time"}, "SDXL"),
        ("unet/config.json", {"in_channels": 9}, "U-Net and VAE"),
        ("text_encoder/config.json", {"hidden_size": 768}, "U-Net and text encoder"),
    ],
)
def test_a_mismatched_backbone(dual, copy, file, change, message):
    edit(copy / file, **change)
    with pytest.raises(ModelError, match=f"{message}.*--backbone"):
        load(dual, copy)


def test_pickles_are_never_loaded(backbone, dual, copy, tmp_path):
    stock = shutil.copytree(dual.path / "map", tmp_path / "stock")
    for folder in (copy / "vae", stock):
        torch.save(load_file(folder / WEIGHTS), folder / "diffusion_pytorch_model.bin")
        (folder / WEIGHTS).unlink()
    with pytest.raises(ModelError, match=r"vae has no safetensors.*pickles"):
        load(dual, copy)
    with pytest.raises(ModelError, match=r"stock has no safetensors.*pickles"):
        load(find_model(stock, "synth"), backbone)


@pytest.mark.parametrize("file", [f"unet/{WEIGHTS}", "text_encoder/model.safetensors"])
def test_gaps_are_not_filled_with_random_weights(dual, copy, file):
    weights = {name: tensor.clone() for name, tensor in load_file(copy / file).items()}
    weights.popitem()
    save_file(weights, copy / file, {"format": "pt"})
    with pytest.raises(ModelError, match="damaged"):
        load(dual, copy)


@pytest.mark.parametrize("file", [f"vae/{WEIGHTS}", "tokenizer/vocab.json", "unet/config.json"])
def test_a_cut_off_file(dual, copy, file):
    (copy / file).write_bytes((copy / file).read_bytes()[:100])
    with pytest.raises(ModelError, match=f"{file.partition('/')[0]}.* damaged"):
        load(dual, copy)


def test_a_half_precision_download_is_enough(dual, copy):
    for path in copy.rglob("*.safetensors"):
        path.rename(path.with_suffix(".fp16.safetensors"))
    assert load(dual, copy)(MAP, (0, 0)).shape == (3, 64, 64)


def test_the_wavelet_branch_is_not_fed_a_plain_map(dual):
    with pytest.raises(ModelError, match="--map-weight 0"):
        find_model(dual.path / "wavelet", "synth")


def test_a_backbone_is_not_a_model(backbone):
    with pytest.raises(ModelError, match="Give it to --backbone"):
        find_model(backbone, "synth")


def test_a_hub_backbone_downloads_only_what_is_loaded(backbone, dual, tmp_path, monkeypatch):
    needed = [path.relative_to(backbone).as_posix() for path in backbone.rglob("*.*")]
    spare = [
        "v2-1.safetensors",
        "v2-1.ckpt",
        "unet/diffusion_pytorch_model.bin",
        "vae/model.fp16.safetensors",
    ]

    def snapshot(hub_id, allow_patterns):
        assert hub_id == "someone/stable-diffusion"
        assert list(filter_repo_objects(needed + spare, allow_patterns=allow_patterns)) == needed
        return backbone

    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot)
    assert load(dual, "someone/stable-diffusion")(MAP, (0, 0)).shape == (3, 64, 64)
    assert card_reference("someone/stable-diffusion", tmp_path) == "someone/stable-diffusion"


def test_running_out_of_memory(dual, monkeypatch):
    def exhausted(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(synth, "controlled", exhausted)
    with pytest.raises(ModelError, match=r"ran out of memory.*--device"):
        load(dual)(MAP, (0, 0))
