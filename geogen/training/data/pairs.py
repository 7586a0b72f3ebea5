"""Low- and high-resolution training pairs, varied so that real scenes hold no surprise."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from geogen.datasets.folder import unit_range
from geogen.networks.bands.grid import blur
from geogen.networks.bands.projection import enlarge, project
from geogen.networks.interface import SCALE, SLOTS
from geogen.networks.layers.embeddings import FIELD_RANGES
from geogen.training.data.crops import Item
from geogen.training.data.even_ground import with_even_ground
from geogen.training.data.sensor import varied_sensor

_BANDS = len(SLOTS)
_RED, _GREEN, _BLUE, _NIR = range(_BANDS)
_PIVOT = 0.4
"""The value that every curve leaves as it is."""


@dataclass(frozen=True)
class Pairs:
    """(batch, 4, height, width) images with white at 1."""

    high: Tensor
    low: Tensor
    valid: Tensor
    present: Tensor
    """(batch, 4): the slots that the network is given."""
    metadata: Tensor
    gain: Tensor
    offset: Tensor
    """With `gain`, a change of units that the network sees and the losses do not."""
    display: Tensor
    """(batch, 3): the slots that stand for red, green and blue in the losses."""
    bend: Tensor
    """Of the curve that made reflectance from the picture's values, from 0 for none to below 1."""

    @property
    def shown(self) -> Tensor:
        return self.low * self.gain + self.offset

    @cached_property
    def target(self) -> Tensor:
        """The reference, made to agree with the input as every output does.

        A network that aimed at the reference itself would confine that correction to blocks, which show.
        """
        return project(self.high, self.low)

    @cached_property
    def bicubic(self) -> Tensor:
        return enlarge(self.low)

    def error(self, image: Tensor, target: Tensor | None = None) -> Tensor:
        """Each sample's mean squared error over its valid pixels and present slots."""
        by_slot = ((image - (self.high if target is None else target)) * self.valid).square().mean((2, 3))
        return (by_slot * self.present).sum(1) / self.present.sum(1)

    def picture(self, image: Tensor) -> Tensor:
        """Three channels as a screen shows them. Invalid ground shows the target, so it costs nothing."""
        slots = self.display[:, :, None, None].expand(-1, -1, *image.shape[2:])
        light = self.target.lerp(image, self.valid).gather(1, slots)
        return light / (1 - _PIVOT * self.bend + self.bend * light.clamp(min=0))


def stacked_chip(item: Item, size: int, with_low: bool) -> tuple[Tensor, NDArray[np.bool_]]:
    """A chip as one (height, width, channels) tensor, mirrored out to at least `size`, and its validity.

    The channels are the four slots and the validity; `with_low` adds the true pair's slots and a flag.
    """
    chip = item.read()
    slots = [SLOTS.index(band) for band in item.record.bands]
    pixels = np.zeros((*chip.valid.shape, (_BANDS + 1) * (1 + with_low)), np.float16)
    pixels[..., slots], pixels[..., _BANDS] = unit_range(chip.image), chip.valid
    if chip.low is not None:
        pixels[..., np.add(slots, _BANDS + 1)] = unit_range(chip.low).repeat(SCALE, 0).repeat(SCALE, 1)
        pixels[..., -1] = 1
    margins = [(0, max(0, size - length)) for length in chip.valid.shape]
    pixels = np.pad(pixels, [*margins, (0, 0)], "symmetric")
    return torch.from_numpy(pixels), pixels[..., _BANDS] > 0


def _unstacked(crops: Tensor) -> tuple[Tensor, Tensor]:
    """The high-resolution slots with any true low-resolution ones, as (batch, kinds, 4, ...), and flags."""
    kinds = crops.permute(0, 3, 1, 2).float().contiguous().unflatten(1, (-1, _BANDS + 1))
    return kinds[:, :, :_BANDS], kinds[:, :, _BANDS:]


def _measured(images: Tensor, flags: Tensor, simulated: Tensor) -> Tensor:
    """The true low-resolution image where there is one."""
    if images.shape[1] == 1:
        return simulated
    return simulated.lerp(images[:, 1, :, ::SCALE, ::SCALE], flags[:, 1, :, ::SCALE, ::SCALE])


def _known(items: list[Item]) -> tuple[NDArray[np.bool_], NDArray[np.float32]]:
    present = np.array([[slot in item.record.bands for slot in SLOTS] for item in items])
    return present, np.stack([item.record.metadata.as_array() for item in items])


def plain_pairs(crops: Tensor, items: list[Item], tensor: Callable[[Any], Tensor]) -> Pairs:
    """The crops as they are, through the same sensors at every call."""
    images, flags = _unstacked(crops)
    present, metadata = _known(items)
    low = _measured(images, flags, varied_sensor(images[:, 0], np.random.default_rng(0), tensor))
    units = tensor(1.0), tensor(0.0)
    display = tensor([[_RED, _GREEN, _BLUE]] * len(items))
    return Pairs(
        images[:, 0], low, flags[:, 0], tensor(present * 1.0), tensor(metadata), *units, display, tensor(0.0)
    )


def varied_pairs(
    crops: Tensor, items: list[Item], rng: np.random.Generator, tensor: Callable[[Any], Tensor]
) -> Pairs:
    count = len(items)

    def sometimes(chance: float, values: Any, otherwise: Any) -> NDArray[Any]:
        chosen = rng.random(count) < chance
        return np.where(chosen.reshape(-1, *[1] * (np.ndim(values) - 1)), values, otherwise)

    present, metadata = _known(items)
    images, flags = _unstacked(crops)
    made_up = ~present[:, _NIR] & (rng.random(count) < 0.5)
    images[:, :, _NIR] += tensor(made_up)[:, None, None, None] * _made_up_infrared(images, rng, tensor)
    present[:, _NIR] |= made_up
    mixes = np.stack([_band_mix(row, rng) for row in present])
    present = np.asarray(mixes.any(2))
    images = (tensor(mixes)[:, None] @ images.flatten(3)).view_as(images)
    simulated = 1 - flags[:, -1, :, :1, :1] if images.shape[1] > 1 else tensor(1.0)
    picture = images[:, 0].lerp(with_even_ground(images[:, 0], rng, tensor), simulated).clamp(0, 1)
    # Reference imagery holds display values; reflectance is linear, with bright roofs far above the rest.
    bend = simulated * tensor(sometimes(0.85, rng.uniform(0.3, 0.8, (count, 1, 1, 1)), 0.0))
    high = images[:, 0].lerp(picture * (1 - _PIVOT * bend) / (1 - bend * picture), simulated)
    low = varied_sensor(high, rng, tensor)

    shape = (count, _BANDS, 1, 1)
    gain = sometimes(0.7, np.exp(rng.normal(-0.2, 0.3, (count, 1, 1, 1)) + rng.normal(0, 0.1, shape)), 1.0)
    offset = sometimes(0.4, rng.normal(0, 0.06, shape), 0.0)
    # Vegetation is far brighter in the near infrared than a balanced aerial picture shows.
    gain[:, _NIR] *= sometimes(0.6, rng.uniform(1, 3, (count, 1, 1)), 1.0)

    # Made-up and missing fields keep the model sound in places and years that training never saw.
    lowest, highest = np.array(list(FIELD_RANGES.values())).T
    invented = rng.uniform(lowest, highest, metadata.shape)
    metadata = sometimes(0.15, np.full_like(metadata, np.nan), sometimes(0.35, invented, metadata))
    metadata[rng.random(metadata.shape) < 0.2] = np.nan

    display = [_display(row, rng) for row in present]
    extras = (*map(tensor, (present * 1.0, metadata, gain, offset, display)), bend)
    return Pairs(high, _measured(images, flags, low), flags[:, 0], *extras)


def _made_up_infrared(images: Tensor, rng: np.random.Generator, tensor: Callable[[Any], Tensor]) -> Tensor:
    """For imagery that has none. As in the real band, edges may follow, oppose or ignore the visible."""
    lowest, highest = np.array([(0, 1.5), (0, 0.2), (3, 14), (0, 2 * np.pi), (0, 0.5), (0, 1)]).T
    draws = rng.uniform(lowest, highest, (len(images), len(lowest))).T
    greenness, swing, rate, phase, unrelated, shading = tensor(draws)[..., None, None, None]
    grey = images[:, :, :_NIR].mean(2)
    related = greenness * (images[:, :, _GREEN] - grey) + swing * (rate * grey + phase).sin()
    # Small shadows darken every band.
    shade = ((grey + 0.05) / (blur(grey, SCALE) + 0.05)).clamp(max=1.5) ** shading
    return (0.3 + related + unrelated * blur(grey, 2).mT) * shade


def _band_mix(present: NDArray[np.bool_], rng: np.random.Generator) -> NDArray[np.floating]:
    """A (4, 4) matrix from a chip's slots to a training sample's. A row of zeros is an absent band."""
    mix = np.diag(present * 1.0)
    draw = rng.random()
    if draw < 0.15:
        mix[[_RED, _BLUE]] = mix[[_BLUE, _RED]]
    elif draw < 0.2:
        mix = np.outer(np.arange(_BANDS) == _GREEN, mix[rng.choice(np.flatnonzero(mix.any(1)))])
    elif draw < 0.3:
        kept = rng.random(_BANDS) < 0.5
        kept[rng.choice(np.flatnonzero(mix.any(1)))] = True
        mix *= kept[:, None]
    return mix


def _display(present: NDArray[np.bool_], rng: np.random.Generator) -> list[int]:
    wanted = (_NIR, _RED, _GREEN) if present[_NIR] and rng.random() < 0.4 else (_RED, _GREEN, _BLUE)
    return [slot if present[slot] else int(rng.choice(np.flatnonzero(present))) for slot in wanted]
