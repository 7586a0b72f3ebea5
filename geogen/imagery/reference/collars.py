"""The black or white that surrounds a photograph, whether or not a tag says so."""

import cv2
import numpy as np
from numpy.typing import NDArray

from geogen.core.masks import Mask, grown

PURE = 1.5 / 255
CORE = 48
"""A square this wide of pure black or white is no ground."""
RIM = 16
"""How far JPEG's blocks carry specks into a collar."""
REACH = CORE + RIM
_SPECK = 0.16
"""How far from black or white those are."""
_SMEAR = 2


def may_be_cut(visible: NDArray[np.float32]) -> bool:
    """Whether a collar may enter this window by too little to be known for one."""
    edges = np.concatenate([visible[:, 0], visible[:, -1], visible[:, :, 0], visible[:, :, -1]], 1)
    return bool((edges.max(0) < _SPECK / 4).any() or (edges.min(0) > 1 - _SPECK / 4).any())


def find_collar(visible: NDArray[np.float32], gaps: Mask, at_edges: tuple[bool, bool, bool, bool]) -> Mask:
    """Pure black or white that is very wide or runs along the sheet's edge, and the specks beside any gap.

    `at_edges` says whether the top, bottom, left and right are the sheet's own.
    """
    darkest, brightest = visible.min(axis=0), visible.max(axis=0)
    black, white = brightest < PURE, (darkest > 1 - PURE) & (brightest - darkest < PURE)
    collar = np.zeros_like(gaps)
    for pure, speckled, known in ((black, brightest < _SPECK, gaps), (white, darkest > 1 - _SPECK, False)):
        if not pure.any():
            continue
        wide = _connected(pure, _seeds(pure, at_edges))
        if (start := wide | known).any():
            specks = _connected(start | (speckled & grown(start, RIM)), start) & ~start
            # Compression and resampling also smear it into its neighbours.
            collar |= grown(wide | specks, _SMEAR)
    return collar


def _seeds(pure: Mask, at_edges: tuple[bool, ...]) -> Mask:
    seeds = _eroded(pure, CORE, CORE)
    for at_edge, axis, place in zip(at_edges, (0, 0, 1, 1), (0, -1, 0, -1), strict=True):
        if at_edge:
            seeds.swapaxes(0, axis)[place] |= _eroded(pure.take(place, axis)[None], 1, CORE)[0]
    return seeds


def _connected(mask: Mask, seeds: Mask) -> Mask:
    if not seeds.any():
        return seeds
    labels = cv2.connectedComponents(mask.astype(np.uint8))[1]
    return np.isin(labels, np.unique(labels[seeds]))


def _eroded(mask: Mask, height: int, width: int) -> Mask:
    kernel = np.ones((height, width), np.uint8)
    eroded = cv2.erode(mask.astype(np.uint8), kernel, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
    return eroded.astype(bool)
