"""Sentinel-2's view of an orthophoto, simulated."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from geogen.networks.devices import full_precision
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

    def view(self, image: Tensor, res: float, rng: np.random.Generator, cell: int = SCENE_CELL) -> Tensor:
        """(3, rows, columns) from 0 to 1, seen at 10 m, then enlarged bicubically to `cell` pixels."""
        (down, back_down), (across, back_across) = (
            [
                torch.from_numpy(part.astype(np.float32)).to(image.device)
                for part in self._axis(side, res, rng, cell)
            ]
            for side in image.shape[1:]
        )
        with full_precision(image.device):
            seen = (down @ image**self.gamma @ across.mT) ** (1 / self.gamma)
            seen = seen + seen.new_tensor(rng.normal(0, self.noise / 255, seen.shape))
            return (back_down @ seen @ back_across.T).clamp(0, 1)

    def scene(
        self, image: NDArray[np.float32], res: float, seed: int, cell: int = SCENE_CELL
    ) -> SceneColours:
        """A clear scene of a (height, width, 3) image from 0 to 1."""
        colour = 255 * self.view(
            torch.from_numpy(image).permute(2, 0, 1), res, np.random.default_rng(seed), cell
        )
        everywhere = np.ones(colour.shape[1:], np.float32)
        return SceneColours(colour.numpy(), everywhere, everywhere)

    def _axis(self, length: int, res: float, rng: np.random.Generator, cell: int) -> tuple[NDArray, NDArray]:
        """The matrices that measure each band along one axis and that enlarge again."""
        centres = (np.arange(-2, length * res / _PIXEL + 2) + rng.random()) * _PIXEL
        shifts = rng.normal(0, self.shift) + rng.normal(0, self.band_shift, (3, 1, 1))
        distances = (np.arange(length) + 0.5) * res - centres[:, None] + shifts
        exponent = -0.5 * (distances / self.blur) ** 2
        exponent -= exponent.max(-1, keepdims=True)
        blur = np.exp(exponent) * (exponent > -20)
        away = abs((np.arange(length // cell)[:, None] + 0.5) * cell * res - centres) / _PIXEL
        inner, outer = 1.5 * away**3 - 2.5 * away**2 + 1, -0.5 * (away - 1) * (away - 2) ** 2
        return blur / blur.sum(-1, keepdims=True), np.select([away < 1, away < 2], [inner, outer])
