"""Shadows and roof forms, estimated from imagery, since training maps hardly ever state them."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from geogen.core.landcover import Layout
from geogen.networks.compact.relief import HOUSE_HEIGHT, RoofPixels, Sun, shadows

_LONGEST = 28
_SHADOW_GREY = 0.72
"""Ground that is darker than this share of the usual lies in shadow."""
_HOUSE_AREAS = (60, 350)
_LEAST_AGREEMENT = 0.55
_USUAL_SUN = Sun(-0.65, -0.2, 0.15)


class Sunlight(NamedTuple):
    """In one chip."""

    relief: NDArray[np.float32]
    """Like `drawn_relief`."""
    houses: NDArray[np.float64]
    """A row a house: the direction of its shadow, down and right, that shadow's length, and its contrast."""


def measure_sunlight(layout: Layout, roofs: RoofPixels, image: NDArray[np.float32]) -> Sunlight:
    grey, built = image.mean(2), roofs.picture(1.0)
    nearness = cv2.GaussianBlur(built, (0, 0), 2.5)
    around = (nearness > 0.02) & (built == 0)
    if not around.any():
        return Sunlight(np.zeros((2, *grey.shape), np.float32), np.empty((0, 4)))
    brightness = grey / max(1.0, np.median(grey[around]))
    # The ground is darkest on the side of a building that is turned from the sun.
    darkness = (_SHADOW_GREY - brightness).clip(0, 0.3)
    angle = np.arctan2(*(-(slope * darkness).sum() for slope in np.gradient(nearness)))
    direction = np.array([np.sin(angle), np.cos(angle)])

    lengths = _shadow_lengths(roofs, built, brightness, direction)
    contrasts, light = _roof_light(roofs, grey, direction)
    shadow = shadows(roofs.picture(lengths[roofs.owners] + 1, np.uint8), angle)
    is_house = roofs.is_small & (layout.areas > _HOUSE_AREAS[0]) & (layout.areas < _HOUSE_AREAS[1])
    is_house &= roofs.sums(np.ones(len(roofs.owners))) > 0
    houses = np.column_stack([np.tile(direction, (len(lengths), 1)), lengths, contrasts])[is_house]
    return Sunlight(np.stack([roofs.picture(light), shadow]), houses)


def usual_sun(houses: Sequence[NDArray[np.float64]], res: float, base: Sun | None) -> Sun:
    """A style's sun, from the `houses` of its chips; that of `base` where they are few or disagree."""
    table = np.concatenate(houses)
    if len(table) < 10 or np.hypot(*table[:, :2].mean(0)) < _LEAST_AGREEMENT:
        return base or Sun(_USUAL_SUN.down / res, _USUAL_SUN.right / res, _USUAL_SUN.contrast)
    angle = np.arctan2(*table[:, :2].sum(0))
    length = np.clip(table[:, 2].mean() / HOUSE_HEIGHT, 0.45 / res, 1.1 / res)
    return Sun(length * np.sin(angle), length * np.cos(angle), float(np.clip(table[:, 3].mean(), 0.08, 0.3)))


def _shadow_lengths(roofs: RoofPixels, built: NDArray, brightness: NDArray, direction: NDArray) -> NDArray:
    """For each region: how far the ground stays dark beyond it, in pixels."""
    steps = (direction[:, None] * np.arange(1, _LONGEST + 1)).round().astype(int)
    darkness = np.pad(((_SHADOW_GREY - brightness) / 0.15).clip(-1, 1) - 0.1, _LONGEST)
    darkness[np.pad(built, _LONGEST) > 0] = -0.1
    rows, columns = roofs.rows + _LONGEST, roofs.columns + _LONGEST
    is_edge = np.pad(built, _LONGEST)[rows + steps[0, 0], columns + steps[1, 0]] == 0
    rays = darkness[rows[is_edge, None] + steps[0], columns[is_edge, None] + steps[1]]
    totals = np.zeros((len(roofs.is_small), _LONGEST + 1))
    np.add.at(totals[:, 1:], roofs.owners[is_edge], rays)
    return totals.cumsum(1).argmax(1)


def _roof_light(roofs: RoofPixels, grey: NDArray, direction: NDArray) -> tuple[NDArray, NDArray]:
    """Each region's contrast and each pixel's light, by whichever roof form explains the most."""
    values = grey[roofs.rows, roofs.columns]
    values = values / roofs.means(values).clip(1)[roofs.owners] - 1
    count = len(roofs.is_small)
    best, contrasts, light = np.zeros(count), np.zeros(count), np.zeros(len(values))
    for hipped, crosswise in ((False, False), (False, True), (True, False)):
        lit = -direction @ roofs.faces(np.full(count, hipped), crosswise)
        agreement = roofs.sums(lit * values)
        fitted = (agreement / (roofs.sums(lit * lit) + 3)).clip(0, 0.45) * roofs.is_small
        better = fitted * agreement > best
        best, contrasts = np.where(better, fitted * agreement, best), np.where(better, fitted, contrasts)
        light = np.where(better[roofs.owners], lit * fitted[roofs.owners], light)
    return contrasts, light
