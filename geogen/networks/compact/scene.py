"""Reading a 10 m scene beside the map: the colour of each kind of surface, and where roofs are unmapped.

Colours run from 0 to 1 here. A scene has one value for `SCENE_CELL` pixels a side.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, pixel_shuffle, pixel_unshuffle, silu

from geogen.core.landcover import COVER_INDEX, COVERS, Layout
from geogen.networks.devices import sent
from geogen.networks.interface import SCENE_CELL

BUILDING, PAVED, WATER, WOODS, BLANK, EDGE = range(6)
"""The channels of `surfaces`."""
DETAIL_CHANNELS = 4
ROOF_RANGE = (0.14, 0.92)
"""Beyond it, a roof would look burnt."""

_KINDS = np.array([cover.kind for cover in COVERS])
_NAMES = np.array([cover.name for cover in COVERS])
_CONTRAST_FLOOR = 0.012
_DARKEST_PAVING = 0.2


def surfaces(layout: Layout, marked: NDArray[np.bool_] | None = None) -> NDArray[np.uint8]:
    """(height, width, 8): a pixel's share of each surface, out of 255. The last is of `marked` regions."""
    kinds, names = _KINDS[layout.covers], _NAMES[layout.covers]
    is_ground = kinds == "ground"
    filler = np.isin(names, ["open", "residential"]) & (layout.keys == 0)
    blank = is_ground & (filler | (names == "unmapped") | layout.invented)
    table = np.zeros((len(kinds), 8), np.uint8)
    table[:, BUILDING], table[:, WATER], table[:, BLANK] = kinds == "building", kinds == "water", blank
    table[:, PAVED] = np.isin(kinds, ["paved", "road", "path"])
    table[:, WOODS] = np.isin(names, ["forest", "scrub", "hedge"]) & ~blank
    if marked is not None:
        table[:, -1] = marked
    picture = layout.paint(table * np.uint8(255))
    # Two fields of one cover look alike on the map, but the scene's colour changes at their edge.
    plots = np.where(is_ground, np.where(blank, 1, 2 + layout.keys % 254), 0).astype(np.uint8)
    plots = plots[layout.pixel_regions()]
    for here, there in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        picture[here][..., EDGE][(plots[here] != plots[there]) & (plots[here] > 0) & (plots[there] > 0)] = 255
    return picture


def local_mean(image: Tensor, side: int) -> Tensor:
    for size in ((side, 1), (1, side)):
        image = avg_pool2d(image, size, 1, (size[0] // 2, size[1] // 2), count_include_pad=False)
    return image


def masked_mean(image: Tensor, mask: Tensor, side: int) -> Tensor:
    """The local mean of what lies under `mask`."""
    weights = mask + 1e-3
    total = local_mean(torch.cat([image * weights, weights], 1), side)
    return total[:, :-1] / total[:, -1:]


def inside[Image: (Tensor, NDArray)](image: Image, margin: int) -> Image:
    return image[..., margin : image.shape[-2] - margin, margin : image.shape[-1] - margin]


def enlarged(cells: Tensor, factor: int = SCENE_CELL) -> Tensor:
    return interpolate(cells, scale_factor=factor, mode="bilinear")


class SceneDetail(NamedTuple):
    """A scene by its local mean and contrast, which carry over from one landscape to another."""

    colour: Tensor
    contrast: Tensor
    features: Tensor
    """`DETAIL_CHANNELS` of about unit size."""

    @classmethod
    def of(cls, colour: Tensor) -> SceneDetail:
        deviation = colour - local_mean(colour, 7)
        variance = local_mean(deviation.square().mean(1, keepdim=True), 7)
        contrast = (variance + _CONTRAST_FLOOR**2).sqrt()
        return cls(colour, contrast, torch.cat([deviation / contrast, (contrast / 0.04).log()], 1))


class _Reader(nn.Module):
    """A small residual network on the scene's cells. It sees the map at half its resolution."""

    def __init__(self, width: int, dilations: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(DETAIL_CHANNELS + 4 + 6 * 4, width, 3, padding=1)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation),
                nn.SiLU(),
                nn.Conv2d(width, width, 3, padding=1),
            )
            for dilation in dilations
        )
        self.head = nn.Conv2d(width, outputs, 1)
        with torch.no_grad():
            self.head.weight *= 0.1

    def read(self, scene: SceneDetail, halved: Tensor) -> Tensor:
        grey = scene.colour.mean(1, keepdim=True)
        parts = [scene.features, 4 * (grey - 0.45), 12 * (scene.colour - grey), pixel_unshuffle(halved, 2)]
        h = self.stem(torch.cat(parts, 1).contiguous(memory_format=torch.channels_last))
        for block in self.blocks:
            h = h + block(h)
        return self.head(silu(h)).float()


class SurfaceColours(NamedTuple):
    """What each surface would look like, were it at this place. The ground has twice the resolution."""

    ground: Tensor
    paved: Tensor
    water: Tensor
    hall: Tensor
    """`roof`, smoothed, for buildings that are too large to have one colour."""
    roof: Tensor

    def picture(self, shares: Tensor) -> Tensor:
        """The tint that they give to full-resolution `surfaces`."""
        result = enlarged(self.ground, SCENE_CELL // 2)
        for colour, channel in ((self.water, WATER), (self.paved, PAVED), (self.hall, BUILDING)):
            result = result.lerp(enlarged(colour), shares[:, channel, None])
        return result


class Unmixer(_Reader):
    """Undoes the sensor's blur, given the shapes that were blurred."""

    def __init__(self, width: int) -> None:
        super().__init__(width, (1, 2, 1), 12 + 9)

    def forward(self, scene: SceneDetail, halved: Tensor, relief: Tensor) -> SurfaceColours:
        """`halved` is `surfaces` at half resolution. The colours are those outside the relief's shadows."""
        halved = torch.cat([halved[:, :BLANK], avg_pool2d(relief[:, 1:], 2), halved[:, BLANK + 1 :]], 1)
        ground, others = (self.read(scene, halved) * (2 * scene.contrast + 0.02)).split([12, 9], 1)
        paved, water, roof = (others + scene.colour.repeat(1, 3, 1, 1)).chunk(3, 1)
        shares = avg_pool2d(halved[:, : WATER + 1], 2)
        roof = without_green(roof)
        return SurfaceColours(
            enlarged(scene.colour, 2) + pixel_shuffle(ground, 2),
            without_green(masked_mean(paved, shares[:, PAVED, None], 5)).clamp_min(_DARKEST_PAVING),
            masked_mean(water, shares[:, WATER, None], 7),
            masked_mean(roof, shares[:, BUILDING, None], 7).clamp(*ROOF_RANGE),
            roof,
        )


class RoofEvidence(NamedTuple):
    """At half the map's resolution."""

    logit: Tensor
    size: Tensor
    """The logarithm of a building's side, in units of `USUAL_SIDE`."""
    turn: Tensor
    """The cosine and sine of four times its heading."""


USUAL_SIDE = 14.0


class RoofFinder(_Reader):
    def __init__(self, width: int) -> None:
        super().__init__(width, (1, 2, 3, 1), 4 + 3)

    def forward(self, scene: SceneDetail, halved: Tensor) -> RoofEvidence:
        """`halved` is `surfaces` at half resolution. The map's blanks are as unknown as any other ground."""
        known = halved * sent([channel != BLANK for channel in range(6)], halved.device)[:, None, None]
        logits, shapes = self.read(scene, known).split([4, 3], 1)
        return RoofEvidence(pixel_shuffle(logits, 2) - 1.5, *enlarged(shapes, 2).split([1, 2], 1))


def without_green(colour: Tensor) -> Tensor:
    """Where the map has a road or roof and the scene has plants, the map wins."""
    red, green, blue = colour.split(1, 1)
    excess = (green - torch.maximum(red, blue)).clamp_min(0)
    return torch.cat([red + excess / 2, green - excess / 2, blue + excess], 1)


def shown_as(cover: str, drawn: Tensor, share: Tensor) -> Tensor:
    """The map from 0 to 1, with this `share` of each pixel redrawn. "unmapped" leaves it to the scene."""
    return drawn.lerp(sent(COVERS[COVER_INDEX[cover]].colour, drawn.device)[:, None, None] / 255, share)
