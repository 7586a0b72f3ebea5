"""Sentinel-2's view of an orthophoto, simulated."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from geogen.networks.bands.grid import catmull_rom
from geogen.networks.devices import full_precision, sent
from geogen.networks.interface import SCENE_CELL, SceneColours

_PIXEL = 10.0
"""In metres."""


class Sensor(NamedTuple):
    """The defaults are those of scoring."""

    blur: float = 5.25
    shift: float = 1.2
    """The sigmas of the blur and of the scene's misplacement, in metres."""
    noise: float = 1.0
    """Out of 255."""
    gamma: float = 1.0
    """A real sensor mixes light and not display values, so bright roofs spread further."""
    band_shift: float = 0.0
    """The sigma by which each band lies off the others, in metres."""

    @classmethod
    def random(cls, rng: np.random.Generator) -> Sensor:
        shift, gamma = rng.choice([1.2, 1.2, 1.8, 3.0]), max(1.0, rng.uniform(0, 2))
        return cls(rng.uniform(4.5, 6.3), shift, rng.uniform(0.2, 1.6), gamma, rng.uniform(0, 0.9))

    def scene(
        self, image: NDArray[np.float32], res: float, seed: int, cell: int = SCENE_CELL
    ) -> SceneColours:
        """A clear scene of a (height, width, 3) image from 0 to 1."""
        images = torch.from_numpy(image).permute(2, 0, 1)[None]
        colour = 255 * views([self], images, res, np.random.default_rng(seed), cell)[0]
        everywhere = np.ones(colour.shape[1:], np.float32)
        return SceneColours(colour.numpy(), everywhere, everywhere)


def views(
    sensors: Sequence[Sensor], images: Tensor, res: float, rng: np.random.Generator, cell: int = SCENE_CELL
) -> Tensor:
    """Each of (count, 3, rows, columns) images from 0 to 1, seen at 10 m, then enlarged to `cell` pixels."""
    blur, shift, noise, gamma, band_shift = np.transpose(sensors)[..., None, None, None]
    device = images.device

    def axis(length: int) -> tuple[Tensor, Tensor]:
        """The matrices that measure each band along one axis, and that enlarge again bicubically."""
        centres = (np.arange(-2, length * res / _PIXEL + 2)[:, None] + rng.random(blur.shape)) * _PIXEL
        shifts = rng.normal(0, shift) + rng.normal(0, band_shift, (len(sensors), 3, 1, 1))
        places = torch.arange(length, device=device) + 0.5
        exponent = -0.5 * ((places * res - sent(centres - shifts, device)) / sent(blur, device)) ** 2
        exponent -= exponent.amax(-1, keepdim=True)
        away = (places[: length // cell, None] * cell * res - sent(centres, device).mT).abs() / _PIXEL
        return exponent.masked_fill(exponent < -20, -torch.inf).softmax(-1), catmull_rom(away.clamp_max(2))

    (down, back_down), (across, back_across) = map(axis, images.shape[2:])
    power = sent(gamma, device)
    with full_precision(device):
        seen = (down @ images**power @ across.mT) ** (1 / power)
        seen = seen + sent(rng.normal(0, noise / 255, seen.shape), device)
        return (back_down @ seen @ back_across.mT).clamp(0, 1)
