"""A style's colours. A local network cannot agree with itself on one roof or field, so it is told."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import interpolate

from geogen.core.hashing import salted
from geogen.core.landcover import COVER_INDEX, COVERS, Layout
from geogen.networks.compact.furrows import furrows
from geogen.networks.interface import Origin
from geogen.networks.noise import position_noise

MOTTLE_CELL = 8
"""Slow variation within a field, wood or lake is kept at one value for this many pixels a side."""
MOTTLED = np.isin(
    [cover.name for cover in COVERS],
    ["unmapped", "farmland", "grass", "orchard", "park", "scrub", "forest", "bare", "water", "sea"],
)

_MAP_COLOURS = np.array([cover.colour for cover in COVERS], np.uint8)
IS_WATER = np.array([cover.kind == "water" for cover in COVERS])
_SEA, _SEA_BLUE = COVER_INDEX["sea"], (10, 70, 105)
_LARGEST_POND = 2000
_OCTAVES = {32: 0.55, 64: 0.6, 128: 0.6, 256: 0.5}
_MOTTLE_HUES = ((1.05, 0.25), (0.95, -0.1), (0.85, 0.05))
_SOIL = (1.15, 0.95, 0.8)


def has_own_colour(layout: Layout) -> NDArray[np.bool_]:
    """Lines and filler take their cover's colour, as does open water, whose polygons must not show."""
    return (layout.keys != 0) & ~(IS_WATER[layout.covers] & (layout.areas > _LARGEST_POND))


@dataclass(frozen=True)
class Palette:
    covers: NDArray[np.float32]
    """A row a cover: mean red, green and blue, and the mottle's strength. NaN where the style lacks it."""
    features: NDArray[np.float32]
    """A row a training polygon: cover, log2 of its area, red, green and blue. Sorted."""

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor], index: int) -> Palette:
        stored = tensors[f"palette.{index}.covers"].numpy()
        # Covers added since the model was trained are unknown to it.
        covers = np.pad(stored, ((0, len(COVERS) - len(stored)), (0, 0)), constant_values=np.nan)
        return cls(covers, tensors[f"palette.{index}.features"].numpy())

    def tensors(self, index: int) -> dict[str, Tensor]:
        return {
            f"palette.{index}.{name}": torch.from_numpy(getattr(self, name))
            for name in ("covers", "features")
        }

    @cached_property
    def stand_ins(self) -> NDArray[np.intp]:
        """For each cover, itself if the style knows it, else the nearest that it does."""
        known = ~np.isnan(self.covers[:, 0])
        result = []
        for index in range(len(COVERS)):
            chain = [index]
            while not known[chain[-1]] and len(chain) <= len(COVERS):
                chain.append(COVER_INDEX[COVERS[chain[-1]].nearest])
            result.append(chain[-1] if known[chain[-1]] else known.argmax())
        return np.array(result)

    def plain_colours(self, layout: Layout) -> NDArray[np.float32]:
        """A row a region: its map colour, then its cover's mean colour and mottle."""
        covers = self.stand_ins[layout.covers]
        colours = np.hstack([_MAP_COLOURS[covers], self.covers[covers]])
        # Rivers and lakes are too murky to stand in for the sea as they are.
        unseen_sea = (layout.covers == _SEA) & (covers != _SEA)
        colours[unseen_sea, 3:6] = (colours[unseen_sea, 3:6] + _SEA_BLUE) / 2
        return colours

    def drawn_colours(self, layout: Layout, seed: int) -> NDArray[np.float32]:
        """`plain_colours`, but each polygon borrows from a training one of its cover and about its size."""
        colours, covers = self.plain_colours(layout), self.stand_ins[layout.covers]
        draws = (salted(layout.keys, "tint", str(seed)) >> np.uint64(40)) / 2**24
        own = has_own_colour(layout)
        for cover in np.unique(covers[own]):
            examples = self.features[self.features[:, 0] == cover]
            if len(examples):
                chosen = own & (covers == cover)
                span = min(len(examples), max(16, len(examples) // 25))
                rank = np.searchsorted(examples[:, 1], np.log2(1 + layout.areas[chosen]))
                first = np.clip(rank - span // 2, 0, len(examples) - span)
                colours[chosen, 3:6] = examples[first + (draws[chosen] * span).astype(int), 2:]
        return colours

    def guide(self, layout: Layout, seed: int, origin: Origin) -> Tensor:
        """The map and the tint for generating, (1, 6, height, width), from 0 to 255."""
        colours = self.drawn_colours(layout, seed)
        # Sixteenths keep the mottle's strength precise in a byte; eight bytes a row are quickest to look up.
        colours = np.pad(colours * [1, 1, 1, 1, 1, 1, 16], ((0, 0), (0, 1)))
        painted = torch.from_numpy(layout.paint(colours.clip(0, 255).round().astype(np.uint8)))
        painted = painted[None].permute(0, 3, 1, 2)
        guide = painted[:, :6].float()
        guide[:, 3:].addcmul_(_mottle(seed, origin, layout.shape), painted[:, 6:7], value=1 / 16)
        guide[:, 3:].addcmul_(
            torch.from_numpy(furrows(layout, seed, origin)), torch.tensor(_SOIL)[:, None, None]
        )
        return guide


def _mottle(seed: int, origin: Origin, shape: tuple[int, int]) -> Tensor:
    """Smooth colour noise of about unit strength, fixed to the ground."""
    top, left = (start // MOTTLE_CELL - 1 for start in origin)
    height, width = (size // MOTTLE_CELL + 3 for size in shape)
    total = torch.zeros(1, 2, height, width)
    for size, weight in _OCTAVES.items():
        factor = size // MOTTLE_CELL
        corner = (top // factor - 2, left // factor - 2)
        cells = (2, height // factor + 6, width // factor + 6)
        noise = position_noise((seed, "mottle", size), corner, cells, total.device)
        smooth = interpolate(noise, scale_factor=factor, mode="bicubic")
        smooth = smooth[..., top - corner[0] * factor :, left - corner[1] * factor :]
        total += weight * smooth[..., :height, :width]
    coloured = (total.permute(0, 2, 3, 1) @ torch.tensor(_MOTTLE_HUES).T).permute(0, 3, 1, 2)
    fine = interpolate(coloured, scale_factor=MOTTLE_CELL, mode="bilinear")
    fine = fine[..., origin[0] - top * MOTTLE_CELL :, origin[1] - left * MOTTLE_CELL :]
    return fine[..., : shape[0], : shape[1]]
