"""Weights on disk: half-precision safetensors, and nothing that could run code."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from geogen.errors import ModelError
from geogen.networks.card import WEIGHTS_FILE


def save_weights(tensors: Mapping[str, Tensor], folder: Path) -> None:
    halves = {name: tensor.detach().to("cpu", torch.float16).contiguous() for name, tensor in tensors.items()}
    (folder / WEIGHTS_FILE).write_bytes(save(halves))  # save_file would make it readable by its owner alone


@contextmanager
def stored_weights(folder: Path) -> Iterator[dict[str, Tensor]]:
    """The folder's tensors in single precision. Within the block, a misfit is a plain error."""
    try:
        tensors = {name: tensor.float() for name, tensor in load_file(folder / WEIGHTS_FILE).items()}
        for name, tensor in tensors.items():
            # A palette marks with NaN the covers that it has no colour for.
            if not name.startswith("palette.") and not tensor.sum().isfinite():
                raise ValueError(f"{name} is not finite")
        yield tensors
    except torch.OutOfMemoryError:
        raise
    except (OSError, SafetensorError, RuntimeError, LookupError, TypeError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise ModelError(
            f"The weights in {folder} are missing, damaged or not the card's ({reason}). "
            "Restore the folder, or train again."
        ) from error
