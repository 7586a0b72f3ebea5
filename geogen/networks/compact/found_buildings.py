"""From the likelihood of a roof at each place to rectangular buildings, by local decisions alone."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from geogen.core.footprints import Footprints
from geogen.core.hashing import mix, uniform
from geogen.networks.compact.scene import USUAL_SIDE, RoofEvidence
from geogen.networks.interface import Origin

_STEP = 2
"""The evidence has one value for this many pixels a side."""
_LEAST_LIKELIHOOD = 0.3
_GAP = 3
_ROUNDS = 2
_SIDES = (6.0, 34.0)
_EDGE_SHARE = 0.62
"""A building ends where the likelihood has fallen to this share of that at its middle."""
_RIVALS, _NEIGHBOURS = (cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)) for side in (7, 11))


def found_buildings(
    evidence: RoofEvidence, free: NDArray[np.float32], origin: Origin, seed: int
) -> Footprints:
    """`free` is how far each place is both seen and open to building, from 0 to 1."""
    likelihood = evidence.logit.sigmoid()[0, 0].cpu().numpy() * free
    rows, columns = _peaks(likelihood, origin, seed)
    keys = mix(rows + origin[0] // _STEP, columns + origin[1] // _STEP, seed % 2**63)
    size, cosine, sine = (
        part.cpu().numpy()[rows, columns].astype(float) for part in (*evidence.size[0], *evidence.turn[0])
    )
    # Rounded, so that arithmetic that differs in the last digit moves no wall.
    headings = (np.arctan2(sine, cosine) / 4).round(2)
    longest = (USUAL_SIDE * np.exp(size) * uniform(keys, 0, 1.0, 1.4)).clip(*_SIDES).round()

    axes = Footprints(keys, np.empty(0), np.empty(0), headings).axes()
    steps = np.arange(1, _SIDES[1] // 2 + 1)
    rays = np.stack([axes, -axes], 2)[..., None] * steps / _STEP  # building, axis, way, row or column, step
    on_rows, on_columns = (
        (start[:, None, None, None] + rays[:, :, :, part].round().astype(int)).clip(0, length - 1)
        for part, (start, length) in enumerate(zip((rows, columns), likelihood.shape, strict=True))
    )
    within = likelihood[on_rows, on_columns] > _EDGE_SHARE * likelihood[rows, columns, None, None, None]
    reaches = np.minimum(within.cumprod(-1).sum(-1) + 0.5, longest[:, None, None] / 2)
    moves = (reaches[..., 0] - reaches[..., 1]) / 2
    centres = (np.stack([rows, columns], 1) + 0.5) * _STEP + (moves[:, None] @ axes)[:, 0]
    sides = reaches.sum(-1).clip(*_SIDES)
    sides[:, 1] *= uniform(keys, 1, 0.75, 1.0)
    headings = headings + np.pi / 2 * (sides[:, 1] > sides[:, 0])
    order = np.lexsort([keys, sides.prod(1)])
    found = Footprints(keys[order], centres[order], -np.sort(-sides)[order], headings[order])
    kept = _stand_apart(found, likelihood.shape)
    return Footprints(*(column[kept] for column in vars(found).values()))


def _stand_apart(found: Footprints, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Which buildings have their middle outside every later one, and a little way from its walls."""
    owners = np.full(shape, -1, np.int32)
    outlines = replace(found, sides=found.sides + 2 * _GAP).corners()[..., ::-1] // _STEP
    for index, outline in enumerate(outlines.astype(np.int32)):
        cv2.fillConvexPoly(owners, outline, (index,))
    rows, columns = (found.centres // _STEP).astype(int).clip(0, np.subtract(shape, 1)).T
    return owners[rows, columns] == np.arange(len(rows))


def _peaks(likelihood: NDArray[np.float32], origin: Origin, seed: int) -> tuple[NDArray, NDArray]:
    """The likeliest places, then those between them, so that a town with no gaps is filled too."""
    scores = np.asarray(cv2.GaussianBlur(likelihood, (5, 5), 1.0), np.float32)
    scores[scores < _LEAST_LIKELIHOOD] = 0
    rows, columns = np.nonzero(scores)
    places = mix(rows + origin[0] // _STEP, columns + origin[1] // _STEP, seed % 2**63)
    scores[rows, columns] += uniform(places, 2, 0, 0.02)
    peaks = np.zeros(scores.shape, bool)
    for _ in range(_ROUNDS):
        peaks |= (scores > 0) & (scores == cv2.dilate(scores, _RIVALS))
        scores[cv2.dilate(peaks.view(np.uint8), _NEIGHBOURS) > 0] = 0
    rows, columns = np.nonzero(peaks)
    return rows, columns
