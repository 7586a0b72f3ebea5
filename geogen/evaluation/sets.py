"""The validation ground in sets that are scored one by one, and how a chip is fitted to a model."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from geogen.core.progress import Progress
from geogen.datasets.folder import Chip, ChipRecord, Dataset
from geogen.errors import InputError
from geogen.networks.interface import Origin, Tiling

_APART = 4096  # between chips with no place, so that they do not share their noise


@dataclass(frozen=True)
class ChipSet:
    """One source's validation chips in one dataset."""

    dataset: Dataset
    source: str
    records: list[ChipRecord]

    def chips(self, progress: Progress) -> Iterator[tuple[ChipRecord, Chip, Origin]]:
        """Each chip that has valid ground, with the lattice origin of its image."""
        found = False
        for index, record in enumerate(self.records):
            origin = (0, index * _APART)
            if record.transform:
                width, _, left, _, height, top = record.transform[:6]
                origin = (round(top / height), round(left / width)) if width and height else origin
            if (chip := self.dataset.read(record)).valid.any():
                found = True
                yield record, chip, origin
            progress(f"Scoring {self.source}", index + 1, len(self.records))
        if not found:
            raise InputError(f"The validation chips of {self.source} have no valid ground. Build them again.")


def validation_sets(datasets: Sequence[Dataset]) -> list[ChipSet]:
    sets = []
    for dataset in datasets:
        if not (records := dataset.records("val")):
            raise InputError(
                f"The dataset in {dataset.path} has no validation chips, and training ground is never "
                "scored. Build it again with --val, or from more imagery."
            )
        for source in sorted({record.source for record in records}):
            sets.append(ChipSet(dataset, source, [record for record in records if record.source == source]))
    return sets


@dataclass(frozen=True)
class Frame:
    """The one window, aligned and with context, in which a model sees a chip. In the model's input pixels."""

    origin: Origin
    shape: tuple[int, int]
    before: tuple[int, int]
    after: tuple[int, int]
    context: int

    @classmethod
    def around(cls, origin: Origin, shape: tuple[int, int], tiling: Tiling, multiple: int = 1) -> Frame:
        start, size = np.array(origin), np.array(shape)
        align = math.lcm(tiling.overlap or tiling.align, multiple)
        if tiling.overlap:  # such models pay dearly for a larger window, so the chip moves instead
            start -= start % align
        lead = start % align
        before, after = lead + tiling.context, -(lead + size) % align + tiling.context
        first, before, after = (tuple(pair.tolist()) for pair in (start - before, before, after))
        return cls(first, shape, before, after, tiling.context)

    def fill[Pixel: np.generic](
        self, array: NDArray[Pixel], margin: int = 0, density: int = 1
    ) -> NDArray[Pixel]:
        """A (rows, columns, ...) array that has `margin` pixels of true context, cut or mirrored to fit."""
        for axis in (0, 1):
            before, after = ((side[axis] - margin) * density for side in (self.before, self.after))
            extra = (max(before, 0), max(after, 0))
            positions = np.pad(np.arange(array.shape[axis]), extra, mode="symmetric")
            array = array.take(positions[max(-before, 0) : len(positions) + min(after, 0)], axis)
        return array

    def cut[Pixel: np.generic](self, result: NDArray[Pixel], scale: int = 1) -> NDArray[Pixel]:
        """The chip's part of a model's (bands, rows, columns) result."""
        top, left = ((side - self.context) * scale for side in self.before)
        return result[:, top : top + self.shape[0] * scale, left : left + self.shape[1] * scale]
