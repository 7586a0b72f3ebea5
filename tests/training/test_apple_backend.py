"""No Mac is at hand, so the operations of a run on the CPU are looked up in torch's own table of kernels."""

from functools import cache
from importlib.resources import files

import pytest
import yaml
from torch.utils._python_dispatch import TorchDispatchMode

import geogen

PICKED_FOR_THE_CPU = ("mkldnn", "for_cpu")
"""On another device, torch takes other kernels in their place."""


@cache
def kernels():
    text = (files("torchgen") / "packaged/ATen/native/native_functions.yaml").read_text(encoding="utf-8")
    return {entry["func"].partition("(")[0]: entry for entry in yaml.load(text, yaml.CSafeLoader)}


def runs_on_apple(name):
    entry = kernels().get(name, {})
    if "structured_delegate" in entry:
        return runs_on_apple(entry["structured_delegate"])
    backends = {backend for key in entry.get("dispatch", ["Composite"]) for backend in key.split(", ")}
    if "ufunc_inner_loop" in entry and "dispatch" not in entry:
        return False
    return any(backend == "MPS" or backend.startswith("Composite") for backend in backends)


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.names.add(operation.__name__.removesuffix(".default"))
        return operation(*args, **kwargs or {})


def test_the_table_tells_what_is_missing():
    assert runs_on_apple("convolution")
    assert not runs_on_apple("cudnn_convolution")


@pytest.mark.parametrize("data", ["towns", "fields"])
def test_training_uses_only_operations_that_it_has(data, request, tmp_path):
    dataset = request.getfixturevalue(data)
    with Recorder() as recorder:
        geogen.train(dataset, out=tmp_path / "m", steps=2, batch=1, options={"freeze": False}, device="cpu")
    assert "convolution_backward" in recorder.names
    used = {name for name in recorder.names if not any(mark in name for mark in PICKED_FOR_THE_CPU)}
    assert not {name for name in used if not runs_on_apple(name)}
