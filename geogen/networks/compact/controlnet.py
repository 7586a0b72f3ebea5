"""The `compact` synthesis denoiser: a small U-Net steered by a map branch and a wavelet branch.

Nothing in it is normalised or pooled across pixels, so a pixel depends only on its neighbourhood.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, pixel_shuffle, pixel_unshuffle, silu

from geogen.networks.compact.relief import sunlit
from geogen.networks.compact.scene import RoofFinder, Unmixer, inside
from geogen.networks.devices import sent
from geogen.networks.layers.embeddings import TimestepEmbedding
from geogen.networks.layers.wavelets import wavelet_details

FOLD = 4
"""The U-Net's first level works on squares of this many pixels a side."""
RESIDUAL_GAIN = 4.0
"""Brings the image's difference from its tint to about unit variance."""
ORIENTATIONS = 8
"""Training turns and mirrors the ground and says how, so that upright shadows all fall one way."""

_EMBEDDING = 64
_DETAIL = 8
_REFINER = 16
_HINTS = 40


@dataclass(frozen=True)
class Guide:
    """All that the network is told about the ground."""

    pictures: Tensor
    """The map and the tint, as six channels from -1 to 1."""
    hints: Tensor | None
    """The relief and the scene, folded. A model that takes no scene has neither."""
    texture: Tensor | None = None
    """How much of the network's own texture to keep, which it is not told."""

    @classmethod
    def of(
        cls,
        drawn: Tensor,
        tint: Tensor,
        relief: Tensor | None,
        detail: Tensor | None = None,
        clear: Tensor | None = None,
    ) -> Guide:
        """`drawn` and `tint` run from 0 to 1. The scene's `detail` counts as far as it is `clear`."""
        hints = None
        if relief is not None:
            tint = sunlit(tint, relief).clamp_(0, 1)
            hints = pixel_unshuffle(relief * sent([4.0, 1.0], relief.device)[:, None, None], FOLD)
            if detail is not None and clear is not None:
                hints = torch.cat([hints, detail * clear, 2 * clear], 1)
            hints = pad(hints, (0, 0, 0, 0, 0, _HINTS - hints.shape[1]))
        return cls(torch.cat([drawn, tint], 1).mul_(2).sub_(1), hints)

    @property
    def tint(self) -> Tensor:
        return self.pictures[:, 3:]


@dataclass(frozen=True)
class Conditions:
    """What every step of one window shares. Pictures run from -1 to 1."""

    guide: Tensor
    """The map and the tint, as six channels."""
    controls: list[Tensor]
    """The branches' weighted sum at each level."""
    setting: Tensor
    """The style and orientation, embedded."""

    @property
    def tint(self) -> Tensor:
        return self.guide[:, 3:]


def _fold(picture: Tensor) -> Tensor:
    return pixel_unshuffle(picture, FOLD).contiguous(memory_format=torch.channels_last)


def _conv(channels: int, width: int) -> nn.Conv2d:
    return nn.Conv2d(channels, width, 3, padding=1)


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.expand = nn.Conv2d(width, 2 * width, 3, padding=1, bias=False)
        self.shift = nn.Linear(_EMBEDDING, 2 * width)
        self.contract = nn.Conv2d(2 * width, width, 1)

    def forward(self, h: Tensor, embedding: Tensor) -> Tensor:
        hidden = self.expand(h).add_(self.shift(embedding)[:, :, None, None])
        return self.contract(silu(hidden, inplace=True)).add_(h)


class Branch(nn.Module):
    """A ControlNet: it encodes one picture into a residual for each level of the U-Net."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        inputs = [_conv(3 * FOLD**2, widths[0])]
        inputs += [nn.Conv2d(finer, width, 2, 2) for finer, width in pairwise(widths)]
        self.inputs = nn.ModuleList(inputs)
        self.mixes = nn.ModuleList(_conv(width, width) for width in widths[:-1])
        self.connections = nn.ModuleList(nn.Conv2d(width, width, 1, bias=False) for width in widths)
        for connection in self.connections.parameters():
            nn.init.dirac_(connection)

    def forward(self, picture: Tensor) -> list[Tensor]:
        h, residuals = _fold(picture), []
        for level, (enter, connection) in enumerate(zip(self.inputs, self.connections, strict=True)):
            h = enter(h)
            if level < len(self.mixes):
                h = self.mixes[level](silu(h)).add_(h)
            residuals.append(connection(h))
        return residuals


class DualControlNet(nn.Module):
    """Predicts the clean image's difference from the tint, times `RESIDUAL_GAIN`."""

    def __init__(
        self, styles: int, widths: Sequence[int], depth: int, branches: Sequence[str], scene_width: int = 0
    ) -> None:
        super().__init__()
        self.stride = FOLD * 2 ** (len(widths) - 1)
        self.branches = nn.ModuleDict({name: Branch(widths) for name in branches})
        self.settings = nn.Parameter(0.5 * torch.randn(1, ORIENTATIONS, _EMBEDDING).repeat(styles, 1, 1))
        self.time = TimestepEmbedding(_EMBEDDING)
        self.stem = _conv(6 * FOLD**2, widths[0])
        pairs = list(pairwise(widths))
        self.encoder = nn.ModuleList(Block(width) for width in widths[:-1])
        self.downs = nn.ModuleList(nn.Conv2d(fine, coarse, 2, 2) for fine, coarse in pairs)
        self.ups = nn.ModuleList(nn.Conv2d(coarse, 4 * fine, 1) for fine, coarse in pairs)
        self.decoder = nn.ModuleList(nn.ModuleList(Block(width) for _ in range(depth)) for width in widths)
        self.head = nn.Conv2d(widths[0], (_DETAIL + 2) * FOLD**2, 1)
        self.refiner = nn.Sequential(_conv(_DETAIL + 2 + 6, _REFINER), nn.SiLU(True), _conv(_REFINER, 3))
        if scene_width:
            self.add_scene_parts(scene_width)

    def add_scene_parts(self, width: int) -> None:
        """They start silent, so that a model trained without them can be tuned."""
        self.hints = _conv(_HINTS, self.stem.out_channels)
        for parameter in self.hints.parameters():
            nn.init.zeros_(parameter)
        self.unmixer, self.finder = Unmixer(width), RoofFinder(width)

    def adapters(self) -> Iterator[nn.Parameter]:
        """What tuning for a region trains: all but the U-Net, and the style's way into each of its blocks."""
        for name, parameter in self.named_parameters():
            if not name.startswith(("time.", "stem.", "encoder.", "downs.", "ups.", "decoder.")) or (
                ".shift." in name
            ):
                yield parameter

    def condition(
        self, guide: Guide, style: Tensor, orientation: Tensor, weights: dict[str, float] | dict[str, Tensor]
    ) -> Conditions:
        """`weights` holds each branch's weight, or one a sample."""
        drawn, controls = guide.pictures[:, :3], []
        for name, branch in self.branches.items():
            residuals = branch(drawn if name == "map" else 2 * wavelet_details(drawn))
            weight = torch.as_tensor(weights[name]).to(residuals[0]).reshape(-1, 1, 1, 1)
            controls.append([residual * weight for residual in residuals])
        summed = [sum(level[1:], level[0]) for level in zip(*controls, strict=True)]
        if guide.hints is not None:
            summed[0] = summed[0] + self.hints(guide.hints.contiguous(memory_format=torch.channels_last))
        return Conditions(guide.pictures.to(summed[0].dtype), summed, self.settings[style, orientation])

    def forward(self, state: Tensor, time: Tensor, conditions: Conditions, margin: int = 0) -> Tensor:
        """Less `margin` pixels a side, which the finest level is spared as far as it can be."""
        guide, spared = conditions.guide, max(0, margin // FOLD - len(self.decoder[0]) - 1)  # type: ignore[arg-type]
        embedding = silu(self.time(time) + conditions.setting)
        h = self.stem(_fold(torch.cat([state.to(conditions.tint), 2 * conditions.tint], 1)))
        skips = []
        for control, block, down in zip(conditions.controls, self.encoder, self.downs, strict=False):
            skips.append(block(h + control, embedding))
            h = down(skips[-1])
        h = h + conditions.controls[-1]
        for level in reversed(range(len(self.decoder))):
            if level < len(self.ups):
                h = skips.pop() + pixel_shuffle(self.ups[level](h), 2)
            if level == 0 and spared:
                h = inside(h, spared).contiguous(memory_format=torch.channels_last)
                guide = inside(guide, spared * FOLD)
            for block in self.decoder[level].children():
                h = block(h, embedding)
        h = pixel_shuffle(self.head(h), FOLD).contiguous(memory_format=torch.channels_last)
        h = torch.cat([h, guide], 1)  # under one name, so that only one full-size copy is held
        return inside(h[:, :3] + self.refiner(h), margin - spared * FOLD)
