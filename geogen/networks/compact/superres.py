"""Enlarging a scene with a `compact` model."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from geogen.networks import sampler
from geogen.networks.bands.unfolding import unfold
from geogen.networks.card import ModelFolder
from geogen.networks.compact.mwt import CELL, STATE_CHANNELS, MWTDiff
from geogen.networks.devices import full_precision, inference
from geogen.networks.interface import SCALE, Metadata, Origin, Sampling, Tiling
from geogen.networks.noise import position_noise
from geogen.networks.weights import stored_weights

MEAN_STEP, TEXTURE_STEP, LATER_STEP = (sampler.cosine_step(time) for time in (1000.0, 100.0, 300.0))
_REACH = 8
"""How far two steps' convolutions look, in effect. The rest of the context serves WaveViT's cells."""


class CompactEnlarger:
    has_mean = True

    def __init__(self, network: MWTDiff, sampling: Sampling) -> None:
        self.network, self.seed = network, sampling.seed
        steps = sampling.steps or 1
        self.schedule = [MEAN_STEP, TEXTURE_STEP, *[LATER_STEP] * steps][:steps]
        self.tiling = Tiling(window=256, context=CELL * (1 + (steps - 1) // 2), align=CELL)
        self.reach = _REACH + self.tiling.context - CELL

    def __call__(
        self,
        low: NDArray[np.float32],
        present: tuple[bool, ...],
        origin: Origin,
        metadata: Metadata,
        sample: int | None = 0,
    ) -> NDArray[np.float32]:
        device = self.network.mean.head.weight.device
        inputs = [torch.as_tensor(part, device=device)[None] for part in (low, present, metadata.as_array())]
        with inference(device):
            conditions = self.network.condition(*inputs).trimmed(self.tiling.context - self.reach)
            mean = self.network.mean(None, MEAN_STEP.time, conditions)

            def denoise(state: Tensor, step: sampler.Step) -> Tensor:
                # Pure noise says nothing of the image, so the first estimate is the posterior mean.
                return (
                    mean if step is MEAN_STEP else mean + self.network.texture(state, step.time, conditions)
                )

            def draw(step: int) -> Tensor:
                if step == 0:
                    return mean.new_zeros(())
                corner = (origin[0] + conditions.trim, origin[1] + conditions.trim)
                shape = (STATE_CHANNELS, mean.shape[2], mean.shape[3])
                return position_noise((self.seed, sample or 0, step), corner, shape, device, mean.dtype)

            detail = mean if sample is None else sampler.sample(denoise, self.schedule, draw)
            if device.type == "cpu":
                with full_precision(device):
                    return unfold(conditions.low[0], detail[0], conditions.contrast[0], self.reach).numpy()
            margin = SCALE * self.reach
            return conditions.image(detail)[0, :, margin:-margin, margin:-margin].cpu().numpy()


def restore(folder: ModelFolder) -> MWTDiff:
    with stored_weights(folder.path) as tensors:
        network = MWTDiff(**folder.card.config)
        network.load_state_dict(tensors)
        return network


def load(folder: ModelFolder, sampling: Sampling, device: torch.device) -> CompactEnlarger:
    network = restore(folder).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return CompactEnlarger(network, sampling)
