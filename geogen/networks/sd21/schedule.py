"""Stable Diffusion's noise levels, as steps for the sampler and as targets for training."""

import math
from collections.abc import Callable
from typing import Any

import torch
from diffusers import DDIMScheduler
from torch import Tensor

from geogen.networks.interface import Origin
from geogen.networks.noise import position_noise
from geogen.networks.sampler import Step, sample

_LANDING = -1.0
"""The time of DDIM's last move, after which the network is not asked again."""


class Schedule:
    def __init__(self, config: dict[str, Any], device: torch.device) -> None:
        self._scheduler = DDIMScheduler.from_config(config)
        self._device = device
        self._velocity = self._scheduler.config.prediction_type == "v_prediction"
        self._powers: Tensor = self._scheduler.alphas_cumprod.to(device)
        self.levels = len(self._powers)

    def ddim(self, count: int) -> list[Step]:
        last = float(self._scheduler.final_alpha_cumprod)
        return [_step(time, power, 0) for time, power in (*self._spaced(count), (_LANDING, last))]

    def ddpm(self, count: int) -> list[Step]:
        """Each step adds the posterior's share of new noise."""
        steps, before = [], 0.0
        for time, power in self._spaced(count):
            steps.append(_step(time, power, (1 - power) / (1 - before) * (1 - before / power)))
            before = power
        return steps

    def generate(
        self,
        predict: Callable[[Tensor, Tensor], Tensor],
        steps: list[Step],
        key: tuple[int | str, ...],
        origin: Origin,
        shape: tuple[int, int, int],
    ) -> Tensor:
        """A latent from the noise at `origin`. `predict` runs the network on a state and a time."""

        def denoise(state: Tensor, step: Step) -> Tensor:
            if step.time == _LANDING:
                return state
            output = predict(state, torch.full((1,), step.time, device=self._device)).float()
            if self._velocity:
                return step.signal * state - step.noise * output
            return (state - step.noise * output) / step.signal

        return sample(
            denoise, steps, lambda index: position_noise((*key, index), origin, shape, self._device)
        )

    def corrupt(self, clean: Tensor, noise: Tensor, times: Tensor) -> tuple[Tensor, Tensor]:
        """The state at each of `times`, and what the network should answer to it."""
        power = self._powers[times][:, None, None, None]
        signal, spread = power.sqrt(), (1 - power).sqrt()
        return signal * clean + spread * noise, signal * noise - spread * clean if self._velocity else noise

    def _spaced(self, count: int) -> list[tuple[float, float]]:
        self._scheduler.set_timesteps(min(count, self.levels))
        times = self._scheduler.timesteps
        times = times[times < self.levels]  # with every level asked for, the offset pushes one past the end
        return list(zip(times.float().tolist(), self._scheduler.alphas_cumprod[times].tolist(), strict=True))


def _step(time: float, power: float, fresh_variance: float) -> Step:
    return Step(time, math.sqrt(power), math.sqrt(1 - power), math.sqrt(fresh_variance))
