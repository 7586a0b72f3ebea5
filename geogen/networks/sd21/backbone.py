"""Frozen Stable Diffusion: its U-Net, VAE and text encoder."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from diffusers import AutoencoderKL, UNet2DConditionModel
from torch import Tensor
from transformers import CLIPTextModel, CLIPTokenizer
from transformers.utils.logging import disable_progress_bar

from geogen.errors import InputError, ModelError
from geogen.networks.card import ModelFolder
from geogen.networks.devices import full_precision
from geogen.networks.interface import Tiling
from geogen.networks.sd21 import files
from geogen.networks.sd21.cards import read_config
from geogen.networks.sd21.schedule import Schedule

ALIGN = 8
"""Pictures have sides that are multiples of this, the VAE's reduction."""
OUT_OF_MEMORY = "Close other programs that use it, choose a larger one with --device, or use --device cpu."


@dataclass(frozen=True)
class Backbone:
    """Not a `Module`, so that whatever holds one keeps these weights out of its own."""

    name: str
    shape: dict[str, Any]
    """What a card records, to refuse another backbone."""
    unet: Any
    vae: Any
    text_encoder: Any
    tokenizer: Any
    schedule: Schedule
    device: torch.device
    dtype: torch.dtype
    _prompts: dict[str, Tensor] = field(default_factory=dict)

    @property
    def factor(self) -> int:
        """Pixels along one latent."""
        return 2 ** (self.shape["vae_levels"] - 1)

    @property
    def size(self) -> int:
        """The side of the pictures that it was trained on."""
        return (self.unet.config.sample_size or 64) * self.factor

    @torch.no_grad()
    def read(self, prompts: Sequence[str]) -> Tensor:
        """The text encoder's (batch, tokens, width) states. Each prompt is encoded once."""
        length = self.text_encoder.config.max_position_embeddings
        for prompt in set(prompts) - self._prompts.keys():
            tokens = self.tokenizer(prompt, padding="max_length", max_length=length, verbose=False).input_ids
            if len(tokens) > length:
                raise InputError(
                    f"The prompt has {len(tokens)} tokens, and the model reads {length}. Shorten it."
                )
            with full_precision(self.device):
                self._prompts[prompt] = self.text_encoder(torch.tensor([tokens], device=self.device))[0]
        return torch.cat([self._prompts[prompt] for prompt in prompts])

    @torch.no_grad()
    def encode(self, pictures: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """Latents of pictures from -1 to 1: the posterior's mode or, with a generator, a draw from it."""
        posterior = self.vae.encode(pictures.to(self.dtype)).latent_dist
        latents = posterior.sample(generator) if generator else posterior.mode()
        return latents.float() * self.vae.config.scaling_factor

    def decode(self, latents: Tensor) -> Tensor:
        pictures = self.vae.decode((latents / self.vae.config.scaling_factor).to(self.dtype)).sample.float()
        if not pictures.isfinite().all():
            raise ModelError(
                "The model gave pixels that are not numbers. Its training may have diverged, or half "
                "precision overflowed: try --device cpu, or train again at a lower --learning-rate."
            )
        return pictures


def load_backbone(
    given: str | None, model: ModelFolder | None, device: torch.device, dtype: torch.dtype
) -> Backbone:
    """The `given` backbone, or else `model`'s own. A misfit is refused before any weight is read."""
    name = files.backbone_name(given, model)
    folder = files.find_backbone(name)
    shape = files.describe(folder, name)
    if model:
        files.check_fit(shape, name, model)
    disable_progress_bar()
    unet, vae, text_encoder = (
        files.load_network(kind, folder / part, device, dtype).requires_grad_(False)
        for kind, part in (
            (UNet2DConditionModel, "unet"),
            (AutoencoderKL, "vae"),
            (CLIPTextModel, "text_encoder"),
        )
    )
    try:
        tokenizer = CLIPTokenizer.from_pretrained(folder / "tokenizer")
        if len(tokenizer) <= len(tokenizer.all_special_tokens):
            raise ValueError("it has no vocabulary")
    except Exception as error:  # its Rust half raises plain Exceptions
        raise files.damaged(folder / "tokenizer", error) from error
    schedule = Schedule(read_config(folder / "scheduler" / "scheduler_config.json"), device)
    return Backbone(name, shape, unet, vae, text_encoder, tokenizer, schedule, device, dtype)


def sampling_dtype(device: torch.device) -> torch.dtype:
    """Half precision on a GPU, in which Stable Diffusion is published; bfloat16 would band the colours."""
    return torch.float32 if device.type == "cpu" else torch.float16


def to_channels_last(*networks: Any) -> None:
    """The layout in which convolutions are quickest, on a CPU and a GPU alike."""
    for network in networks:
        network.to(memory_format=torch.channels_last)


def overlapping(size: int, context: int, scale: int = 1) -> Tiling:
    """Windows that the networks see as `size` output pixels, sharing a quarter with each neighbour."""
    overlap = max(size // (8 * ALIGN), 1) * ALIGN
    window = (size - 2 * overlap) // scale
    return Tiling(window=window, context=context, align=window, overlap=overlap // scale)
