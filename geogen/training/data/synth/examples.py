"""Random crops with all that the network could be told of them, and ways to tell it less."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from geogen.networks.compact.relief import RoofPixels
from geogen.networks.compact.scene import BLANK, BUILDING, EDGE, PAVED, USUAL_SIDE, WATER, WOODS, surfaces
from geogen.networks.devices import sent
from geogen.training.data.crops import Crops, Item, padded, turned
from geogen.training.data.synth.labelled import LabelledItem
from geogen.training.data.synth.sunlight import measure_sunlight
from geogen.training.data.synth.tints import TrueTints, inner_layout, sampling_weight, true_colour

_SIGNED_GAIN = 64
"""Signed values are stored as this many steps for each unit, around 128."""


class Batch(NamedTuple):
    """(crops, channels, height, width). Colours and shares run from 0 to 1."""

    drawn: Tensor
    tint: Tensor
    image: Tensor
    shares: Tensor
    """The channels of `surfaces`."""
    small_roof: Tensor
    shadow: Tensor
    light: Tensor
    size: Tensor
    turn: Tensor
    """With `size`, what `RoofEvidence` should be."""
    valid: Tensor

    @property
    def relief(self) -> Tensor:
        return torch.cat([self.light, self.shadow], 1)

    def _sent(self, values: ArrayLike) -> Tensor:
        return sent(np.asarray(values, float), self.image.device)

    def recoloured(self, rng: np.random.Generator, spread: NDArray[np.float64]) -> Batch:
        """The same change in tint and image teaches the network to follow its tint, whatever that is."""
        count, tensor = len(spread), self._sent
        spread = spread[:, None, None, None]
        gain = tensor(
            np.exp(spread * (rng.normal(0, 1, (count, 1, 1, 1)) + rng.normal(0, 0.33, (count, 3, 1, 1))))
        )
        saturation = tensor(np.exp(2 * spread * rng.normal(0.3, 1, (count, 1, 1, 1))))
        paint = tensor(rng.normal(0, 0.3, (count, 3, 1, 1)) * (rng.random((count, 1, 1, 1)) < 0.05))
        gain = gain * (1 + paint * (self.shares[:, BUILDING, None] + self.shares[:, WATER, None]))
        tint, image = (
            (colour.mean(1, keepdim=True).lerp(colour, saturation) * gain).clamp(0, 1)
            for colour in (self.tint, self.image)
        )
        return self._replace(tint=tint, image=image)

    def as_scenes_look(self, rng: np.random.Generator, where: NDArray[np.bool_]) -> Batch:
        """Orthophotos are of summer and softly toned. Some of these crops turn brown, and some get harsh."""

        def sometimes(share: float, most: float) -> Tensor:
            amounts = rng.uniform(0, most, len(where)) * (rng.random(len(where)) < share) * where
            return self._sent(amounts)[:, None, None, None]

        browning, stretch = sometimes(0.2, 1.0), sometimes(0.25, 0.7)
        warmth = 1 + browning * self._sent([0.22, -0.04, -0.2])[:, None, None]

        def changed(colour: Tensor) -> Tensor:
            leaves = browning * (colour[:, 1:2] - colour[:, :1]).clamp_min(0)
            colour = (colour + leaves * self._sent([0.5, -0.5, 0])[:, None, None]) * warmth
            return (colour + stretch * (colour - 0.38)).clamp(0, 1)

        return self._replace(tint=changed(self.tint), image=changed(self.image))

    def thinned(self, no_land_use: NDArray[np.bool_], no_roads: NDArray[np.bool_]) -> Tensor:
        """The `shares` of a thinner map, crop by crop."""
        shares = self.shares.clone()
        land_use, roads = (
            self._sent(~dropped)[:, None, None] for dropped in (no_land_use | no_roads, no_roads)
        )
        for channel, kept in ((WOODS, land_use), (EDGE, land_use), (PAVED, roads), (WATER, land_use)):
            shares[:, channel] *= kept
        shares[:, BLANK] = (1 - shares[:, : WATER + 1].sum(1)).lerp(shares[:, BLANK], land_use)
        return shares


class Examples:
    def __init__(
        self,
        items: Sequence[Item],
        tints: Mapping[str, TrueTints],
        size: int,
        labelled_share: float,
        device: torch.device,
    ) -> None:
        """`labelled_share` of the crops come from imagery that had no map, where there are both kinds."""
        self._tints, self._size, self._device = tints, size, device
        kinds = [
            [item for item in items if isinstance(item, LabelledItem) == wanted] for wanted in (False, True)
        ]
        self._crops = [Crops(kind, self._prepare, size, weight=sampling_weight) for kind in kinds if kind]
        self._labelled_share = labelled_share

    def draw(self, rng: np.random.Generator, orientation: Tensor) -> tuple[Batch, list[Item]]:
        """One crop in each orientation, and where each came from."""
        kinds = rng.random(len(orientation)) < self._labelled_share
        crops, items = zip(*(self._crops[-1 if labelled else 0].one(rng) for labelled in kinds), strict=True)
        pixels = turned(torch.stack(crops), orientation).permute(0, 3, 1, 2).float()
        shares, signed, valid = pixels.split([17, 4, 1], 1)
        light, size, turn = ((signed - 128) / _SIGNED_GAIN).split([1, 1, 2], 1)
        mirrored = (orientation ^ orientation >> 1 ^ orientation >> 2) & 1
        turn[:, 1] *= (1 - 2 * mirrored)[:, None, None]
        parts = (shares / 255).split([3, 3, 3, 6, 1, 1], 1)
        return Batch(*parts, light, size, turn, valid), list(items)  # type: ignore[call-arg]

    def _prepare(self, item: Item) -> tuple[Tensor, NDArray[np.bool_]]:
        chip = item.read()
        layout, image = inner_layout(chip), true_colour(chip)
        roofs = RoofPixels(layout)
        light, shadow = measure_sunlight(layout, roofs, image).relief
        sides = np.sqrt(layout.areas.clip(1)) / item.dataset.res
        shapes = np.stack(
            [np.log(sides / USUAL_SIDE), np.cos(4 * layout.headings), np.sin(4 * layout.headings)], 1
        )
        signed = np.dstack([light, shapes[layout.pixel_regions()]]) * _SIGNED_GAIN + 128
        parts: list[NDArray] = [
            self._tints[item.dataset.name].guide(chip),
            image,
            surfaces(layout, roofs.is_small)[..., [*range(6), -1]],
            255 * shadow,
            signed,
            chip.valid,
        ]
        pixels = padded(np.dstack(parts).round().clip(0, 255).astype(np.uint8), self._size)
        return torch.from_numpy(pixels).to(self._device), pixels[..., -1] > 0
