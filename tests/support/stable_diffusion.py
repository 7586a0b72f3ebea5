"""Stable Diffusion 2.1-base's layout with random weights: tiny, or at its real size."""

import json

import torch
from diffusers import (
    AutoencoderKL,
    ControlNetModel,
    DDIMScheduler,
    PNDMScheduler,
    StableDiffusionControlNetPipeline,
    UNet2DConditionModel,
)
from tokenizers.pre_tokenizers import ByteLevel
from transformers import CLIPTextConfig, CLIPTextModel

from geogen.networks.card import Card
from geogen.networks.folders import read_folder
from geogen.networks.sd21.backbone import sampling_dtype
from geogen.networks.sd21.cards import synth_defaults
from geogen.networks.sd21.files import card_reference, describe
from geogen.networks.sd21.synth import new_controlnet

CPU = torch.device("cpu")
FULL = {
    "unet": {
        "sample_size": 64,
        "block_out_channels": (320, 640, 1280, 1280),
        "attention_head_dim": (5, 10, 20, 20),
        "cross_attention_dim": 1024,
    },
    "vae": {"block_out_channels": (128, 256, 512, 512), "layers_per_block": 2, "sample_size": 512},
    "text": {
        "hidden_size": 1024,
        "intermediate_size": 4096,
        "num_hidden_layers": 23,
        "num_attention_heads": 16,
    },
}
TINY = {
    "unet": {
        "sample_size": 8,
        "block_out_channels": (16, 16, 32, 32),
        "attention_head_dim": 2,
        "cross_attention_dim": 16,
        "layers_per_block": 1,
        "norm_num_groups": 4,
    },
    "vae": {"block_out_channels": (8, 8, 8, 8), "norm_num_groups": 4, "sample_size": 64},
    "text": {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2},
}
TINY_WAVEVIT = {"widths": [16, 32], "depths": [1, 1], "heads": [1, 2]}


def build_unet(sizes):
    return UNet2DConditionModel(use_linear_projection=True, **sizes["unet"])


def write_backbone(folder, sizes=TINY, device=CPU):
    torch.manual_seed(0)
    letters = sorted(ByteLevel.alphabet())
    words = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    ends = {"bos_token_id": len(words) - 2, "eos_token_id": len(words) - 1}
    with device:
        networks = {
            "unet": build_unet(sizes),
            "vae": AutoencoderKL(
                down_block_types=["DownEncoderBlock2D"] * 4,
                up_block_types=["UpDecoderBlock2D"] * 4,
                **sizes["vae"],
            ),
            "text_encoder": CLIPTextModel(CLIPTextConfig(vocab_size=len(words), **ends, **sizes["text"])),
        }
    for part, network in networks.items():
        torch.nn.Module.to(network, sampling_dtype(device)).save_pretrained(folder / part)
    betas = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}
    scheduler = PNDMScheduler(**betas, skip_prk_steps=True, steps_offset=1)
    scheduler.register_to_config(clip_sample=False)
    scheduler.save_pretrained(folder / "scheduler")
    (folder / "tokenizer").mkdir()
    files = {
        "tokenizer/vocab.json": {word: index for index, word in enumerate(words)},
        "tokenizer/tokenizer_config.json": {"model_max_length": 77, "pad_token": "!"},
        "model_index.json": {
            "_class_name": "StableDiffusionPipeline",
            "unet": ["diffusers", "UNet2DConditionModel"],
            "vae": ["diffusers", "AutoencoderKL"],
            "scheduler": ["diffusers", "PNDMScheduler"],
            "text_encoder": ["transformers", "CLIPTextModel"],
            "tokenizer": ["transformers", "CLIPTokenizer"],
            "safety_checker": [None, None],
            "feature_extractor": [None, None],
            "requires_safety_checker": False,
        },
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    (folder / "tokenizer" / "merges.txt").write_text("#version: 0.2\n")
    return folder


def stir(network):
    """Fill the zeroed connections, without which a new adapter changes nothing."""
    for parameter in network.parameters():
        if parameter.ndim > 1 and not parameter.any():
            torch.nn.init.normal_(parameter, std=0.3 / parameter[0].numel() ** 0.5)
    return network


def write_controlnets(folder, backbone, device=CPU):
    """A model folder as training leaves it, but with random branches."""
    names = ("map", "wavelet")
    unet = UNet2DConditionModel.from_pretrained(backbone / "unet", dtype=sampling_dtype(device))
    for name in names:
        with device:
            branch = stir(new_controlnet(unet, 4))
        torch.nn.Module.to(branch, sampling_dtype(device)).save_pretrained(folder / name)
    config = {"branches": {name: name for name in names}, "fits": describe(backbone, backbone.name)}
    reference = card_reference(str(backbone), folder)
    Card("random", "synth", "sd21", 1.0, config, synth_defaults(names), "carto", backbone=reference).save(
        folder
    )
    return read_folder(folder)


def diffusers_pipeline(backbone, model, device="cpu", dtype=torch.float32):
    """diffusers' own pipeline on the same files."""
    parts = model.card.config["branches"].values()
    nets = [ControlNetModel.from_pretrained(model.path / part, dtype=dtype) for part in parts]
    pipeline = StableDiffusionControlNetPipeline.from_pretrained(
        backbone,
        controlnet=nets if len(nets) > 1 else nets[0],
        scheduler=DDIMScheduler.from_pretrained(backbone / "scheduler"),
        dtype=dtype,
    )
    pipeline.set_progress_bar_config(disable=True)
    return pipeline.to(device)
