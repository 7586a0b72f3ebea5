"""Buildings in sunlight: their roofs' lit and shaded faces, and their shadows.

The network's reach is too short for either, so both are drawn into the tint and given as inputs.
"""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from geogen.core.hashing import mix, uniform
from geogen.core.landcover import COVERS, Layout, Roof
from geogen.networks.devices import sent

IS_BUILDING = np.array([cover.kind == "building" for cover in COVERS])
REACH = 64
"""In pixels: no shadow is longer, and no roof that is shaded or coloured as a whole is wider."""
HOUSE_HEIGHT = 6.5

_SHADE = (0.56, 0.51, 0.40)
"""The share of red, green and blue that a shadow takes away."""
_HEIGHT_BY_AREA = ((15, 60, 250, 1000), (2.6, 5.0, HOUSE_HEIGHT + 1, 9.0))
_PITCHED_BY_AREA = ((15, 60, 350, 900), (0.3, 0.9, 0.85, 0.0))
_TALLEST_PITCHED = 20.0


class Sun(NamedTuple):
    down: float
    right: float
    """With `down`, the shadow of one metre's height, in pixels."""
    contrast: float
    """By what share a roof face that looks at the sun is brighter."""


class RoofPixels:
    """A layout's building pixels, and where each lies on its own roof."""

    def __init__(self, layout: Layout) -> None:
        regions, count = layout.pixel_regions(), len(layout.covers)
        self.shape = layout.shape
        self.rows, self.columns = np.nonzero(IS_BUILDING[layout.covers][regions])
        self.owners = regions[self.rows, self.columns]
        headings = layout.headings.astype(float)
        self._sin, self._cos = np.sin(headings)[self.owners], np.cos(headings)[self.owners]
        along = self.columns * self._cos - self.rows * self._sin
        across = self.columns * self._sin + self.rows * self._cos
        self._offsets, self._insets, sides = [], [], []
        for places in (along, across):
            first, last = np.full(count, 1e9), np.full(count, -1e9)
            np.minimum.at(first, self.owners, places)
            np.maximum.at(last, self.owners, places)
            offsets = places - ((first + last) / 2)[self.owners]
            self._offsets.append(offsets)
            self._insets.append(((last - first) / 2)[self.owners] - abs(offsets))
            sides.append((last - first).clip(0))
        self.is_small = IS_BUILDING[layout.covers] & (np.hypot(*sides) < REACH - 0.37)
        """For each region: whether every window that draws it sees all of it."""

    def faces(self, hipped: NDArray[np.bool_], crosswise: bool = False) -> NDArray[np.float64]:
        """(row and column, pixels): the way that each pixel's face slopes down. `hipped` is by region."""
        along, across = ((2 * offsets).clip(-1, 1) for offsets in self._offsets)
        at_end = (self._insets[1] - self._insets[0] + 0.5).clip(0, 1) * hipped[self.owners]
        at_end = np.maximum(at_end, crosswise)
        along, across = along * at_end, across * (1 - at_end)
        return np.stack([across * self._cos - along * self._sin, across * self._sin + along * self._cos])

    def sums(self, values: NDArray) -> NDArray[np.float64]:
        """For each region, over its pixels."""
        return np.bincount(self.owners, values, len(self.is_small)).astype(float)

    def means(self, values: NDArray) -> NDArray[np.float64]:
        return self.sums(values) / np.bincount(self.owners, minlength=len(self.is_small)).clip(1)

    def picture(self, values: NDArray | float, dtype: type = np.float32) -> NDArray:
        result: NDArray = np.zeros(self.shape, dtype)
        result[self.rows, self.columns] = values
        return result


def shifted(picture: NDArray, down: float, right: float) -> NDArray:
    """Moved by whole pixels, with zeros coming in."""
    result = np.zeros_like(picture)
    moves = [(round(move), size) for move, size in zip((down, right), picture.shape, strict=True)]
    target, source = (
        tuple(slice(max(0, sign * move), max(0, size + min(0, sign * move))) for move, size in moves)
        for sign in (1, -1)
    )
    result[target] = picture[source]
    return result


def shadows(lengths: NDArray[np.uint8], angle: float) -> NDArray[np.float32]:
    """The share in shadow, where each pixel casts one of its `lengths`, at `angle` clockwise from east."""
    left, step, longest = lengths, 1, lengths.max(initial=0)
    while step < longest:
        moved = shifted(left, step * np.sin(angle), step * np.cos(angle))
        left, step = np.maximum(left, np.maximum(moved, step) - np.uint8(step)), 2 * step
    # A roof is shaded only by one that is clearly higher.
    shaded = (left > lengths + 3 * (lengths > 0).view(np.uint8)).astype(np.float32)
    return np.asarray(cv2.GaussianBlur(shaded, (3, 3), 0.6), np.float32)


def drawn_relief(layout: Layout, roofs: RoofPixels, sun: Sun, seed: int) -> NDArray[np.float32]:
    """Roof light and shadow, (2, height, width), from what the map states or a building's size suggests."""
    keys = mix(layout.keys, seed % 2**63)
    guessed = np.interp(layout.areas, *_HEIGHT_BY_AREA) * uniform(keys, 0, 0.75, 1.25)
    heights = np.where(layout.heights > 0, layout.heights, guessed)
    likely = (uniform(keys, 1) < np.interp(layout.areas, *_PITCHED_BY_AREA)) & (heights < _TALLEST_PITCHED)
    unknown = layout.roofs == Roof.UNKNOWN
    pitched = np.where(unknown, likely, layout.roofs != Roof.FLAT) & roofs.is_small
    hipped = np.where(unknown, uniform(keys, 2) < 0.35, layout.roofs == Roof.HIPPED)

    length = np.hypot(sun.down, sun.right)
    towards_sun = np.array([sun.down, sun.right]) / -length
    strengths = sun.contrast * uniform(keys, 3, 0.6, 1.4) * pitched
    light = roofs.picture(towards_sun @ roofs.faces(hipped) * strengths[roofs.owners])
    lengths = (heights * length + 1).round().clip(1, REACH - 1)
    return np.stack([light, shadows(roofs.picture(lengths[roofs.owners], np.uint8), np.arctan2(*sun[:2]))])


def sunlit(tint: Tensor, relief: Tensor) -> Tensor:
    """A (batch, 3, height, width) tint, with black at 0, in the light and shadow of `relief`."""
    shade = sent(_SHADE, tint.device)[:, None, None]
    return tint * torch.addcmul(1 + relief[:, :1], relief[:, 1:], shade, value=-1)
