"""A simulated satellite sensor, for reference imagery that has no true low-resolution twin."""

import torch
from torch import Tensor

from geogen.networks.devices import full_precision
from geogen.networks.interface import SCALE

SENSOR_SIGMA = 2.0
"""Sentinel-2's blur, roughly, in output pixels."""


def simulate_sensor(high: Tensor, sigma: float | Tensor = SENSOR_SIGMA) -> Tensor:
    """(N, C, H, W) through a Gaussian and reduced by `SCALE`. `sigma` may vary by sample."""
    spread = torch.as_tensor(sigma, device=high.device).reshape(-1, 1, 1, 1)

    def weights(length: int) -> Tensor:
        fine = torch.arange(length, device=high.device) + 0.5
        coarse = (torch.arange(length // SCALE, device=high.device) + 0.5) * SCALE
        exponent = -0.5 * ((fine - coarse[:, None]) / spread) ** 2
        # Weights this small would be denormal, which makes the products many times slower.
        return exponent.masked_fill(exponent < -30, -torch.inf).softmax(-1)

    with full_precision(high.device):
        return weights(high.shape[-2]) @ high.float() @ weights(high.shape[-1]).mT
