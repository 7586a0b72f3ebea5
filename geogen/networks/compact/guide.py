"""What the `compact` network is shown of a window: the map, the tint, the relief and the scene."""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import avg_pool2d

from geogen.core.landcover import SUPERSAMPLING, Layout
from geogen.networks.compact.controlnet import Guide
from geogen.networks.compact.furrows import furrows
from geogen.networks.compact.palette import Palette
from geogen.networks.compact.relief import RoofPixels, drawn_relief
from geogen.networks.compact.scene import (
    BLANK,
    BUILDING,
    ROOF_RANGE,
    WATER,
    WOODS,
    SceneDetail,
    SurfaceColours,
    Unmixer,
    enlarged,
    inside,
    masked_mean,
    shown_as,
    surfaces,
)
from geogen.networks.compact.scene_covers import SceneCovers, unevenness
from geogen.networks.interface import SCENE_CELL, Origin, SceneColours

_SMALLEST_SEEN = 600
"""In m². On less, a stated colour is surer than the scene's."""
_PAVING_GREYNESS = 0.4
"""A road is narrower than a scene's pixel, so much of the colour seen there is that of its verges."""
_DARKEST_ROAD = 0.3
_BRIGHT = 0.74
_ROOF_VARIETY = 0.35
"""Unmixing draws small roofs towards their neighbours' colour, so differences are widened by this share."""


def as_tensor(shares: NDArray[np.uint8], device: torch.device) -> Tensor:
    """(height, width, channels) out of 255, as (1, channels, height, width) from 0 to 1."""
    return torch.from_numpy(shares).to(device)[None].permute(0, 3, 1, 2) / 255


def halved(shares: NDArray[np.uint8], device: torch.device) -> Tensor:
    """The same at half the resolution."""
    return avg_pool2d(as_tensor(shares, device), 2)


def map_guide(
    layout: Layout, palette: Palette, seed: int, origin: Origin, trim: int, device: torch.device
) -> Guide:
    """From the map alone, less `trim` pixels a side."""
    relief = None
    if palette.sun is not None:
        relief = torch.from_numpy(drawn_relief(layout, RoofPixels(layout), palette.sun, seed))[None]
        relief = inside(relief, trim).to(device)
    drawn, tint = _painted(layout, palette, palette.drawn_colours(layout, seed), seed, origin, trim, device)
    return Guide.of(drawn, tint, relief)


def scene_guide(
    layout: Layout,
    palette: Palette,
    seed: int,
    origin: Origin,
    trim: int,
    unmixer: Unmixer,
    scene: SceneColours,
) -> Guide:
    """The map's shapes in the scene's colours; where that is not clear, in colours that continue it."""
    assert palette.sun is not None
    device, cell_trim = unmixer.stem.weight.device, trim // SCENE_CELL
    roofs = RoofPixels(layout)
    relief = torch.from_numpy(drawn_relief(layout, roofs, palette.sun, seed))[None].to(device)
    stated = ~np.isnan(layout.colours[:, 0]) & (layout.areas < _SMALLEST_SEEN)
    painted = surfaces(layout, stated | roofs.is_small)
    coarse = halved(painted, device)
    covers = SceneCovers.of(scene, device)
    clear, near = (torch.from_numpy(part).to(device)[None, None] for part in (scene.clear, scene.near))
    detail = SceneDetail.of(covers.colour)
    seen = unmixer(detail, coarse[:, :6], relief)
    built = avg_pool2d(coarse[:, BUILDING, None], 2)
    seen = seen._replace(
        paved=seen.paved.lerp(seen.paved.mean(1, keepdim=True), _PAVING_GREYNESS).clamp_min(_DARKEST_ROAD),
        hall=masked_mean(seen.hall, built, 7),
    )

    colours = palette.drawn_colours(layout, seed)
    sharpened = seen.roof + _ROOF_VARIETY * (seen.roof - masked_mean(seen.roof, built, 15))
    cells = torch.cat([255 * _unburnt(sharpened.clamp(ROOF_RANGE[0], 1)), clear], 1)[0].float().cpu().numpy()
    under = cells[:, roofs.rows // SCENE_CELL, roofs.columns // SCENE_CELL]
    *own, share = (roofs.means(band)[:, None] for band in under)
    colours[:, 3:6] += (np.hstack(own) - colours[:, 3:6]) * share * ~stated[:, None]
    drawn, tint = _painted(layout, palette, colours, seed, origin, trim, device)

    shares = as_tensor(painted[trim : -trim or None, trim : -trim or None], device)
    colour, clear, near = (inside(part, cell_trim) for part in (covers.colour, clear, near))
    if clear.min() < 1:
        tint = _continued(tint, shares, colour, near)
    seen = SurfaceColours(
        _without_purple(inside(seen.ground, trim // 2)),
        *(inside(part, cell_trim) for part in seen[1:]),
    )
    weight = enlarged(clear)
    tint = tint.lerp(_unburnt(seen.picture(shares)), weight * (1 - shares[:, -1:]))
    blank = weight * shares[:, BLANK, None]
    lines = furrows(_trimmed(layout, trim), seed, (origin[0] + trim, origin[1] + trim))
    tint.addcmul_(
        (weight - blank) * (1 - shares[:, -1:]), torch.from_numpy(lines).to(device), value=0.5 / 255
    )
    drawn = shown_as("unmapped", drawn, blank)
    woods, water, rough = (
        enlarged(inside(part, cell_trim))
        for part in (covers.woods(), covers.water(), unevenness(covers.colour))
    )
    woods *= 1 - water
    drawn = shown_as("water", shown_as("forest", drawn, blank * woods), blank * water)
    guide = Guide.of(drawn, tint, inside(relief, trim), inside(detail.features, cell_trim), clear)
    # Where the scene is even, any texture but that of woods would be false.
    bare = (1 - shares[:, WOODS, None] - blank * woods).clamp_min(0) * (2.6 - rough).clamp(0, 1)
    texture = 1 - 0.1 * weight + 0.04 * blank - 0.55 * weight * bare
    # Water that fades into fields passes through the map's colour for woods, and would get a rim of trees.
    fading = (24 * blank * (1 - weight) * water).clamp_max(1)
    return replace(guide, texture=texture.lerp(texture.new_tensor(0.2), fading))


def _continued(tint: Tensor, shares: Tensor, colour: Tensor, near: Tensor) -> Tensor:
    """The map's own ground, moved towards the colour of the land around. Woods keep more of theirs."""
    ground = (1 - shares[:, : WATER + 1].sum(1, keepdim=True) - shares[:, -1:]).clamp_min(0)
    pull = 0.72 + 0.25 * shares[:, BLANK, None] - 0.3 * shares[:, WOODS, None]
    return tint.lerp(enlarged(colour), enlarged(near) * ground * pull)


def _without_purple(colour: Tensor) -> Tensor:
    """A sensor's bands lie slightly apart, which fringes bright things in a colour that ground never has."""
    red, green, blue = colour.split(1, 1)
    excess = (torch.minimum(red, blue) - green).clamp_min(0)
    return torch.cat([red - excess / 3, green + excess * 2 / 3, blue - excess / 3], 1)


def _unburnt(colour: Tensor) -> Tensor:
    """A stretched scene's white, brought down to that of a bright roof, which leaves room for texture."""
    return colour - 0.55 * (colour - _BRIGHT).clamp_min(0)


def _painted(
    layout: Layout,
    palette: Palette,
    colours: NDArray,
    seed: int,
    origin: Origin,
    trim: int,
    device: torch.device,
) -> list[Tensor]:
    painted = palette.paint(_trimmed(layout, trim), colours, seed, (origin[0] + trim, origin[1] + trim))
    return list(painted.to(device).div_(255).chunk(2, 1))


def _trimmed(layout: Layout, trim: int) -> Layout:
    return replace(layout, regions=inside(layout.regions, trim * SUPERSAMPLING))
