"""What the `compact` network is shown of a window: the map, the tint, the relief and the scene."""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import avg_pool2d

from geogen.core.landcover import SUPERSAMPLING, Layout
from geogen.networks.compact.controlnet import Guide
from geogen.networks.compact.palette import Palette
from geogen.networks.compact.relief import RoofPixels, drawn_relief
from geogen.networks.compact.scene import (
    BLANK,
    ROOF_RANGE,
    WATER,
    WOODS,
    SceneDetail,
    SurfaceColours,
    Unmixer,
    blanked,
    enlarged,
    masked_mean,
    surfaces,
)
from geogen.networks.interface import SCENE_CELL, Origin, SceneColours

_SMALLEST_SEEN = 600
"""In m². On less, a stated colour is surer than the scene's."""
_ROOF_VARIETY = 0.35
"""Unmixing draws small roofs towards their neighbours' colour, so differences are widened by this share."""


def as_tensor(shares: NDArray[np.uint8], device: torch.device) -> Tensor:
    """(height, width, channels) out of 255, as (1, channels, height, width) from 0 to 1."""
    return torch.from_numpy(shares).to(device)[None].permute(0, 3, 1, 2) / 255


def halved(shares: NDArray[np.uint8], device: torch.device) -> Tensor:
    """The same at half the resolution."""
    return avg_pool2d(as_tensor(shares, device), 2)[:, :6]


def map_guide(
    layout: Layout, palette: Palette, seed: int, origin: Origin, trim: int, device: torch.device
) -> Guide:
    """From the map alone, less `trim` pixels a side."""
    relief = None
    if palette.sun is not None:
        relief = torch.from_numpy(drawn_relief(layout, RoofPixels(layout), palette.sun, seed))[None]
        relief = _inside(relief, trim).to(device)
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
    colour, clear, near = (
        torch.from_numpy(part).to(device).reshape(1, -1, *scene.clear.shape)
        for part in (scene.colour / np.float32(255), scene.clear, scene.near)
    )
    detail = SceneDetail.of(colour)
    seen = unmixer(detail, coarse, relief)
    cell_shares = avg_pool2d(coarse, 2)

    colours = palette.drawn_colours(layout, seed)
    sharpened = seen.roof + _ROOF_VARIETY * (seen.roof - masked_mean(seen.roof, cell_shares[:, :1], 15))
    cells = torch.cat([255 * sharpened.clamp(*ROOF_RANGE), clear], 1)[0].float().cpu().numpy()
    under = cells[:, roofs.rows // SCENE_CELL, roofs.columns // SCENE_CELL]
    *own, share = (roofs.means(band)[:, None] for band in under)
    colours[:, 3:6] += (np.hstack(own) - colours[:, 3:6]) * share * ~stated[:, None]
    drawn, tint = _painted(layout, palette, colours, seed, origin, trim, device)

    shares = as_tensor(painted[trim : -trim or None, trim : -trim or None], device)
    colour, clear, near, cell_shares = (
        _inside(part, cell_trim) for part in (colour, clear, near, cell_shares)
    )
    if clear.min() < 1:
        tint = _continued(tint, shares, cell_shares, colour, near)
    seen = SurfaceColours(
        _inside(seen.ground, trim // 2),
        *(_inside(part, cell_trim) for part in seen[1:]),
    )
    weight = enlarged(clear)
    tint = tint.lerp(seen.picture(shares), weight * (1 - shares[:, -1:]))
    drawn = blanked(drawn, weight * shares[:, BLANK, None])
    return Guide.of(drawn, tint, _inside(relief, trim), _inside(detail.features, cell_trim), clear)


def _continued(tint: Tensor, shares: Tensor, cell_shares: Tensor, colour: Tensor, near: Tensor) -> Tensor:
    """The map's own ground, moved towards the colour of the land around. Woods keep more of theirs."""

    def ground(surface: Tensor) -> Tensor:
        return (1 - surface[:, : WATER + 1].sum(1, keepdim=True)).clamp_min(0)

    own = masked_mean(avg_pool2d(tint, SCENE_CELL), ground(cell_shares), 13)
    gain = enlarged(near * (colour / own.clamp_min(0.05) - 1))
    return tint * (1 + gain * ground(shares) * (1 - shares[:, -1:]) * (0.9 - 0.35 * shares[:, WOODS, None]))


def _painted(
    layout: Layout,
    palette: Palette,
    colours: NDArray,
    seed: int,
    origin: Origin,
    trim: int,
    device: torch.device,
) -> list[Tensor]:
    inner = slice(trim * SUPERSAMPLING, -trim * SUPERSAMPLING or None)
    layout = replace(layout, regions=layout.regions[inner, inner])
    painted = palette.paint(layout, colours, seed, (origin[0] + trim, origin[1] + trim))
    return list(painted.to(device).div_(255).chunk(2, 1))


def _inside(image: Tensor, margin: int) -> Tensor:
    return image[..., margin : image.shape[-2] - margin, margin : image.shape[-1] - margin]
