"""Lines along the longest side of a field, orchard or hall. A local network cannot keep them straight."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from geogen.core.hashing import salted
from geogen.core.landcover import COVER_INDEX, COVERS, Layout
from geogen.networks.interface import Origin

_SMALLEST_FIELD = {"farmland": 3000, "unmapped": 3000, "grass": 15_000}
"""In m². Smaller grass is lawn."""
_SMALLEST_HALL = 1200
_PROFILES = 64
_LENGTH, _SAMPLES = 1024, 4
"""A profile repeats after this many pixels, and has this many samples in each."""
_NORMAL_BITS = 12


def is_field(layout: Layout) -> NDArray[np.bool_]:
    """For each region."""
    smallest = np.array([_SMALLEST_FIELD.get(cover.name, np.inf) for cover in COVERS])
    return layout.areas >= smallest[layout.covers]


def furrows(layout: Layout, seed: int, origin: Origin) -> NDArray[np.float32]:
    """What to add to each pixel's brightness, out of 255."""
    regions, result = layout.pixel_regions(), np.zeros(layout.shape, np.float32)
    is_orchard = layout.covers == COVER_INDEX["orchard"]
    is_hall = (layout.covers == COVER_INDEX["building"]) & (layout.areas > _SMALLEST_HALL)
    rows, columns = np.nonzero((is_orchard | is_hall | is_field(layout))[regions])
    field = regions[rows, columns]
    # Whole numbers, so that every window finds the same sample however far it is from the origin.
    down, right = (
        np.rint(part(layout.headings) * (_SAMPLES << _NORMAL_BITS)).astype(np.int64)
        for part in (np.cos, np.sin)
    )
    across = ((rows + origin[0]) * down[field] + (columns + origin[1]) * right[field]) >> _NORMAL_BITS
    profile = (salted(layout.keys, "furrows", str(seed)) % np.uint64(_PROFILES)).astype(np.intp)
    profile += _PROFILES * (is_orchard + 2 * is_hall)
    result[rows, columns] = _profiles()[profile[field], across % (_LENGTH * _SAMPLES)]
    return result


@cache
def _profiles() -> NDArray[np.float32]:
    """A row a kind of field, then as many orchards and halls: its brightness across the direction of work."""
    rng = np.random.RandomState(0)  # NumPy guarantees this stream across versions
    count = _LENGTH * _SAMPLES
    frequency = np.fft.rfftfreq(count, 1 / _SAMPLES)
    spectrum = np.exp(-((frequency / 0.3) ** 2)) / np.sqrt(frequency + 0.03)
    streaks = np.fft.irfft(np.fft.rfft(rng.standard_normal((_PROFILES, count))) * spectrum)
    streaks *= rng.uniform(1.2, 3.5, (_PROFILES, 1)) / streaks.std()

    spacing = _LENGTH / rng.randint(28, 64, (_PROFILES, 1))
    from_centre = np.abs(np.arange(count) / _SAMPLES % spacing - spacing / 2)
    wheels = np.exp(-0.5 * ((from_centre - 1.0) / 0.6) ** 2)
    depth = rng.uniform(6, 24, (_PROFILES, 1)) * rng.choice([1, 1, 1, 0, -0.5], (_PROFILES, 1))
    tree_rows = np.cos(2 * np.pi * np.arange(count) / count * rng.randint(200, 290, (_PROFILES, 1)))
    orchards = streaks / 2 + tree_rows * rng.uniform(11, 19, (_PROFILES, 1))
    bay = _LENGTH / rng.randint(56, 150, (_PROFILES, 1))
    seams = np.exp(-0.5 * ((np.arange(count) / _SAMPLES % bay - bay / 2) / 0.55) ** 2)
    halls = streaks * 0.7 + seams * rng.uniform(7, 22, (_PROFILES, 1)) * rng.choice(
        [1, -1, -1], (_PROFILES, 1)
    )
    return np.vstack([streaks + depth * wheels, orchards, halls]).astype(np.float32)
