"""MWT-Diff's trained half: the metadata-, wavelet- and time-aware encoder, and its SFT layers."""

import math
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import torch
from diffusers.models.resnet import ResnetBlock2D
from diffusers.models.unets.unet_2d_blocks import AttnDownBlock2D, DownBlock2D, UNetMidBlock2D
from torch import Tensor, nn

from geogen.networks.layers.embeddings import MetadataEmbedding, TimestepEmbedding
from geogen.networks.layers.sft import SFT
from geogen.networks.layers.wavevit import WAVEVIT_B, WaveViT

_HEADS = 4
_WAVEVIT_STRIDE = 32


def encoder_sizes(unet: Any, without: Collection[str] = ()) -> dict[str, Any]:
    """`MWT`'s arguments: the paper's for Stable Diffusion 2.1, and in proportion for a narrower U-Net."""
    levels = unet.config.block_out_channels
    width = max(levels[0] // 10, 1) * 8
    wavevit = WAVEVIT_B | {"widths": [heads * max(width // 16, 1) * 2 for heads in WAVEVIT_B["heads"]]}
    return {
        "widths": [width if level < 2 else 2 * width for level in range(len(levels))],
        "embedding": 4 * width,
        "wavevit": None if "wavevit" in without else wavevit,
        "metadata": "metadata" not in without,
    }


def residual_blocks(unet: Any) -> Iterator[tuple[int, Any]]:
    """Every residual block of a U-Net, with its level: 0 at the latent's own size."""
    deepest = len(unet.down_blocks) - 1
    blocks = [*unet.down_blocks, unet.mid_block, *unet.up_blocks]
    levels = [*range(deepest + 1), deepest, *range(deepest, -1, -1)]
    for level, block in zip(levels, blocks, strict=True):
        for resnet in block.resnets:
            yield level, resnet


class Encoder(nn.Module):
    """Half a U-Net over the low-resolution latent, told one vector, with an equally wide tap a scale."""

    def __init__(self, channels: int, widths: list[int], vector: int) -> None:
        super().__init__()
        groups = math.gcd(32, *(width // 2 for width in widths))
        shared = {"temb_channels": vector, "resnet_groups": groups}
        self.stem = nn.Conv2d(channels, widths[0], 3, padding=1)
        self.levels = nn.ModuleList(
            AttnDownBlock2D(before, width, num_layers=2, attention_head_dim=width // _HEADS, **shared)
            for before, width in zip([widths[0], *widths], widths[:-1], strict=False)
        )
        self.deepest = DownBlock2D(widths[-2], widths[-1], num_layers=2, add_downsample=False, **shared)
        self.middle = UNetMidBlock2D(widths[-1], attention_head_dim=widths[-1] // _HEADS, **shared)
        self.taps = nn.ModuleList(
            ResnetBlock2D(in_channels=width, out_channels=widths[0], temb_channels=vector, groups=groups)
            for width in widths
        )

    def forward(self, latent: Tensor, vector: Tensor) -> list[Tensor]:
        hidden, scales = self.stem(latent), []
        for level in self.levels:
            hidden, (*_, before_halving, _) = level(hidden, vector)
            scales.append(before_halving)
        scales.append(self.middle(self.deepest(hidden, vector)[0], vector))
        return [tap(scale, vector) for tap, scale in zip(self.taps, scales, strict=True)]


class MWT(nn.Module):
    """Steers the U-Net that it was built on, which it hooks but does not own. One call at a time."""

    def __init__(
        self,
        unet: Any,
        widths: list[int],
        embedding: int,
        wavevit: dict[str, Any] | None,
        metadata: bool,
        classes: int = 0,
    ) -> None:
        super().__init__()
        self.time = TimestepEmbedding(embedding)
        self.metadata = MetadataEmbedding(embedding) if metadata else None
        self.wavevit = WaveViT(3, out_features=embedding, **wavevit) if wavevit else None
        self.classifier = nn.Linear(embedding, classes) if wavevit and classes else None
        self.encoder = Encoder(unet.config.in_channels, widths, embedding * (1 + metadata + bool(wavevit)))
        self.sft = nn.ModuleList()
        # Kept until the next call, because gradient checkpointing runs the hooks again in the backward pass.
        self._taps: list[Tensor] = []
        for level, resnet in residual_blocks(unet):
            self.sft.append(SFT(widths[0], resnet.out_channels, kernel_size=3, hidden=widths[0] // 2))
            resnet.conv2.register_forward_hook(partial(self._modulate, self.sft[-1], level))

    def describe(self, low: Tensor, metadata: Tensor) -> tuple[list[Tensor], Tensor | None]:
        """The embeddings that do not change with time, and the scores of the scene's classes."""
        embeddings = [self.metadata(metadata)] if self.metadata else []
        if self.wavevit:
            # With less than one token in the last stage, gradients are wrong in bfloat16 on a CPU.
            size = [max(side, _WAVEVIT_STRIDE) for side in low.shape[2:]]
            embeddings.append(self.wavevit(nn.functional.interpolate(low, size)))
        return embeddings, self.classifier(embeddings[-1]) if self.classifier else None

    def forward(
        self, unet: Any, state: Tensor, time: Tensor, text: Tensor, latent: Tensor, *embeddings: Tensor
    ) -> Tensor:
        """The U-Net's output for `state`, steered by the low-resolution `latent`."""
        self._taps = self.encoder(latent, torch.cat([*embeddings, self.time(time)], 1))
        return unet(state, time, text).sample

    def _modulate(
        self, sft: nn.Module, level: int, _layer: nn.Module, _inputs: Any, hidden: Tensor
    ) -> Tensor:
        return sft(hidden, self._taps[level])
