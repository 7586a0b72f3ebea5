"""A style's colours. A local network cannot agree with itself on one roof or field, so it is told."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import interpolate

from geogen.core.hashing import mix, salted, uniform
from geogen.core.landcover import COVER_INDEX, COVERS, Layout
from geogen.networks.compact.furrows import furrows
from geogen.networks.compact.relief import IS_BUILDING, Sun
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
_NAMES = np.array([cover.name for cover in COVERS])
_NATURAL = np.array([cover.natural for cover in COVERS], np.float32)
_ALWAYS_NATURAL = np.isin(_NAMES, ["pitch", "pool", "beach"])
_LIKE_STAND_IN = np.isin(
    _NAMES, ["open", "unmapped", "residential", "commercial", "farmland", "orchard", "park", "hedge"]
)
"""Where a style lacks one of these, its nearest cover is a better guide than its natural colour."""
_LARGE = np.where(IS_BUILDING, 500, 6000)
"""In m². Halls are coloured unlike houses, and fields unlike lawns."""
_DARKEST = np.select(
    [IS_BUILDING, np.isin(_NAMES, ["unmapped", "farmland", "grass", "bare"])], [52, 68], default=25
)
_LARGEST_POND = 2000
_OCTAVES = {32: 0.55, 64: 0.6, 128: 0.6, 256: 0.5}
_MOTTLE_HUES = ((1.05, 0.25), (0.95, -0.1), (0.85, 0.05))
_SOIL = (1.15, 0.95, 0.8)


def has_own_colour(layout: Layout) -> NDArray[np.bool_]:
    """Lines and filler take their cover's colour, as does open water, whose polygons must not show."""
    return (layout.keys != 0) & ~(IS_WATER[layout.covers] & (layout.areas > _LARGEST_POND))


def is_clean(features: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Which training polygons show their own colour, and not that of a tree, a lawn or a shadow."""
    covers, (red, green, blue) = features[:, 0].astype(int), features[:, 2:].T
    leafy = (green > red + 1) & (green > blue + 2)
    return (features[:, 2:].mean(1) >= _DARKEST[covers]) & ~(IS_BUILDING[covers] & leafy)


@dataclass(frozen=True)
class Palette:
    covers: NDArray[np.float32]
    """A row a cover: mean red, green and blue, and the mottle's strength. NaN where the style lacks it."""
    features: NDArray[np.float32]
    """A row a training polygon: cover, log2 of its area, red, green and blue. Sorted."""
    sun: Sun | None = None
    """None in a model that was trained without relief."""

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor], index: int) -> Palette:
        stored = tensors[f"palette.{index}.covers"].numpy()
        # Covers added since the model was trained are unknown to it.
        covers = np.pad(stored, ((0, len(COVERS) - len(stored)), (0, 0)), constant_values=np.nan)
        features, sun = tensors[f"palette.{index}.features"].numpy(), tensors.get(f"palette.{index}.sun")
        return cls(covers, features[is_clean(features)], None if sun is None else Sun(*sun.tolist()))

    def tensors(self, index: int) -> dict[str, Tensor]:
        return {
            f"palette.{index}.{name}": torch.as_tensor(getattr(self, name))
            for name in ("covers", "features", "sun")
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

    @cached_property
    def _is_natural(self) -> NDArray[np.bool_]:
        return _ALWAYS_NATURAL | (np.isnan(self.covers[:, 0]) & ~_LIKE_STAND_IN)

    def plain_colours(self, layout: Layout) -> NDArray[np.float32]:
        """A row a region: its map colour, then its cover's mean colour and mottle."""
        table = np.hstack([_MAP_COLOURS[self.stand_ins], self.covers[self.stand_ins]])
        table[self._is_natural, 3:6] = _NATURAL[self._is_natural]
        table[self._is_natural, 6] = table[self._is_natural, 6].clip(max=2)
        return table[layout.covers]

    def drawn_colours(self, layout: Layout, seed: int) -> NDArray[np.float32]:
        """`plain_colours`, but a polygon takes its stated colour, or borrows a training polygon's."""
        colours, covers = self.plain_colours(layout), self.stand_ins[layout.covers]
        draws = (salted(layout.keys, "tint", str(seed)) >> np.uint64(40)) / 2**24
        own = has_own_colour(layout)
        colours[own, 3:6] *= uniform(mix(layout.keys[own], seed % 2**63), 4, 0.93, 1.07)[:, None]
        own &= ~self._is_natural[layout.covers]
        # Only two sizes are told apart, so that reshaping a polygon seldom recolours it.
        is_large = layout.areas > _LARGE[covers]
        for cover, large in set(zip(covers[own].tolist(), is_large[own].tolist(), strict=True)):
            examples = self.features[self.features[:, 0] == cover]
            if (alike := (2 ** examples[:, 1] > _LARGE[cover]) == large).sum() >= 4:
                examples = examples[alike]
            if len(examples):
                chosen = own & (covers == cover) & (is_large == large)
                weights = np.cumsum(2 ** (0.75 * examples[:, 1].astype(float)))
                colours[chosen, 3:6] = examples[np.searchsorted(weights, draws[chosen] * weights[-1]), 2:]
        stated = ~np.isnan(layout.colours[:, 0])
        colours[stated, 3:6] = layout.colours[stated]
        return colours

    def paint(self, layout: Layout, colours: NDArray[np.float32], seed: int, origin: Origin) -> Tensor:
        """The map and the tint, (1, 6, height, width) from 0 to 255, for rows like `drawn_colours`."""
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
