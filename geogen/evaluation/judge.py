"""DINOv2-small, the judge of how real an image looks. No loss or discriminator may use it."""

import hashlib
from functools import cache
from typing import Any

import numpy as np
import torch

from geogen.core.cache import cache_entry, new_entry
from geogen.datasets.folder import TILE, whole_tiles
from geogen.errors import needs_extra
from geogen.evaluation.metrics import Floats, Mask
from geogen.networks.card import download

JUDGE = "facebook/dinov2-small"
CACHE = "eval"
_WIDTH = 384
_BATCH = 16
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def cut_tiles(image: Floats, valid: Mask) -> Floats:
    """The wholly valid (TILE, TILE, bands) squares of a grid that starts at the image's corner."""
    rows, columns = (side // TILE for side in valid.shape)
    crop = np.s_[: rows * TILE, : columns * TILE]
    return image[crop].reshape(rows, TILE, columns, TILE, image.shape[2]).swapaxes(1, 2)[whole_tiles(valid)]


def tokens(tiles: Floats, device: torch.device) -> Floats:
    """One token a tile."""
    found = [np.empty((0, _WIDTH), np.float32)]
    for start in range(0, len(tiles), _BATCH):
        batch = torch.from_numpy((tiles[start : start + _BATCH] - _MEAN) / _DEVIATION).permute(0, 3, 1, 2)
        network = _network(device)
        with torch.inference_mode():
            found.append(network(batch.to(device)).pooler_output.cpu().numpy())
    return np.concatenate(found)


def cached_tokens(tiles: Floats, device: torch.device) -> Floats:
    """`tokens`, kept on disk by content: for real imagery and baselines, which no model changes."""
    path = cache_entry(CACHE, "tokens", hashlib.sha256(tiles.tobytes()).hexdigest(), suffix=".npy")
    try:
        return np.load(path)
    except OSError, ValueError, EOFError:
        found = tokens(tiles, device)
    with new_entry(path) as scratch:
        np.save(scratch, found)
    return found


@cache
def _network(device: torch.device) -> Any:
    with needs_extra("train"):
        from transformers import Dinov2Model
        from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    return Dinov2Model.from_pretrained(download(JUDGE), use_safetensors=True).eval().to(device)
