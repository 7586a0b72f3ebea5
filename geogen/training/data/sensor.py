"""A simulated satellite sensor, for reference imagery that has no true low-resolution twin."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from geogen.networks.bands.grid import blur
from geogen.networks.devices import full_precision
from geogen.networks.interface import SCALE

SENSOR_SIGMA = 2.0
"""Sentinel-2's blur, roughly, in output pixels."""

# These span what `benchmarks/sensor.py` measures on real scenes.
_BAND_SHIFT, _SCENE_SHIFT = 0.2, 0.4
"""Sigmas in output pixels: of one band against the others, and of all against the reference."""
_BAND_NOISE, _SHARED_NOISE = (0.08, 0.3), (0.0, 0.35)
"""As shares of the local contrast. Resampling and aliasing differ by band; light and view change them all."""
_EVEN_NOISE = (0.0, 0.006)
"""On even ground, with white at 1."""


def simulate_sensor(
    high: Tensor, sigma: float | Tensor = SENSOR_SIGMA, shifts: Tensor | None = None
) -> Tensor:
    """(N, C, H, W) through a Gaussian and reduced by `SCALE`.

    `sigma` may vary by sample. `shifts` are (2, N, C): output pixels down and across.
    """
    spread = torch.as_tensor(sigma, device=high.device).reshape(-1, 1, 1, 1)

    def weights(axis: int) -> Tensor:
        fine = torch.arange(high.shape[2 + axis], device=high.device) + 0.5
        coarse = (torch.arange(len(fine) // SCALE, device=high.device) + 0.5) * SCALE
        shift = 0 if shifts is None else shifts[axis, :, :, None, None]
        exponent = -0.5 * ((fine - coarse[:, None] + shift) / spread) ** 2
        # Weights this small would be denormal, which makes the products many times slower.
        return exponent.masked_fill(exponent < -30, -torch.inf).softmax(-1)

    with full_precision(high.device):
        return weights(0) @ high.float() @ weights(1).mT


def varied_sensor(high: Tensor, rng: np.random.Generator, tensor: Callable[[Any], Tensor]) -> Tensor:
    """Each sample through a sensor of its own, with the shifts and noise of real scenes."""
    count, bands = high.shape[:2]
    sigma = rng.normal(SENSOR_SIGMA - 0.1, 0.15, count).clip(1.5, 2.5)
    shifts = rng.normal(0, _BAND_SHIFT, (2, count, bands)) + rng.normal(0, _SCENE_SHIFT, (2, count, 1))
    low = simulate_sensor(high, tensor(sigma), tensor(shifts))

    def noise(limits: tuple[float, float], channels: int) -> Tensor:
        strength = rng.uniform(*limits, (count, 1, 1, 1))
        return tensor(strength * rng.standard_normal((count, channels, *low.shape[2:])))

    contrast = blur((low - blur(low, 3)).square(), 2).sqrt() * 1.4  # to match that of a wider neighbourhood
    return low + contrast * (noise(_BAND_NOISE, bands) + noise(_SHARED_NOISE, 1)) + noise(_EVEN_NOISE, bands)
