"""The GPU here is one that torch is made to list, and that then really fails at its first kernel."""

import subprocess
import sys

import pytest
import torch

from geogen.errors import ModelError
from geogen.networks import devices


@pytest.fixture
def useless_gpu(monkeypatch):
    if torch.cuda.is_available() or torch.backends.mps.is_available():
        pytest.skip("this machine has a GPU that works")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    devices._first_working_device.cache_clear()
    yield
    devices._first_working_device.cache_clear()


def test_a_gpu_that_cannot_run_gives_way_with_one_remark(useless_gpu, caplog):
    assert devices.pick_device() == devices.pick_device("auto") == torch.device("cpu")
    [remark] = caplog.messages
    assert "Not using the GPU cuda:0" in remark


@pytest.mark.parametrize(
    ("name", "cause"), [("cuda", "cannot run on"), ("cuda:1", "finds no device"), ("gpu", "is not a device")]
)
def test_a_device_that_was_named_never_gives_way(useless_gpu, name, cause):
    with pytest.raises(ModelError, match=cause):
        devices.pick_device(name)


def test_the_avx2_variables_hold_a_processor_with_bfloat16_to_float32(monkeypatch):
    monkeypatch.setenv("ATEN_CPU_CAPABILITY", "avx2")
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    code = (
        "import torch; from geogen.networks.devices import compute_dtype;"
        "torch.cpu.get_capabilities = lambda: {'avx512_bf16': True};"
        "print(compute_dtype(torch.device('cpu')))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "torch.float32"
