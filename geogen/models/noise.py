"""Noise as a function of seed and absolute position, so that any two windows agree where they meet."""

import hashlib
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray

from geogen.models.interface import Origin

_TABLE_BITS = 15


def hashed(values: NDArray[np.uint64], *salt: object) -> NDArray[np.uint64]:
    """SplitMix64 of each value, salted."""
    mixed = values + np.frombuffer(hashlib.sha256(repr(salt).encode()).digest(), "<u8")[0]
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


@lru_cache(maxsize=8)
def _table(channels: int, device: torch.device, dtype: torch.dtype) -> torch.Tensor:
    # NumPy guarantees RandomState's stream across versions and platforms.
    half = np.random.RandomState(0).standard_normal((1 << (_TABLE_BITS - 1), channels))
    return torch.from_numpy(np.concatenate([half, -half])).to(dtype).to(device)


def position_noise(
    key: tuple[int | str, ...],
    origin: Origin,
    shape: tuple[int, int, int],
    device: torch.device,
    dtype: torch.dtype = torch.float32,
) -> torch.Tensor:
    """Standard normal noise, (1, *shape) and channels-last. `key` holds the seed, the step and the like.

    Each position hashes to a row of a fixed table, which is far quicker than a draw for every channel.
    """
    channels, height, width = shape
    rows = np.arange(origin[0], origin[0] + height, dtype=np.int64)[:, None]
    columns = np.arange(origin[1], origin[1] + width, dtype=np.int64)
    picks = hashed(((rows << 32) + columns).view(np.uint64), *map(str, key)) >> np.uint64(64 - _TABLE_BITS)
    index = torch.from_numpy(picks.view(np.int64)).to(device)
    return torch.nn.functional.embedding(index, _table(channels, device, dtype))[None].permute(0, 3, 1, 2)
