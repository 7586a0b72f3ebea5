"""Generating imagery with a `compact` model."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pixel_shuffle

from geogen.core.landcover import Layout
from geogen.networks.card import ModelFolder
from geogen.networks.compact.controlnet import FOLD, RESIDUAL_GAIN, DualControlNet
from geogen.networks.compact.palette import Palette
from geogen.networks.devices import compute_dtype, inference
from geogen.networks.interface import Origin, Sampling, Tiling
from geogen.networks.noise import position_noise
from geogen.networks.sampler import cosine_step, sample
from geogen.networks.weights import stored_weights

MIDDLING_TIMES = (850.0, 450.0)
"""The noise levels between which steps after the first fall."""


class CompactSynthesizer:
    def __init__(self, network: DualControlNet, palette: Palette, style: int, sampling: Sampling) -> None:
        self.network, self.palette, self.style, self.sampling = network, palette, style, sampling
        steps = sampling.steps or 1
        times = [1000.0, *np.linspace(*MIDDLING_TIMES, steps + 1)[1:-1]]
        self.schedule = [cosine_step(float(time)) for time in times]
        self.tiling = Tiling(window=768, context=48 + 16 * steps, align=network.stride)

    def __call__(self, drawn: Layout | NDArray[np.uint8], origin: Origin) -> NDArray[np.uint8]:
        assert isinstance(drawn, Layout)
        seed, device = self.sampling.seed, self.network.settings.device
        guide = self.palette.guide(drawn, seed, origin).to(device).div_(127.5).sub_(1)
        weights = {"map": self.sampling.map_weight or 0.0, "wavelet": self.sampling.wavelet_weight or 0.0}
        corner = (origin[0] // FOLD, origin[1] // FOLD)
        shape = (3 * FOLD**2, drawn.shape[0] // FOLD, drawn.shape[1] // FOLD)

        def draw(step: int) -> Tensor:
            return pixel_shuffle(
                position_noise((seed, step), corner, shape, device, compute_dtype(device)), FOLD
            )

        with inference(device):
            style, upright = torch.tensor([[self.style], [0]], device=device)
            conditions = self.network.condition(guide, style, upright, weights)
            residual = sample(
                lambda state, step: self.network(state, guide.new_tensor([step.time]), conditions),
                self.schedule,
                draw,
            )
            inner = slice(self.tiling.context, -self.tiling.context)
            core = (0, ..., inner, inner)
            image = guide[:, 3:][core].add(residual[core], alpha=1 / RESIDUAL_GAIN)
            return image.mul_(127.5).add_(128).clamp_(0, 255).to("cpu", torch.uint8).numpy()


def restore(folder: ModelFolder) -> tuple[DualControlNet, list[Palette]]:
    """The network, and a palette for each of the card's styles."""
    with stored_weights(folder.path) as tensors:
        network = DualControlNet(len(folder.card.styles), **folder.card.config)
        network.load_state_dict(
            {name: value for name, value in tensors.items() if not name.startswith("palette.")}
        )
        return network, [Palette.from_tensors(tensors, index) for index in range(len(folder.card.styles))]


def load(folder: ModelFolder, sampling: Sampling, device: torch.device) -> CompactSynthesizer:
    network, palettes = restore(folder)
    style = folder.card.styles.index(sampling.style) if sampling.style else 0
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return CompactSynthesizer(network, palettes[style], style, sampling)
