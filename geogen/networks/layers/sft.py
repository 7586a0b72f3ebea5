"""Spatial feature transform: how the MWT encoder's features steer a residual block."""

from typing import cast

from torch import Tensor, nn
from torch.nn.functional import conv2d


class SFT(nn.Module):
    """`h * (1 + gamma) + beta`, with gamma and beta read from a condition. It starts as the identity.

    With `hidden` channels, the condition first passes through a convolution that gamma and beta share.
    """

    def __init__(self, condition_channels: int, channels: int, kernel_size: int = 1, hidden: int = 0) -> None:
        super().__init__()
        self.shared = nn.Sequential()
        if hidden:
            self.shared.extend(
                [nn.Conv2d(condition_channels, hidden, kernel_size, padding="same"), nn.SiLU()]
            )
        self.project = nn.Conv2d(
            hidden or condition_channels, 2 * channels, kernel_size, padding=kernel_size // 2
        )
        # The first half gives 1 + gamma at once: a bias of one saves a pass over the features.
        assert self.project.bias is not None
        nn.init.zeros_(self.project.weight)
        nn.init.ones_(self.project.bias[:channels])
        nn.init.zeros_(self.project.bias[channels:])

    def terms(self, condition: Tensor) -> tuple[Tensor, Tensor]:
        """1 + gamma, and beta."""
        # Two convolutions, since the halves of one channels-last result are ten times slower to read.
        condition, bias = self.shared(condition), cast(Tensor, self.project.bias)
        halves = zip(self.project.weight.chunk(2), bias.chunk(2), strict=True)
        gain, beta = (conv2d(condition, *half, padding=self.project.padding) for half in halves)
        return gain, beta

    def forward(self, h: Tensor, condition: Tensor) -> Tensor:
        gain, beta = self.terms(condition)
        return beta.addcmul_(h, gain)
