"""Woods, water and plants, recognised in a scene by rule, for ground on which the map is silent.

Each result says how surely a cell is that, from 0 to 1. The limits are in display colour, out of 255.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from geogen.networks.compact.scene import local_mean, masked_mean
from geogen.networks.interface import SceneColours


class SceneCovers(NamedTuple):
    """(1, channels, rows, columns) from 0 to 1."""

    colour: Tensor
    infrared: Tensor | None

    @classmethod
    def of(cls, scene: SceneColours, device: torch.device) -> SceneCovers:
        colour = torch.from_numpy(scene.colour).to(device)[None] / 255
        if scene.infrared is None:
            return cls(colour, None)
        return cls(colour, torch.from_numpy(scene.infrared).to(device)[None, None] / 255)

    def woods(self) -> Tensor:
        """Closed forest is a dark green. So are some crops, but they are yellower, or even in infrared."""
        red, green, blue = (255 * local_mean(self.colour, 3)).split(1, 1)
        if self.infrared is None:
            return _ramp(green, 84, 76) * _ramp(green - red, 6, 10) * _ramp(green - blue, -12, -4)
        leafy = _ramp(255 * local_mean(self.infrared, 3) - red, 50, 70) * _ramp(green - red, 4, 8)
        mottle = local_mean(_mottle(self.infrared), 9)
        # Broad leaves in summer are lighter, and must be the more mottled.
        dark = _ramp(green - 12 * _ramp(mottle, 0.6, 0.85), 90, 82) * _ramp(green - blue, 34, 29)
        return dark * leafy * _ramp(mottle, 0.44, 0.54)

    def water(self) -> Tensor:
        """It is dark in the infrared, whatever its colour."""
        if self.infrared is None:
            return _still_water(self.colour)
        infrared = 255 * self.infrared
        greener = 255 * self.colour[:, 1:2] - infrared
        # Black water is hardly darker there than in green. Shadows are alike, but narrower.
        black = local_mean(_ramp(infrared, 90, 78) * _ramp(greener, -20, -12), 7)
        return torch.maximum(_ramp(greener, 2, 10) * _ramp(infrared, 150, 135), _ramp(black, 0.6, 0.85))

    def unbuilt(self) -> Tensor:
        """Where no roof can be: on even ground, on water, and on plants with no gap between them."""
        even = _ramp(_mottle(self.colour.mean(1, keepdim=True)), 1.5, 0.9)
        if self.infrared is None:
            return even
        plants = _ramp(255 * (self.infrared - self.colour[:, :1]), 95, 125)
        return torch.stack([even, self.water(), plants]).amax(0)


def unevenness(image: Tensor, side: int = 3) -> Tensor:
    """The mean difference of a scene's cells from their neighbours, out of 255, over `side` cells."""
    return 255 * local_mean((image - local_mean(image, 5)).abs().mean(1, keepdim=True), side)


def _mottle(band: Tensor) -> Tensor:
    """The slope in the direction in which it is least, so that a field's edges and stripes do not count."""
    down, right = torch.gradient(255 * (band - local_mean(band, 7)), dim=(2, 3))
    products = local_mean(torch.cat([down * down, right * right, down * right], 1), 9)
    first, second, mixed = products.split(1, 1)
    return ((first + second) / 2 - torch.hypot((first - second) / 2, mixed)).clamp_min(0).sqrt()


def _still_water(colour: Tensor) -> Tensor:
    """Dark, bluish and very even. What has the colour of a wood must be more even still."""
    red, green, blue = (255 * local_mean(colour, 5)).split(1, 1)
    likeness = torch.stack([_ramp(blue - red, 2, 6), _ramp(green, 128, 112), _ramp(green - blue, 17, 14)])
    leafy = _ramp(green, 98, 90) * _ramp(green - blue, -5, -1) * _ramp(blue - red, 16, 12).clamp_min(0.25)
    middles = _ramp(unevenness(colour, 9) + 0.4 * leafy, 0.8, 0.65) * likeness.amin(0)
    # Near a shore the scene is uneven, so there the colour alone must tell.
    unlike = (colour - masked_mean(colour, middles * 50, 15)).abs().amax(1, keepdim=True)
    return (8 * local_mean(middles, 15)).clamp(0, 1) * _ramp(255 * unlike, 14, 7)


def _ramp(values: Tensor, none: float, full: float) -> Tensor:
    """0 at `none` and 1 at `full`, which may be the lower."""
    return ((values - none) / (full - none)).clamp(0, 1)
