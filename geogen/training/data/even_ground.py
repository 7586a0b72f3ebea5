"""Calm water, smooth fields, large roofs and cloud, painted into imagery that has too little of them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from geogen.networks.bands.grid import blur

_EVEN_CHANCE, _CLOUD_CHANCE = 0.12, 0.06
_PARALLAX = 3
"""Output pixels. The bands are taken one after another, so a cloud lies elsewhere in each."""


def with_even_ground(pictures: Tensor, rng: np.random.Generator, tensor: Callable[[Any], Tensor]) -> Tensor:
    """Some of the square (batch, bands, height, width) pictures partly painted over. White is 1."""
    bands, side = pictures.shape[1:3]

    def waves(*radii: int) -> Tensor:
        """A smooth random field of about unit deviation, whose longest waves are the strongest."""
        noise = tensor(rng.standard_normal((1, side, side)))
        field = torch.stack([blur(blur(noise, radius), radius) * radius**2.5 for radius in radii]).sum(0)
        return (field - field.mean()) / field.std()

    def even(picture: Tensor) -> Tensor:
        if rng.random() < 0.5:
            cover = (waves(8, 32) + rng.uniform(-0.5, 2)).mul(12).clamp(0, 1)
        else:
            cover = _rectangles(side, rng, tensor)
        colour = rng.uniform(0.03, 0.95) ** 1.5 * np.exp(rng.normal(0, 0.2, (bands, 1, 1)))
        return picture.lerp(tensor(colour) * (1 + rng.uniform(0, 0.05) * waves(8, 32)), cover)

    def clouded(picture: Tensor) -> Tensor:
        depth = (waves(3, 6, 12, 24) + rng.uniform(-0.5, 2)).relu().square() * rng.uniform(0.3, 2)
        cloud = torch.cat([1 - (-depth).exp(), rng.uniform(0.7, 0.85) + 0.05 * waves(4, 8, 16)])
        padded = torch.nn.functional.pad(cloud, [_PARALLAX] * 4, "replicate")
        corners = rng.integers(2 * _PARALLAX + 1, size=(bands, 2)).tolist()
        seen = [padded[:, top : top + side, left : left + side] for top, left in corners]
        cover, white = torch.stack(seen, 1)
        return picture.lerp(white, cover)

    draws = zip(pictures, rng.random(len(pictures)), strict=True)
    return torch.stack(
        [
            even(picture)
            if draw < _EVEN_CHANCE
            else clouded(picture)
            if draw > 1 - _CLOUD_CHANCE
            else picture
            for picture, draw in draws
        ]
    )


def _rectangles(side: int, rng: np.random.Generator, tensor: Callable[[Any], Tensor]) -> Tensor:
    """The share of each pixel that a few parallel rectangles cover."""
    turned = np.add.outer(np.arange(side), 1j * np.arange(side)) - side * (0.5 + 0.5j)
    turned *= np.exp(1j * rng.uniform(0, np.pi))
    centres, halves = rng.uniform(-0.5, 0.5, (2, 4, 1, 1)) * side, rng.uniform(6, 36, (2, 4, 1, 1))
    inside = halves - np.abs(np.stack([turned.real, turned.imag])[:, None] - centres)
    return tensor(inside.min(0).max(0).clip(0, 1))
