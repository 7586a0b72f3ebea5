"""Noise as a function of seed and absolute position, so that any two windows agree where they meet."""

from functools import lru_cache

import numpy as np
import torch

from geogen.core.hashing import salted
from geogen.networks.interface import Origin

_TABLE_BITS = 15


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
    picks = salted(((rows << 32) + columns).view(np.uint64), *map(str, key)) >> np.uint64(64 - _TABLE_BITS)
    index = torch.from_numpy(picks.view(np.int64)).to(device)
    return torch.nn.functional.embedding(index, _table(channels, device, dtype))[None].permute(0, 3, 1, 2)
