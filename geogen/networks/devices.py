"""Where the networks run, and in what precision."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch
from numpy.typing import ArrayLike

from geogen.errors import ModelError

log = logging.getLogger("geogen")


def pick_device(name: str | None = None) -> torch.device:
    """The named device; by default the first of CUDA, an Apple GPU and the CPU that works."""
    if name in (None, "auto"):
        return _first_working_device()
    try:
        device = torch.device(name)
    except RuntimeError:
        raise ModelError(f"'{name}' is not a device. Use cpu, cuda, cuda:N or mps.") from None
    if device.type == "cpu":
        return torch.device("cpu")
    if torch.device(device.type, device.index or 0) not in _listed_gpus():
        raise ModelError(
            f"This torch finds no device '{name}'. Use --device cpu, or install torch for that GPU."
        )
    if reason := _failure_on(device):
        raise ModelError(
            f"This torch cannot run on '{name}' ({reason}). Use --device cpu, or install torch for that GPU."
        )
    return device


@cache  # so that the remark is made once
def _first_working_device() -> torch.device:
    for device in _listed_gpus():
        if not (reason := _failure_on(device)):
            return device if device.index else torch.device(device.type)
        log.warning(f"Not using the GPU {device}: this torch lists it but cannot run on it ({reason}).")
    return torch.device("cpu")


def _listed_gpus() -> list[torch.device]:
    cuda = torch.cuda.device_count() if torch.cuda.is_available() else 0
    counts = {"cuda": cuda, "mps": int(torch.backends.mps.is_available())}
    return [torch.device(kind, index) for kind, count in counts.items() for index in range(count)]


def _failure_on(device: torch.device) -> str | None:
    """Why a convolution fails there. A card too old for torch's build is listed, and fails at first use."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(1, 2, 4, 4, device=device)
            torch.nn.functional.conv2d(ones, ones).item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


def sent(values: ArrayLike, device: torch.device) -> torch.Tensor:
    """On the device without waiting for its queue of work, as `to` would. Floats are in single precision."""
    array = np.asarray(values)
    host = torch.from_numpy(array.astype(np.float32, copy=False) if array.dtype.kind == "f" else array)
    return host.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else host.to(device)


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and _cpu_has_bfloat16()


@cache
def _cpu_has_bfloat16() -> bool:
    """The processor has it, and neither ATEN_CPU_CAPABILITY nor ONEDNN_MAX_CPU_ISA holds torch back."""
    return (
        torch.cpu.get_capabilities().get("avx512_bf16", False)
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and torch.backends.mkldnn.is_available()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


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
