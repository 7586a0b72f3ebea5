"""Wave-ViT (Yao et al., 2022): a pyramid transformer that reduces early keys and values by Haar wavelets.

Every normalisation is of one sample, so a result never depends on the rest of the batch.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

WAVEVIT_B: dict[str, Any] = {
    "widths": (64, 128, 320, 512),
    "depths": (3, 4, 12, 3),
    "heads": (2, 4, 10, 16),
    "expansions": (8, 8, 4, 4),
    "reductions": (4, 2),
    "deep_stem": True,
    "class_attention": True,
}
"""The arguments that make `WaveViT` the published base size."""


def _butterfly(first: Tensor, second: Tensor, third: Tensor, fourth: Tensor) -> list[Tensor]:
    """The orthonormal 2x2 Haar transform, which is its own inverse."""
    top, top_change, bottom, bottom_change = first + second, first - second, third + fourth, third - fourth
    return [top + bottom, top_change + bottom_change, top - bottom, top_change - bottom_change]


def haar(image: Tensor) -> Tensor:
    """(N, C, H, W) with even sides to its four sub-bands, (N, 4C, H/2, W/2)."""
    corners = [image[..., row::2, column::2] for row in (0, 1) for column in (0, 1)]
    return torch.cat(_butterfly(*corners), 1) * 0.5


def inverse_haar(bands: Tensor) -> Tensor:
    corners = torch.stack(_butterfly(*(bands * 0.5).chunk(4, 1)), 2)
    return functional.pixel_shuffle(corners.flatten(1, 2), 2)


def _as_image(tokens: Tensor) -> Tensor:
    return tokens.permute(0, 3, 1, 2)


def _as_tokens(image: Tensor) -> Tensor:
    return image.permute(0, 2, 3, 1)


def _activated(channels: int, width: int, size: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(channels, width, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.GroupNorm(1, width), nn.ReLU())


def _attend(queries: Tensor, keys_and_values: Tensor, heads: int) -> Tensor:
    """Multi-head attention between grids of tokens, each (N, H, W, channels)."""
    parts = (queries, *keys_and_values.chunk(2, -1))
    query, key, value = (part.flatten(1, 2).unflatten(-1, (heads, -1)).transpose(1, 2) for part in parts)
    return functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).reshape(queries.shape)


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.out = nn.Linear(width, width)

    def forward(self, tokens: Tensor, context: Tensor | None = None) -> Tensor:
        keys_and_values = self.key_value(tokens if context is None else context)
        return self.out(_attend(self.query(tokens), keys_and_values, self.heads))


class WaveAttention(nn.Module):
    """Attends to the filtered sub-bands, and adds their inverse transform so that no detail is lost."""

    def __init__(self, width: int, heads: int, reduction: int) -> None:
        super().__init__()
        self.heads = heads
        self.multiple = 2 * reduction
        self.narrow = _activated(width, width // 4, 1)
        self.filter = _activated(width, width, 3)
        self.pool = nn.Conv2d(width, width, reduction, reduction) if reduction > 1 else nn.Identity()
        self.query = nn.Linear(width, width)
        self.key_value = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width))
        self.out = nn.Linear(width + width // 4, width)

    def forward(self, tokens: Tensor) -> Tensor:
        height, width = tokens.shape[1:3]
        narrow = self.narrow(_as_image(tokens))
        if height % self.multiple or width % self.multiple:
            narrow = functional.pad(narrow, (0, -width % self.multiple, 0, -height % self.multiple))
        bands = self.filter(haar(narrow))
        attended = _attend(self.query(tokens), self.key_value(_as_tokens(self.pool(bands))), self.heads)
        restored = _as_tokens(inverse_haar(bands))[:, :height, :width]
        return self.out(torch.cat([attended, restored], -1))


class Block(nn.Module):
    def __init__(self, width: int, attention: nn.Module, expansion: int) -> None:
        super().__init__()
        hidden = width * expansion
        self.attention = nn.Sequential(nn.LayerNorm(width), attention)
        self.expand = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, hidden))
        self.mix = nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden)
        self.contract = nn.Sequential(nn.GELU(), nn.Linear(hidden, width))

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.attention(tokens)
        return tokens + self.contract(_as_tokens(self.mix(_as_image(self.expand(tokens)))))


class Stage(nn.Module):
    def __init__(self, embed: nn.Module, width: int, blocks: list[Block]) -> None:
        super().__init__()
        self.embed = embed
        self.blocks = nn.Sequential(nn.LayerNorm(width), *blocks, nn.LayerNorm(width))

    def forward(self, image: Tensor) -> Tensor:
        return _as_image(self.blocks(_as_tokens(self.embed(image))))


class ClassAttention(nn.Module):
    """Refines the mean token by letting it attend to all the others."""

    def __init__(self, width: int, heads: int, expansion: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.attention = Attention(width, heads)
        hidden = width * expansion
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width)
        )

    def forward(self, mean: Tensor, tokens: Tensor) -> Tensor:
        mean = mean + self.attention(self.norm(mean), self.norm(tokens))
        return mean + self.mlp(mean)


class WaveViT(nn.Module):
    """(N, in_channels, H, W) to one vector a sample, (N, out_features). The defaults are the cheapest.

    The first stage works at a quarter of the size, and each other halves it. `reductions` has one entry for
    each stage that uses wavelets: how much further its keys and values are pooled.
    """

    def __init__(
        self,
        in_channels: int,
        widths: Sequence[int],
        depths: Sequence[int],
        heads: Sequence[int],
        out_features: int,
        expansions: Sequence[int] | None = None,
        reductions: Sequence[int] = (1, 1),
        deep_stem: bool = False,
        class_attention: bool = False,
    ) -> None:
        super().__init__()
        expansions = expansions or [2] * len(widths)
        self.stages = nn.Sequential()
        for index, (width, depth, count, expansion) in enumerate(
            zip(widths, depths, heads, expansions, strict=True)
        ):
            embed = (
                nn.Conv2d(widths[index - 1], width, 3, 2, 1)
                if index
                else _stem(in_channels, width, deep_stem)
            )
            attentions = [
                WaveAttention(width, count, reductions[index])
                if index < len(reductions)
                else Attention(width, count)
                for _ in range(depth)
            ]
            self.stages.append(Stage(embed, width, [Block(width, each, expansion) for each in attentions]))
        self.summary = ClassAttention(widths[-1], heads[-1], expansions[-1]) if class_attention else None
        self.head = nn.Sequential(nn.LayerNorm(widths[-1]), nn.Linear(widths[-1], out_features))

    def forward(self, image: Tensor) -> Tensor:
        tokens = _as_tokens(self.stages(image))
        pooled = tokens.mean((1, 2), keepdim=True)
        if self.summary is not None:
            pooled = self.summary(pooled, tokens)
        return self.head(pooled.flatten(1))


def _stem(channels: int, width: int, deep: bool) -> nn.Module:
    if not deep:
        return nn.Conv2d(channels, width, 4, 4)
    return nn.Sequential(
        _activated(channels, width, 7, 2),
        _activated(width, width, 3),
        _activated(width, width, 3),
        nn.Conv2d(width, width, 3, 2, 1),
    )
