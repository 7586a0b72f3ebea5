"""Making reference imagery agree with a real low-resolution image of it: in place, in colour and in content.

Arrays are (height, width, bands), and the reference has `SCALE` times the resolution.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from geogen.core.masks import grown
from geogen.imagery.reference.reader import Pixels
from geogen.networks.interface import SCALE

REACH = 3 * SCALE
"""The largest shift that is looked for, in reference pixels."""
ALIKE = 0.4
"""Fine detail that correlates less than this is not the same ground, or too plain to align."""
FEWEST_PIXELS = 100
GAMMAS = (0.7, 1.0, 1.3, 1.7, 2.2)
"""Orthophotos hold display values, and a scene holds reflectance."""
SMALLEST_CHANGE = 0.05
"""Of white."""
RELATIVE_CHANGE = 0.15
"""Added to that, since bright ground varies more with the light."""
# A Gaussian of two reference pixels. Its length is even, as a coarse pixel's centre lies between fine ones.
_SENSOR = cv2.getGaussianKernel(4 * SCALE, 2.0)
_ANCHOR = 3 * SCALE // 2

Mask = NDArray[np.bool_]


def find_shift(high: Pixels, high_valid: Mask, low: Pixels, low_valid: Mask) -> tuple[float, float] | None:
    """How far right and down the ground lies in `high`, in its pixels, which reach `REACH` beyond `low`'s."""
    if low_valid.sum() < FEWEST_PIXELS:
        return None
    seen, seen_valid = _sensed(high[..., :3].mean(axis=2), high_valid)
    target = _detail(low[..., :3].mean(axis=2), low_valid)
    phases = {
        (row, column): _detail(seen[row::SCALE, column::SCALE], seen_valid[row::SCALE, column::SCALE])
        for row, column in np.ndindex(SCALE, SCALE)
    }
    height, width = target.shape
    scores = np.zeros((2 * REACH + 1,) * 2)
    for row, column in np.ndindex(scores.shape):
        moved = phases[row % SCALE, column % SCALE][row // SCALE :, column // SCALE :][:height, :width]
        scores[row, column] = _correlation(moved, target)
    row, column = (int(index) for index in np.unravel_index(scores.argmax(), scores.shape))
    if scores[row, column] < ALIKE or not (0 < row < 2 * REACH and 0 < column < 2 * REACH):
        return None
    right, down = _summit(scores[row - 1 : row + 2, column - 1 : column + 2])
    return column - REACH + right, row - REACH + down


def match_radiometry(high: Pixels, high_valid: Mask, low: Pixels, low_valid: Mask) -> tuple[Pixels, Mask]:
    """`high` in the units of `low`, and the coarse pixels where the two show the same ground."""
    high = np.maximum(high, 0)
    usable = low_valid & _sensed(high[..., 0], high_valid)[1][::SCALE, ::SCALE]
    sensed = np.stack([_sensed(high**gamma, high_valid)[0][::SCALE, ::SCALE] for gamma in GAMMAS])
    bands = np.arange(low.shape[2])
    same = usable
    for _ in range(4):
        if same.sum() < FEWEST_PIXELS:
            return high, np.zeros_like(usable)
        gains, offsets = _line(sensed[:, same], low[same])
        errors = low - (sensed * gains[:, None, None] + offsets[:, None, None])
        best = abs(errors[:, same]).mean(axis=1).argmin(axis=0)
        error = np.moveaxis(errors[best, ..., bands], 0, -1)
        local = _smoothed(abs(error), usable, 0.7)
        tolerance = np.maximum(SMALLEST_CHANGE, 3.5 * np.median(local[same], axis=0))
        same = usable & (local < tolerance + RELATIVE_CHANGE * np.maximum(low - error, 0)).all(axis=2)
    matched = high ** np.array(GAMMAS)[best] * gains[best, bands] + offsets[best, bands]
    # Haze and the season also vary slowly across a chip.
    matched += cv2.resize(_smoothed(error, same, 6), high.shape[1::-1])
    # Specks are the two sensors' different blur; what remains gets a rim.
    changed = grown(~grown(same | ~usable, 1), 2)
    return matched.astype(np.float32), usable & ~changed


def _sensed(high: Pixels, valid: Mask) -> tuple[Pixels, Mask]:
    """What a coarse pixel with its corner at each fine pixel would hold, and whether it is whole."""

    def blurred(image: NDArray[np.generic]) -> Pixels:
        result = cv2.sepFilter2D(image.astype(np.float32), -1, _SENSOR, _SENSOR, anchor=(_ANCHOR, _ANCHOR))
        return np.asarray(result, np.float32)

    return blurred(high), blurred(valid) > 0.99


def _smoothed(image: Pixels, valid: Mask, sigma: float) -> Pixels:
    weights = (
        valid.astype(np.float32)
        if image.ndim == 2
        else np.dstack([valid.astype(np.float32)] * image.shape[2])
    )
    total, weight = (cv2.GaussianBlur(array, (0, 0), sigma) for array in (image * weights, weights))
    return np.asarray(total / np.maximum(weight, 1e-3), np.float32)


def _detail(grey: Pixels, valid: Mask) -> Pixels:
    """Edges, squashed so that a cloud's count no more than a hedge's; 0 where invalid."""
    edges = np.where(valid, grey - _smoothed(grey, valid, 1.5), 0)
    return np.tanh(edges / (2 * np.median(abs(edges[valid])) + 1e-3)) if valid.any() else edges


def _correlation(first: Pixels, second: Pixels) -> float:
    """Over the pixels that are valid in both."""
    both = (first != 0) & (second != 0)
    if np.count_nonzero(both) < FEWEST_PIXELS:
        return 0
    first, second = first[both], second[both]
    return float(first @ second / np.sqrt((first @ first) * (second @ second)))


def _summit(scores: NDArray[np.float64]) -> tuple[float, float]:
    """The top of the paraboloid through 3 × 3 scores, from their middle."""
    y, x = np.mgrid[-1:2, -1:2].reshape(2, 9)
    terms = np.column_stack([x * x, y * y, x * y, x, y, np.ones(9)])
    xx, yy, xy, along_x, along_y, _ = np.linalg.lstsq(terms, scores.ravel())[0]
    top = np.linalg.lstsq([[2 * xx, xy], [xy, 2 * yy]], [-along_x, -along_y])[0].clip(-1, 1)
    return float(top[0]), float(top[1])


def _line(sensed: Pixels, low: Pixels) -> tuple[Pixels, Pixels]:
    """Gain and offset, by gamma and band, that give `sensed` the middle and spread of `low`.

    Least squares would flatten the contrast, and a cloud would tilt it.
    """
    (below, middle, above), wanted = (np.percentile(array, (20, 50, 80), axis=-2) for array in (sensed, low))
    gains = (wanted[2] - wanted[0]) / np.maximum(above - below, 1e-4)
    return gains.astype(np.float32), (wanted[1] - gains * middle).astype(np.float32)
