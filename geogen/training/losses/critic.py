"""The discriminator: small heads on the pixels and on the frozen features, each also shown the condition."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, conv2d, leaky_relu, relu
from torch.nn.utils.parametrizations import spectral_norm

from geogen.networks.devices import full_precision
from geogen.training.losses.features import WIDTHS


class Head(nn.Module):
    """Spectrally normalised convolutions, from (output channels, kernel size, stride) triples."""

    def __init__(self, channels: int, layers: Sequence[tuple[int, int, int]]) -> None:
        super().__init__()
        self.layers: Any = nn.ModuleList()  # torch's types do not say what a list holds
        for width, size, stride in layers:
            self.layers.append(
                spectral_norm(nn.Conv2d(channels, width, size, stride, (size - stride + 1) // 2))
            )
            channels = width

    def forward(self, made: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        """The generator's loss, which moves no weight here, and the critic's, which moves nothing else."""
        with full_precision(made.device):
            weights = [(layer.weight, layer.bias) for layer in self.layers]
        fooled = self._score(made, [(kernel.detach(), bias.detach()) for kernel, bias in weights])
        on_made, on_real = self._score(torch.cat([made.detach(), real]), weights).chunk(2)
        return -fooled.mean(), relu(1 + on_made).mean() + relu(1 - on_real).mean()

    def _score(self, h: Tensor, weights: list[tuple[Tensor, Tensor]]) -> Tensor:
        for index, (layer, (kernel, bias)) in enumerate(zip(self.layers, weights, strict=True)):
            h = conv2d(
                leaky_relu(h, 0.2, inplace=True) if index else h, kernel, bias, layer.stride, layer.padding
            )
        return h.float()


class Critic(nn.Module):
    def __init__(self, condition_channels: int, width: int) -> None:
        super().__init__()
        pixel_layers = [(width // 2, 4, 2), (width, 4, 2), (2 * width, 4, 2), (2 * width, 3, 1), (1, 1, 1)]
        self.pixels = Head(_padded(3 + condition_channels), pixel_layers)
        stage_layers = [(2 * width, 3, 1), (2 * width, 3, 1), (1, 1, 1)]
        first_layers = [(width, 3, 1), (2 * width, 4, 2), (1, 3, 1)]
        self.stages = nn.ModuleList(
            Head(_padded(channels + condition_channels), stage_layers if index else first_layers)
            for index, channels in enumerate(WIDTHS)
        )

    def forward(
        self, made: Tensor, real: Tensor, made_taps: list[Tensor], real_taps: list[Tensor], condition: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The generator's and the critic's loss. The pictures and condition are of about unit size."""
        condition = condition.to(real_taps[0].dtype)
        pairs: list[tuple[nn.Module, Tensor, Tensor, Tensor]] = [(self.pixels, made, real, condition)]
        for head, made_tap, real_tap in zip(self.stages, made_taps[1:], real_taps[1:], strict=True):
            condition = avg_pool2d(condition, condition.shape[-1] // real_tap.shape[-1])
            scale = (real_tap.square().mean((0, 2, 3), keepdim=True) + 1e-2).rsqrt().to(real_tap.dtype)
            pairs.append((head, made_tap * scale, real_tap * scale, condition))
        losses = [torch.stack(head(_beside(a, shown), _beside(b, shown))) for head, a, b, shown in pairs]
        generator, critic = torch.stack(losses).mean(0)
        return generator, critic


def _padded(channels: int) -> int:
    """Convolutions are quickest on multiples of eight."""
    return channels + -channels % 8


def _beside(seen: Tensor, condition: Tensor) -> Tensor:
    batch, channels, height, width = seen.shape
    parts = [seen.to(condition.dtype).permute(0, 2, 3, 1), condition.permute(0, 2, 3, 1)]
    used = channels + condition.shape[1]
    parts.append(condition.new_zeros(batch, height, width, _padded(used) - used))
    return torch.cat(parts, -1).permute(0, 3, 1, 2)
