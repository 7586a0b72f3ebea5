"""The features that FID is defined on: the Inception network of 2015-12-05, from a safetensors file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from geogen.evaluation.metrics import Floats
from geogen.evaluation.weights import Weights

_SIDE = 299
_CLASSES = 1008  # the later ImageNet versions, whose scores are not FID, have 1000 or 1001

_halve = partial(functional.max_pool2d, kernel_size=3, stride=2)
_average = partial(functional.avg_pool2d, kernel_size=3, stride=1, padding=1, count_include_pad=False)
_maximum = partial(functional.max_pool2d, kernel_size=3, stride=1, padding=1)


class Inception:
    def __init__(self, path: str | Path, device: torch.device) -> None:
        self.weights = Weights(path, "FID", device)
        with self.weights.checking():
            if (classes := len(self.weights.tensors["fc.bias"])) != _CLASSES:
                raise ValueError(f"{classes} classes, not {_CLASSES}")
            self(np.zeros((1, 1, 3), np.float32))

    @torch.inference_mode()
    def __call__(self, image: Floats) -> Floats:
        x = torch.from_numpy(image)[None].permute(0, 3, 1, 2).to(self.weights.device)
        x = functional.interpolate(x, (_SIDE, _SIDE), mode="bilinear") * 2 - 1
        x = self._unit(self._unit(x, "Conv2d_1a_3x3", stride=2), "Conv2d_2a_3x3", padded=False)
        x = _halve(self._unit(x, "Conv2d_2b_3x3"))
        x = _halve(self._unit(self._unit(x, "Conv2d_3b_1x1"), "Conv2d_4a_3x3", padded=False))
        for block in ("5b", "5c", "5d"):
            x = self._mixed(x, block, {"5x5": 2, "3x3dbl": 3})
        x = self._reduction(x, "6a", {"3x3": 1, "3x3dbl": 3})
        for block in ("6b", "6c", "6d", "6e"):
            x = self._mixed(x, block, {"7x7": 3, "7x7dbl": 5})
        x = self._reduction(x, "7a", {"3x3": 2, "7x7x3": 4})
        x = self._mixed(x, "7b", {"3x3": 2, "3x3dbl": 3})
        x = self._mixed(x, "7c", {"3x3": 2, "3x3dbl": 3}, pool=_maximum)
        return x.mean((0, 2, 3)).cpu().numpy()

    def _mixed(
        self, x: Tensor, block: str, branches: dict[str, int], pool: Callable[[Tensor], Tensor] = _average
    ) -> Tensor:
        prefix = f"Mixed_{block}.branch"
        chains = [self._chain(x, prefix + name, length) for name, length in branches.items()]
        return torch.cat([self._unit(x, f"{prefix}1x1"), *chains, self._unit(pool(x), f"{prefix}_pool")], 1)

    def _reduction(self, x: Tensor, block: str, branches: dict[str, int]) -> Tensor:
        chains = [self._chain(x, f"Mixed_{block}.branch{name}", size, 2) for name, size in branches.items()]
        return torch.cat([*chains, _halve(x)], 1)

    def _chain(self, x: Tensor, name: str, length: int, stride: int = 1) -> Tensor:
        """Units in a row. The last takes the stride, and in the final blocks it forks in two."""
        for position in range(1, length):
            x = self._unit(x, f"{name}_{position}")
        last = f"{name}_{length}" if length > 1 else name
        if f"{last}a.conv.weight" in self.weights.tensors:
            return torch.cat([self._unit(x, f"{last}a"), self._unit(x, f"{last}b")], 1)
        return self._unit(x, last, stride)

    def _unit(self, x: Tensor, name: str, stride: int = 1, padded: bool = True) -> Tensor:
        tensors = self.weights.tensors
        padding = "same" if padded and stride == 1 else "valid"
        x = functional.conv2d(x, tensors[f"{name}.conv.weight"], stride=stride, padding=padding)
        mean, variance = tensors[f"{name}.bn.running_mean"], tensors[f"{name}.bn.running_var"]
        gain, bias = tensors[f"{name}.bn.weight"], tensors[f"{name}.bn.bias"]
        return functional.batch_norm(x, mean, variance, gain, bias, eps=1e-3).relu_()
