"""Random-looking values that depend only on the integers they are made from."""

import hashlib

import numpy as np
from numpy.typing import ArrayLike, NDArray


def _scrambled(state: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's finaliser, in place."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state ^= state >> shift
        state *= np.uint64(factor)
    return state ^ state >> 31


def salted(values: NDArray[np.uint64], *salt: object) -> NDArray[np.uint64]:
    """A 64-bit hash of each value, unrelated to that with another salt."""
    return _scrambled(values + np.frombuffer(hashlib.sha256(repr(salt).encode()).digest(), "<u8")[0])


def mix(*columns: ArrayLike) -> NDArray[np.uint64]:
    """One non-zero 63-bit hash for each row of the integer columns."""
    state = np.zeros(1, np.uint64)
    for column in columns:
        state = _scrambled(state + np.asarray(column).astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15))
    return np.maximum(state >> 1, 1)


def uniform(keys: NDArray[np.uint64], draw: int, low: float = 0.0, high: float = 1.0) -> NDArray[np.float64]:
    """Each key's number in the range; another `draw` gives an unrelated one."""
    return low + (high - low) * (mix(keys, draw) / 2.0**63)
