"""The `compact` MWT-Diff: metadata, wavelet and time embeddings steer a small denoiser through SFT layers.

It works at the input's resolution, on differences divided by the local contrast.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, pad, pixel_shuffle, pixel_unshuffle, silu

from geogen.networks.devices import full_precision
from geogen.networks.interface import SCALE, SLOTS
from geogen.networks.layers.embeddings import MetadataEmbedding, TimestepEmbedding
from geogen.networks.layers.sft import SFT
from geogen.networks.layers.wavevit import WaveViT

CELL = 32
"""WaveViT describes squares of this many input pixels a side, on a lattice fixed to the ground."""
CONTRAST_REACH = 8
"""How far the local mean and contrast look."""
STATE_CHANNELS = len(SLOTS) * SCALE**2

_FEATURES = 4 * len(SLOTS)
_EMBEDDING = 32
_CONDITION = 16
_CONTRAST_FLOOR = 0.004


def _local_mean(image: Tensor) -> Tensor:
    """Over 9 × 9 pixels, as sums of three sums of three, which is several times quicker than pooling."""
    total = pad(image, [4] * 4, "replicate")
    for axis, spacing in product((-2, -1), (1, 3)):
        length = total.shape[axis] - 2 * spacing
        first, second, third = (total.narrow(axis, index * spacing, length) for index in range(3))
        total = (first + second).add_(third)
    return total.div_(81)


def _floored(contrast: Tensor) -> Tensor:
    return (contrast.square() + _CONTRAST_FLOOR**2).sqrt()


@dataclass(frozen=True)
class Conditions:
    """What every step of one window shares."""

    contrast: Tensor
    """The local deviation. Detail is scaled by it, so flat water or cloud stays flat."""
    features: Tensor
    cells: Tensor
    """The metadata and WaveViT embeddings of each lattice cell."""
    corner: tuple[int, int] = (0, 0)
    """The other tensors' first pixel, counted from that of the cells."""

    def trimmed(self, margin: int) -> Conditions:
        contrast, features = (
            part[..., margin:-margin, margin:-margin] for part in (self.contrast, self.features)
        )
        corner = (self.corner[0] + margin, self.corner[1] + margin)
        return Conditions(
            contrast, features.contiguous(memory_format=torch.channels_last), self.cells, corner
        )

    def detail(self, output: Tensor) -> Tensor:
        """A network's output at the enlarged size. The projection adds the smooth surface beneath it."""
        scaled = output.float().unflatten(1, (len(SLOTS), -1)) * self.contrast[:, :, None]
        return pixel_shuffle(scaled.flatten(1, 2).contiguous(), SCALE)

    def output(self, detail: Tensor) -> Tensor:
        """The inverse of `detail`, except where there is next to no contrast."""
        folded = pixel_unshuffle(detail, SCALE).unflatten(1, (len(SLOTS), -1))
        return (folded / _floored(self.contrast)[:, :, None]).flatten(1, 2)

    def detached(self) -> Conditions:
        return replace(self, cells=self.cells.detach())


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.sft = SFT(_CONDITION, width)
        self.second = nn.Conv2d(width, width, 3, padding=1)

    def inner(self, h: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
        return silu(torch.addcmul(shift, self.first(h), gain), inplace=True)

    def forward(self, h: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
        return self.second(self.inner(h, gain, shift)).add_(h)


class Encoder(nn.Module):
    """The MWT encoder: it reads the input with the three embeddings, and gives the SFT layers' condition."""

    def __init__(self) -> None:
        super().__init__()
        self.time = TimestepEmbedding(_EMBEDDING)
        self.vector = nn.Conv2d(3 * _EMBEDDING, _CONDITION, 1)
        self.first = nn.Conv2d(_FEATURES, _CONDITION, 3, padding=1)
        self.second = nn.Conv2d(_CONDITION, _CONDITION, 3, padding=1)

    def forward(self, time: float | Tensor, conditions: Conditions) -> Tensor:
        cells = conditions.cells
        times = self.time(time if isinstance(time, Tensor) else conditions.contrast.new_full((1,), time))
        times = times[:, :, None, None].expand(len(cells), -1, *cells.shape[2:])
        vectors = self.vector(torch.cat([cells, times], 1)).contiguous(memory_format=torch.channels_last)
        (top, left), (height, width) = conditions.corner, conditions.features.shape[2:]
        spread = interpolate(vectors, scale_factor=CELL, mode="bilinear")
        h = self.first(conditions.features).add_(spread[..., top : top + height, left : left + width])
        return self.second(silu(h, inplace=True))


class Denoiser(nn.Module):
    def __init__(self, width: int, blocks: int, reads_state: bool) -> None:
        super().__init__()
        self.encoder = Encoder()
        self.stem = nn.Conv2d(_FEATURES, width, 3, padding=1)
        self.state = nn.Conv2d(STATE_CHANNELS, width, 1) if reads_state else None
        self.blocks: Any = nn.ModuleList(Block(width) for _ in range(blocks))  # torch's is untyped
        self.head = nn.Conv2d(width, STATE_CHANNELS, 1)
        with torch.no_grad():
            self.head.weight *= 0.1

    def forward(self, state: Tensor | None, time: float | Tensor, conditions: Conditions) -> Tensor:
        return self.steered(time, conditions)(state)

    def steered(self, time: float | Tensor, conditions: Conditions) -> Callable[[Tensor | None], Tensor]:
        """The denoiser as a function of the state alone, with all else computed once."""
        condition = self.encoder(time, conditions)
        start = self.stem(conditions.features)
        terms = [block.sft.terms(condition) for block in self.blocks]

        def denoise(state: Tensor | None) -> Tensor:
            h = start if self.state is None else self.state(state).add_(start)
            for block, (gain, shift) in zip(self.blocks, terms, strict=True):
                h = block(h, gain, shift)
            return self.head(h)

        return denoise


class MWTDiff(nn.Module):
    """Two experts share the embeddings: `mean` takes the first step, and `texture` any others.

    A network this small does each job better with weights of its own, at no cost in time.
    """

    def __init__(self, mean: Sequence[int], texture: Sequence[int], embeddings: Sequence[str]) -> None:
        """`mean` and `texture` are each a width and a number of blocks."""
        super().__init__()
        self.metadata = MetadataEmbedding(_EMBEDDING) if "metadata" in embeddings else None
        self.wavevit = (
            WaveViT(len(SLOTS), (16, 32), (1, 1), (1, 2), _EMBEDDING) if "wavevit" in embeddings else None
        )
        self.mean = Denoiser(mean[0], mean[1], reads_state=False)
        self.texture = Denoiser(texture[0], texture[1], reads_state=True)

    def adapters(self) -> Iterator[nn.Parameter]:
        """What tuning for a region trains: the embeddings, the encoders and the SFT layers."""
        for name, parameter in self.named_parameters():
            if name.startswith(("metadata.", "wavevit.")) or ".encoder." in name or ".sft." in name:
                yield parameter

    def condition(
        self, low: Tensor, present: Tensor, metadata: Tensor, cells: Tensor | None = None
    ) -> Conditions:
        """`low` is (N, 4, height, width), `present` (N, 4) and `metadata` (N, 7).

        `low` is made of whole cells, unless `cells` gives those around it.
        """
        present = present[:, :, None, None].to(low.dtype)
        cells = self._embed((low if cells is None else cells) * present, metadata)
        with full_precision(low.device):
            low = low * present
            mean = _local_mean(low)
            deviation = low - mean
            spread = _local_mean(deviation.square()).sqrt()
            contrast = _floored(spread)
            hue = (mean - mean.sum(1, keepdim=True) / present.sum(1, keepdim=True)) / contrast
            parts = [
                deviation / contrast,
                (hue / 4).asinh(),
                (contrast / 0.04).log() / 2,
                torch.ones_like(low),
            ]
            features = torch.cat([part * present for part in parts], 1)
        features = features.to(cells.dtype).contiguous(memory_format=torch.channels_last)
        return Conditions(spread, features, cells)

    def _embed(self, low: Tensor, metadata: Tensor) -> Tensor:
        squares = low.unfold(2, CELL, CELL).unfold(3, CELL, CELL).permute(0, 2, 3, 1, 4, 5)
        lattice = squares.shape[:3]
        described = waves = low.new_zeros(*lattice, _EMBEDDING)
        if self.metadata is not None:
            described = self.metadata(metadata)[:, None, None].expand_as(waves)
        if self.wavevit is not None:
            squares = squares.flatten(0, 2)
            deviation, mean = torch.std_mean(squares, (2, 3), keepdim=True)
            waves = self.wavevit((squares - mean) / (deviation + _CONTRAST_FLOOR)).unflatten(0, lattice)
        return torch.cat([described, waves], -1).permute(0, 3, 1, 2)
