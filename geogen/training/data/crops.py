"""Random training crops from datasets' chips."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from geogen.datasets.folder import Chip, ChipRecord, Dataset
from geogen.errors import InputError

_CHIPS_IN_MEMORY = 2048
_TRIES = 6
_FEWEST_TO_SPARE_ONE = 12


@dataclass(frozen=True)
class Item:
    dataset: Dataset
    record: ChipRecord

    def read(self) -> Chip:
        return self.dataset.read(self.record)


def training_items(datasets: Sequence[Dataset]) -> list[Item]:
    items = [Item(dataset, record) for dataset in datasets for record in dataset.records("train")]
    if not items:
        raise InputError("The dataset has no training chips. Build it from more ground.")
    return items


def validation_items(datasets: Sequence[Dataset], most: int) -> list[Item]:
    """An even choice from each dataset's validation chips; training ones only if there are none at all."""
    groups = [[Item(dataset, record) for record in dataset.records("val")] for dataset in datasets]
    groups = [group for group in groups if group] or [training_items(datasets)]
    share = max(1, most // len(groups))
    return [item for group in groups for item in group[:: -(-len(group) // share)]]


def held_back(datasets: Sequence[Dataset], most: int) -> tuple[list[Item], list[Item]]:
    """The chips to train on, and those that choose the best step. Validation chips are left for scoring.

    Too few chips to spare any serve for both.
    """
    items = training_items(datasets)
    spacing = max(_FEWEST_TO_SPARE_ONE, -(-len(items) // most))
    spared = items[spacing - 1 :: spacing]
    kept = [item for index, item in enumerate(items, 1) if index % spacing]
    return kept, spared or items[:most]


def padded(pixels: NDArray[np.uint8], size: int) -> NDArray[np.uint8]:
    """Mirrored out to at least `size` a side. The last channel is validity, and is 0 there."""
    height, width, _ = pixels.shape
    result = np.pad(pixels, [(0, max(0, size - height)), (0, max(0, size - width)), (0, 0)], "symmetric")
    result[height:, :, -1] = result[:, width:, -1] = 0
    return result


class Crops:
    """Draws squares where the imagery is valid. A set of imagery counts as the root of its size."""

    def __init__(
        self,
        items: Sequence[Item],
        prepare: Callable[[Item], tuple[Tensor, NDArray[np.bool_]]],
        size: int,
        align: int = 1,
        weight: Callable[[Chip], float] = lambda chip: 1.0,
    ) -> None:
        """`prepare` gives a chip's (height, width, channels) tensor, of at least `size`, and its validity.

        A chip is drawn in proportion to its valid pixels times its `weight`.
        """
        self.items, self.size, self.align = items, size, align
        self._prepared = lru_cache(_CHIPS_IN_MEMORY)(lambda index: prepare(items[index]))
        pixels = np.array(
            [chip.valid.sum() * weight(chip) for chip in (item.read() for item in items)], float
        )
        sources = [(item.dataset.path, item.record.source) for item in items]
        totals: dict[object, float] = defaultdict(float)
        for source, count in zip(sources, pixels, strict=True):
            totals[source] += count
        chances = pixels / np.sqrt([max(1.0, totals[source]) for source in sources])
        self._bounds = chances.cumsum()[:-1] / chances.sum()

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Tensor, list[Item]]:
        """(count, size, size, channels) crops, and where each came from."""
        crops, items = zip(*(self.one(rng) for _ in range(count)), strict=True)
        return torch.stack(crops), list(items)

    def one(self, rng: np.random.Generator) -> tuple[Tensor, Item]:
        index = int(self._bounds.searchsorted(rng.random(), "right"))
        return self._crop(*self._prepared(index), rng), self.items[index]

    def _crop(self, pixels: Tensor, valid: NDArray[np.bool_], rng: np.random.Generator) -> Tensor:
        best = (-1.0, 0, 0)
        for fractions in rng.random((_TRIES, 2)).tolist():
            # Overshooting and clamping gives a chip's rim its share.
            starts = [
                min(max(int(at * (length - self.size // 2)) - self.size // 4, 0), length - self.size)
                for at, length in zip(fractions, valid.shape, strict=True)
            ]
            top, left = (start - start % self.align for start in starts)
            share = valid[top : top + self.size : 8, left : left + self.size : 8].mean()
            if share > best[0]:
                best = (share, top, left)
            if share > 0.85:
                break
        _, top, left = best
        return pixels[top : top + self.size, left : left + self.size]


def turned(crops: Tensor, orientation: Tensor) -> Tensor:
    """Square (batch, height, width, channels) crops, each in one of the eight orientations; 0 is upright."""
    bits = orientation[:, None, None, None]
    crops = torch.where(bits & 1 > 0, crops.flip(1), crops)
    crops = torch.where(bits & 2 > 0, crops.flip(2), crops)
    return torch.where(bits & 4 > 0, crops.transpose(1, 2), crops).contiguous()
