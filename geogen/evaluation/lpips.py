"""LPIPS, on the AlexNet or VGG-16 weights of the `lpips` package, from a safetensors file."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from geogen.evaluation.metrics import Floats
from geogen.evaluation.weights import Weights

_SHIFT = np.array([-0.030, -0.088, -0.188], np.float32)
_SCALE = np.array([0.458, 0.448, 0.450], np.float32)
# The convolutions before each of the five taps, by their positions in the original network.
_ALEXNET = ((0,), (3,), (6,), (8,), (10,))
_VGG = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
_SMALLEST_SIDE = 32


class LPIPS:
    def __init__(self, path: str | Path, device: torch.device) -> None:
        self.weights = Weights(path, "LPIPS", device)
        self.network = "vgg" if "net.slice1.2.weight" in self.weights.tensors else "alexnet"
        blank = np.zeros((_SMALLEST_SIDE, _SMALLEST_SIDE, 3), np.float32)
        with self.weights.checking():
            self(blank, blank)

    @torch.inference_mode()
    def __call__(self, image: Floats, real: Floats) -> Floats:
        """The distance as one value, or none for an image too small for the network."""
        if min(image.shape[:2]) < _SMALLEST_SIDE:
            return np.empty(0, np.float32)
        pair = torch.from_numpy((np.stack([image, real]) * 2 - 1 - _SHIFT) / _SCALE).permute(0, 3, 1, 2)
        features, distance = pair.to(self.weights.device), 0.0
        for tap in range(5):
            features = self._stage(features, tap)
            unit = features / (features.norm(dim=1, keepdim=True) + 1e-10)
            importance = self.weights.tensors[f"lin{tap}.model.1.weight"]
            distance += float(functional.conv2d((unit[:1] - unit[1:]).square(), importance).mean())
        return np.array([distance], np.float32)

    def _stage(self, features: Tensor, tap: int) -> Tensor:
        vgg = self.network == "vgg"
        if tap in ((1, 2, 3, 4) if vgg else (1, 2)):
            features = functional.max_pool2d(features, 2 if vgg else 3, 2)
        for position in (_VGG if vgg else _ALEXNET)[tap]:
            name = f"net.slice{tap + 1}.{position}"
            weight, bias = self.weights.tensors[f"{name}.weight"], self.weights.tensors[f"{name}.bias"]
            stride, padding = (1, weight.shape[-1] // 2) if vgg or tap else (4, 2)
            features = functional.conv2d(features, weight, bias, stride, padding).relu_()
        return features
