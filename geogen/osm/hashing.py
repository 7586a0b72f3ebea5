"""Random-looking values that depend only on the integers they are made from."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def mix(*columns: ArrayLike) -> NDArray[np.uint64]:
    """One non-zero 63-bit hash for each row of the integer columns (SplitMix64's finaliser)."""
    state = np.zeros(1, np.uint64)
    for column in columns:
        state = state + np.asarray(column).astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ state >> 30) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ state >> 27) * np.uint64(0x94D049BB133111EB)
        state ^= state >> 31
    return np.maximum(state >> 1, 1)


def uniform(keys: NDArray[np.uint64], draw: int, low: float = 0.0, high: float = 1.0) -> NDArray[np.float64]:
    """Each key's number in the range; another `draw` gives an unrelated one."""
    return low + (high - low) * (mix(keys, draw) / 2.0**63)
