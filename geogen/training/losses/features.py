"""The losses on an image's look, and the frozen start of ResNet-18 whose features they compare."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, max_pool2d, pixel_unshuffle, relu
from torch.nn.utils.fusion import fuse_conv_bn_weights

from geogen.errors import ModelError
from geogen.networks.card import WEIGHTS_FILE, download

HUB_ID = "timm/resnet18.a1_in1k"
WIDTHS = (64, 128, 256)
"""Of the stages, which see the image at a quarter, an eighth and a sixteenth of its size."""

_FAINTEST_PATTERN = 1 / 127.5
_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


class Features:
    """Not a module, so that no checkpoint or optimizer ever holds it."""

    def __init__(self, device: torch.device, source: str = HUB_ID) -> None:
        """`source` is the hub id, or a folder with a copy of its weights for a host with no connection."""
        folder = Path(source) if Path(source).is_dir() else download(source)
        try:
            stored = {name: value.float() for name, value in load_file(folder / WEIGHTS_FILE).items()}
            self.layers = {"stem": _fused(stored, "conv1", "bn1")}
            for stage in range(1, len(WIDTHS) + 1):
                for name in (f"layer{stage}.{block}" for block in (0, 1)):
                    self.layers |= {
                        f"{name}.{n}": _fused(stored, f"{name}.conv{n}", f"{name}.bn{n}") for n in "12"
                    }
                if stage > 1:
                    shortcut = f"layer{stage}.0.downsample"
                    self.layers[f"layer{stage}.0.shortcut"] = _fused(stored, f"{shortcut}.0", f"{shortcut}.1")
        except (OSError, KeyError) as error:
            raise ModelError(f"{folder} does not hold the weights of {HUB_ID} ({error}).") from error
        self.layers = {
            name: (kernel.to(device, memory_format=torch.channels_last), bias.to(device))
            for name, (kernel, bias) in self.layers.items()
        }
        self.mean, self.deviation = torch.tensor([_IMAGENET_MEAN, _IMAGENET_DEVIATION], device=device)[
            ..., None, None
        ]

    def _convolve(self, name: str, h: Tensor, stride: int = 1) -> Tensor:
        kernel, bias = self.layers[name]
        return nn.functional.conv2d(h, kernel, bias, stride, kernel.shape[-1] // 2)

    def __call__(self, image: Tensor, stages: int = len(WIDTHS)) -> list[Tensor]:
        """The stem's and each stage's features, for RGB from 0 to 1."""
        h = ((image - self.mean) / self.deviation).contiguous(memory_format=torch.channels_last)
        taps = [relu(self._convolve("stem", h, 2), inplace=True)]
        h = max_pool2d(taps[0], 3, 2, 1)
        for stage in range(1, stages + 1):
            for block in (0, 1):
                name, halves = f"layer{stage}.{block}", stage > 1 and block == 0
                inner = relu(self._convolve(f"{name}.1", h, 1 + halves), inplace=True)
                shortcut = self._convolve(f"{name}.shortcut", h, 2) if halves else h
                h = relu(self._convolve(f"{name}.2", inner).add_(shortcut), inplace=True)
            taps.append(h)
        return taps


def _fused(stored: dict[str, Tensor], conv: str, norm: str) -> tuple[Tensor, Tensor]:
    mean, variance, gain, bias = (
        stored[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias")
    )
    kernel, shift = fuse_conv_bn_weights(stored[f"{conv}.weight"], None, mean, variance, 1e-5, gain, bias)
    return kernel.detach(), shift.detach()


def _relative_error(made: Tensor, real: Tensor) -> Tensor:
    return (made - real).abs().mean(dtype=torch.float32) / (real.abs().mean(dtype=torch.float32) + 1e-6)


def feature_error(made: list[Tensor], real: list[Tensor]) -> Tensor:
    """How far the features differ, place by place."""
    return torch.stack([_relative_error(*pair) for pair in zip(made, real, strict=True)]).mean()


def texture_error(made: list[Tensor], real: list[Tensor], size: int = 32) -> Tensor:
    """How far the features' mean and deviation over `size` pixels differ: the look, wherever things fall."""

    def moments(taps: Tensor, cell: int) -> Tensor:
        mean = avg_pool2d(taps, cell).float()
        variance = avg_pool2d(taps * taps, cell).float() - mean.square()
        return torch.cat([mean, (variance.clamp_min(0) + 1e-3).sqrt()], 1)

    cells = [max(2, size >> level) for level in range(1, len(made) + 1)]
    errors = [
        _relative_error(moments(a, n), moments(b, n)) for a, b, n in zip(made, real, cells, strict=True)
    ]
    return torch.stack(errors).mean()


def pooled_moments(taps: list[Tensor]) -> Tensor:
    """One vector an image: the mean of every feature."""
    return torch.cat([tap.mean((2, 3), dtype=torch.float32) for tap in taps], 1)


def repetition(pictures: Tensor, period: int) -> Tensor:
    """The correlation between squares of `period` pixels: 1 for wallpaper, 0 for real ground.

    On even ground, a network can meet the other losses with one pattern as wide as its stride.
    """
    squares = pixel_unshuffle(pictures, period).flatten(2).unflatten(1, (3, -1))
    squares = squares - squares.mean(2, keepdim=True)
    count, energy = squares.shape[-1], squares.square().mean((1, 2, 3))
    shared = (count * squares.mean(-1).square().mean((1, 2)) - energy) / max(1, count - 1)
    return (shared / (energy + _FAINTEST_PATTERN**2)).relu().mean()
