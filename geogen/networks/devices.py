"""Where the networks run, and in what precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from geogen.errors import ModelError


def pick_device(name: str | None = None) -> torch.device:
    """The named device, else CUDA, an Apple GPU or the CPU, whichever is found first."""
    if name in (None, "auto"):
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        device = torch.device(name)
    except RuntimeError:
        raise ModelError(f"'{name}' is not a device. Use cpu, cuda, cuda:N or mps.") from None
    counts = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if (device.index or 0) >= counts.get(device.type, 0):
        raise ModelError(
            f"This torch finds no device '{name}'. Use --device cpu, or install torch for that GPU."
        )
    return device


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def compute_dtype(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if has_fast_bfloat16(device) else torch.float32


@contextmanager
def inference(device: torch.device) -> Iterator[None]:
    """No gradients, and bfloat16 where the hardware makes it quicker."""
    kind = "cuda" if device.type == "cuda" else "cpu"
    with torch.inference_mode(), torch.autocast(kind, torch.bfloat16, has_fast_bfloat16(device)):
        yield


def full_precision(device: torch.device) -> torch.autocast:
    """Suspends mixed precision, for arithmetic on pixel values."""
    return torch.autocast("cuda" if device.type == "cuda" else "cpu", enabled=False)


@contextmanager
def explain_out_of_memory(next_step: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        # Apple's backend raises a plain RuntimeError.
        if not isinstance(error, torch.OutOfMemoryError) and "out of memory" not in str(error):
            raise
        raise ModelError(f"The GPU ran out of memory. {next_step}") from error
