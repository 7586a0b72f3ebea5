"""A denoising step launches thousands of small kernels; a CUDA graph launches them all in one call."""

from collections.abc import Callable

import torch
from torch import Tensor


class Replayed:
    """A function of tensors that, on CUDA, is recorded once for a set of shapes and then replayed.

    For inference, from one thread at a time.
    """

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._function = function
        self._recording: tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor] | None = None

    def __call__(self, *inputs: Tensor) -> Tensor:
        if not inputs[0].is_cuda:
            return self._function(*inputs)
        with torch.cuda.device(inputs[0].device):
            if not self._recording or [x.shape for x in self._recording[1]] != [x.shape for x in inputs]:
                self._recording = None  # frees the old recording's memory first
                self._recording = self._record([tensor.clone() for tensor in inputs])
            graph, slots, output = self._recording
            for slot, tensor in zip(slots, inputs, strict=True):
                slot.copy_(tensor)
            graph.replay()
            return output.clone()

    def _record(self, slots: list[Tensor]) -> tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]:
        # A first run lets cuDNN and cuBLAS set themselves up, which cannot be recorded.
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self._function(*slots)
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            output = self._function(*slots)
        torch.cuda.current_stream().wait_stream(stream)
        return graph, slots, output
