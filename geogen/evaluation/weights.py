"""A safetensors file that the user names for FID or LPIPS."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load

from geogen.errors import ModelError

_ADVICE = "docs/evaluation.md shows how to make the file."


class Weights:
    def __init__(self, path: str | Path, score: str, device: torch.device) -> None:
        self._path, self._score, self.device = path, score, device
        try:
            data = Path(path).expanduser().read_bytes()
            tensors = load(data)
        except (OSError, SafetensorError) as error:
            raise ModelError(
                f"Cannot read {path} as safetensors ({error}), and {score} loads from no other format. "
                f"{_ADVICE}"
            ) from error
        self.tensors = {name: tensor.to(device, torch.float32) for name, tensor in tensors.items()}
        self.sha256 = hashlib.sha256(data).hexdigest()

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Around a trial run, which another network's weights do not survive."""
        try:
            yield
        except (KeyError, RuntimeError, ValueError) as error:
            raise ModelError(
                f"{self._path} does not hold {self._score}'s network ({type(error).__name__}: {error}). "
                f"{_ADVICE}"
            ) from error
