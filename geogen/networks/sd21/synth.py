"""Map to imagery by two ControlNets on Stable Diffusion: one reads the map, the other its wavelets."""

import threading
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from diffusers import ControlNetModel
from numpy.typing import NDArray
from torch import Tensor, nn

from geogen.core.footprints import Footprints
from geogen.core.landcover import Layout
from geogen.errors import InputError, ModelError
from geogen.networks.card import ModelFolder
from geogen.networks.devices import explain_out_of_memory, full_precision
from geogen.networks.interface import Origin, Sampling, SceneColours
from geogen.networks.layers.wavelets import wavelet_details
from geogen.networks.sd21.backbone import (
    OUT_OF_MEMORY,
    Backbone,
    load_backbone,
    overlapping,
    sampling_dtype,
    to_channels_last,
)
from geogen.networks.sd21.files import load_network

CONTEXT = 8
"""More than the wavelets reach."""
_STEM_WIDTHS = (16, 32, 96, 256)


class Branch(NamedTuple):
    name: str
    net: Any
    weight: float = 1.0
    stem: Callable[[Tensor], Tensor] = nn.Identity()
    """The layers of `net` that see only the map, if taken out to run once and not at each step."""


def new_controlnet(unet: Any, vae_levels: int) -> Any:
    """A copy of the U-Net's encoder between zeroed connections."""
    return ControlNetModel.from_unet(unet, conditioning_embedding_out_channels=_STEM_WIDTHS[:vae_levels])


def load_controlnet(folder: Path, backbone: Backbone, dtype: torch.dtype) -> Any:
    net = load_network(ControlNetModel, folder, backbone.device, dtype)
    levels = len(net.config.conditioning_embedding_out_channels)
    if net.config.conditioning_channels != 3 or levels != backbone.shape["vae_levels"]:
        raise ModelError(
            f"The ControlNet in {folder} does not read an RGB picture at the backbone's scale. "
            "Use one that was trained on map tiles, with its own --backbone."
        )
    net.register_to_config(_name_or_path="")  # or a tuned copy would be saved with this machine's path
    return net


def condition(name: str, maps: Tensor) -> Tensor:
    """What a branch reads of (batch, 3, height, width) maps from 0 to 1, less their `CONTEXT`."""
    with full_precision(maps.device):
        seen = wavelet_details(maps) if name == "wavelet" else maps
    return seen[..., CONTEXT:-CONTEXT, CONTEXT:-CONTEXT]


def controlled(
    unet: Any,
    branches: Iterable[Branch],
    conditions: Sequence[Tensor],
    state: Tensor,
    time: Tensor,
    text: Tensor,
) -> Tensor:
    """The U-Net's output with the branches' weighted residuals summed into its skips."""
    total: list[Tensor] = []
    for branch, seen in zip(branches, conditions, strict=True):
        skips, middle = branch.net(state, time, text, seen, branch.weight, return_dict=False)
        residuals = [*skips, middle]
        total = [sum_ + part for sum_, part in zip(total, residuals, strict=True)] if total else residuals
    return unet(
        state, time, text, down_block_additional_residuals=total[:-1], mid_block_additional_residual=total[-1]
    ).sample


class ControlledSynthesizer:
    sun: tuple[float, float] | None = None

    def __init__(self, backbone: Backbone, branches: list[Branch], sampling: Sampling, size: int) -> None:
        self.tiling = overlapping(size, CONTEXT)
        self._backbone = backbone
        self._branches = branches
        self._seed = sampling.seed
        self._guidance = sampling.guidance or 0
        self._steps = backbone.schedule.ddim(sampling.steps or 1)
        prompt = sampling.prompt or ""
        self._text = backbone.read(["", prompt] if self._guidance > 1 else [prompt])
        self._lock = threading.Lock()

    def find_buildings(self, layout: Layout, origin: Origin, scene: SceneColours) -> Footprints:
        raise ModelError("An sd21 model takes no scene. Leave out the scene, or use a compact model.")

    def __call__(
        self, drawn: Layout | NDArray[np.uint8], origin: Origin, scene: SceneColours | None = None
    ) -> NDArray[np.uint8]:
        assert not isinstance(drawn, Layout) and scene is None
        backbone, factor = self._backbone, self._backbone.factor
        with self._lock, explain_out_of_memory(OUT_OF_MEMORY), torch.inference_mode():
            maps = torch.tensor(drawn, device=backbone.device).permute(2, 0, 1)[None] / 255
            seen = [branch.stem(condition(branch.name, maps).to(backbone.dtype)) for branch in self._branches]
            height, width = ((side - 2 * CONTEXT) // factor for side in drawn.shape[:2])
            latent = backbone.schedule.generate(
                lambda state, time: self._guided(state, time, seen),
                self._steps,
                (self._seed, "sd21"),
                ((origin[0] + CONTEXT) // factor, (origin[1] + CONTEXT) // factor),
                (backbone.shape["in_channels"], height, width),
            )
            return to_bytes(backbone.decode(latent)[0])

    def _guided(self, state: Tensor, time: Tensor, conditions: list[Tensor]) -> Tensor:
        states = state.to(self._backbone.dtype).expand(len(self._text), -1, -1, -1)
        output = controlled(self._backbone.unet, self._branches, conditions, states, time, self._text).float()
        return torch.lerp(output[:1], output[1:], self._guidance) if len(output) > 1 else output


def to_bytes(pictures: Tensor) -> NDArray[np.uint8]:
    """From the VAE's range of -1 to 1."""
    return (pictures * 127.5 + 127.5).round().clamp(0, 255).byte().cpu().numpy()


def load(folder: ModelFolder, sampling: Sampling, device: torch.device) -> ControlledSynthesizer:
    parts = folder.card.config["branches"]
    weights = {name: weight for name in parts if (weight := getattr(sampling, f"{name}_weight"))}
    if not weights:
        raise InputError("With every weight at 0 the model would not read the map. Raise one of them.")
    with explain_out_of_memory(OUT_OF_MEMORY):
        backbone = load_backbone(sampling.backbone, folder, device, sampling_dtype(device))
        branches = [
            _hoisted(
                Branch(name, load_controlnet(folder.path / parts[name], backbone, backbone.dtype), weight)
            )
            for name, weight in weights.items()
        ]
        to_channels_last(backbone.unet, backbone.vae, *(branch.net for branch in branches))
        return ControlledSynthesizer(
            backbone, branches, sampling, folder.card.config.get("size", backbone.size)
        )


def _hoisted(branch: Branch) -> Branch:
    net = branch.net
    stem, reverse = net.controlnet_cond_embedding, net.config.controlnet_conditioning_channel_order == "bgr"
    net.controlnet_cond_embedding = nn.Identity()
    net.register_to_config(controlnet_conditioning_channel_order="rgb")
    return branch._replace(stem=lambda seen: stem(seen.flip(1) if reverse else seen))
