"""Coarse bands that were repeated onto a finer grid, as Earth Engine and most stacking tools deliver them."""

import math

import numpy as np
from numpy.typing import NDArray

from geogen.imagery.recognition.samples import Sample
from geogen.imagery.scene import Repeat

_SIZES = (10, 20, 30, 60)
"""Of the pixels of Sentinel-2 and Landsat, in metres."""
_FACTORS = (2, 3, 6)
_PROOF_BITS = 10
"""Without a name to go by, chance must be this unlikely to have lined the changes up."""


def find_repeat(sample: Sample, metres: float | None, own_metres: int | None) -> Repeat | None:
    """`metres` is the stored pixel's size, and `own_metres` the band's by its name, where they are known."""
    rows, columns = _changes(sample, 0), _changes(sample, 1)
    if not (rows.size and columns.size):
        return None
    spacing = int(np.gcd.reduce(np.concatenate([rows - rows[0], columns - columns[0]])))
    named = round(own_metres / metres) if own_metres and metres else 1
    proven = (
        spacing > 1
        and (rows.size + columns.size - 2) * math.log2(spacing) >= _PROOF_BITS
        and (spacing in _FACTORS or any(abs(spacing * (metres or 0) / size - 1) < 0.05 for size in _SIZES))
    )
    factor = spacing if proven else named if named > 1 and spacing % named == 0 else 1
    return Repeat(factor, int(rows[0] % factor), int(columns[0] % factor)) if factor > 1 else None


def has_steps(sample: Sample) -> bool:
    """Whether many neighbours are equal and the rest differ widely, as a nearest-neighbour warp leaves."""
    if sample.distinct.size < 300:
        return False
    finest = np.median(np.diff(sample.distinct))
    for axis in (0, 1):
        steps = np.abs(np.concatenate([np.diff(pixels, axis=axis).ravel() for _, pixels in sample.patches]))
        changes = steps[steps > 0]
        if (steps == 0).sum() > changes.size / 3 > 0 and np.median(changes) > 4 * finest:
            return True
    return False


def _changes(sample: Sample, axis: int) -> NDArray[np.intp]:
    """The rows or columns that differ anywhere from the one before. A gap may cut a pixel, so none counts."""
    found = [np.empty(0, np.intp)]
    for window, pixels in sample.patches:
        steps = np.abs(np.diff(np.where(pixels == 0, np.nan, pixels), axis=axis))
        found.append(window[axis] + 1 + np.flatnonzero((steps > 0).any(1 - axis)))
    return np.unique(np.concatenate(found))
