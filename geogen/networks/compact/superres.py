"""Enlarging a scene with a `compact` model."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from geogen.networks import sampler
from geogen.networks.bands.unfolding import unfold
from geogen.networks.card import ModelFolder
from geogen.networks.compact.mwt import CELL, CONTRAST_REACH, STATE_CHANNELS, Conditions, MWTDiff
from geogen.networks.devices import inference
from geogen.networks.interface import SCALE, Draw, Metadata, Origin, Sampling, Tiling
from geogen.networks.noise import position_noise
from geogen.networks.weights import stored_weights

MEAN_STEP, TEXTURE_STEP, LATER_STEP = (sampler.cosine_step(time) for time in (1000.0, 100.0, 300.0))
_CELL_REACH = CELL + CELL // 2
"""A pixel blends the embeddings of the two nearest cells, which end no further from it than this."""


class CompactEnlarger:
    has_mean = True

    def __init__(self, network: MWTDiff, sampling: Sampling) -> None:
        self.network, self.seed = network, sampling.seed
        steps = sampling.steps or 1
        self.schedule = [MEAN_STEP, TEXTURE_STEP, *[LATER_STEP] * steps][:steps]
        self.reach = 1 + len(network.mean.blocks) + (steps - 1) * len(network.texture.blocks)
        """How far the convolutions look in effect: about half as far as they could."""
        self.tiling = Tiling(window=256, context=self.reach + _CELL_REACH, align=1)

    def __call__(
        self, low: NDArray[np.float32], present: tuple[bool, ...], origin: Origin, metadata: Metadata
    ) -> Draw:
        device = self.network.mean.head.weight.device
        with inference(device):
            conditions = self._conditions(low, present, origin, metadata)
            mean = self.network.mean(None, MEAN_STEP.time, conditions)
        texture = cache(lambda step: self.network.texture.steered(step.time, conditions))
        corner = (origin[0] + _CELL_REACH, origin[1] + _CELL_REACH)
        shape = (STATE_CHANNELS, mean.shape[2], mean.shape[3])

        def denoise(state: Tensor, step: sampler.Step) -> Tensor:
            # Pure noise says nothing of the image, so the first estimate is the posterior mean.
            return mean if step is MEAN_STEP else texture(step)(state).add_(mean)

        def draw(sample: int | None) -> NDArray[np.float32]:
            def noise(step: int) -> Tensor:
                key = (self.seed, sample or 0, step)
                return position_noise(key, corner, shape, device, mean.dtype) if step else mean.new_zeros(())

            with inference(device):
                output = mean if sample is None else sampler.sample(denoise, self.schedule, noise)
                if device.type == "cpu":
                    return unfold(output[0], conditions.contrast[0], self.reach).numpy()
                margin = SCALE * self.reach
                return conditions.detail(output)[0, :, margin:-margin, margin:-margin].cpu().numpy()

        return draw

    def _conditions(
        self, low: NDArray[np.float32], present: tuple[bool, ...], origin: Origin, metadata: Metadata
    ) -> Conditions:
        """Of the ground that the convolutions need. The rest of the context serves the cells alone."""
        top, left = (-start % CELL for start in origin)
        height, width = (
            (side - start) // CELL * CELL for side, start in zip(low.shape[1:], (top, left), strict=True)
        )
        margin = _CELL_REACH - CONTRAST_REACH
        parts = (
            low[:, margin:-margin, margin:-margin],
            present,
            metadata.as_array(),
            low[:, top : top + height, left : left + width],
        )
        device = self.network.mean.head.weight.device
        conditions = self.network.condition(*(torch.as_tensor(part, device=device)[None] for part in parts))
        return replace(conditions, corner=(margin - top, margin - left)).trimmed(CONTRAST_REACH)


def restore(folder: ModelFolder) -> MWTDiff:
    with stored_weights(folder.path) as tensors:
        network = MWTDiff(**folder.card.config)
        network.load_state_dict(tensors)
        return network


def load(folder: ModelFolder, sampling: Sampling, device: torch.device) -> CompactEnlarger:
    network = restore(folder).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return CompactEnlarger(network, sampling)
