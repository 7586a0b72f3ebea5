"""Where cloud or its shadow hides the ground. Each decision is local, so any two windows agree.

Lengths are in metres, and brightness is display colour from 0 to 255.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from geogen.core.masks import Mask
from geogen.imagery.colours.filters import box_mean, distance_to
from geogen.imagery.colours.visible import Visible

_SHADOW_CLASS, _CIRRUS_CLASS = 3, 10
_CLOUD_CLASSES = (8, 9)

_BRIGHT, _HAZY, _VEILED = 180, 110, 85
"""Blue, at a reflectance of about 0.29, 0.09 and 0.05."""
_GROUND_RADIUS, _RIM_RADIUS, _LONGEST_VEIL, _LONGEST_THROW = 400, 150, 250, 1000
_FRINGE, _GAP, _WIDEST_ROOF = 30, 30, 240


def reach(metres: float, *, has_classes: bool) -> int:
    """How many pixels away anything can matter."""
    unaided = 2 * _GROUND_RADIUS + _RIM_RADIUS + _LONGEST_VEIL + _LONGEST_THROW
    return math.ceil(((0 if has_classes else unaided) + _LONGEST_VEIL + 250) / metres) + 12


def hidden_ground(view: Visible, metres: float) -> Mask:
    """From the scene's own classes where it has them, and else from its looks."""
    sky = _Sky(view, metres)
    cloud, shadow = sky.by_looks() if view.classes is None else sky.by_classes(view.classes)
    # Small gaps between clouds are hazy, so they are closed.
    beyond = distance_to(cloud | shadow) > (_FRINGE + _GAP) / metres
    return view.present & (distance_to(beyond) > _GAP / metres)


class _Sky:
    def __init__(self, view: Visible, metres: float) -> None:
        self._view, self._metres = view, metres
        self._blue = view.colour[..., 2].copy()
        # Sand and dry fields are bright too, but redder. A moving cloud has coloured fringes.
        red, green, blue = box_mean(view.colour, 2).transpose(2, 0, 1)
        self._white = view.present & (blue > 0.9 * np.maximum(red, 0.96 * green))
        if view.infrared is not None:  # shallow or muddy water
            self._white &= view.infrared > 0.85 * self._blue
        if view.shortwave is not None:  # snow and ice
            self._white &= view.shortwave > 0.7 * self._blue

    def by_classes(self, classes: NDArray[np.float32]) -> tuple[Mask, Mask]:
        """The producer takes small white roofs for cloud, and often misses a cloud's thin edge."""
        hazy = self._white & (self._blue > _HAZY)
        cloud = self._wide(np.isin(classes, _CLOUD_CLASSES) | ((classes == _CIRRUS_CLASS) & hazy), 20)
        if cloud.any():
            cloud = self._spread(cloud, cloud | self._wide(hazy & (self._roughness() < 4), 20))
        return cloud, self._wide(classes == _SHADOW_CLASS, 20)

    def by_looks(self) -> tuple[Mask, Mask]:
        """Cloud is white, wide, smooth and soft at its rim, which roofs and pale towns are not."""
        blue = self._blue
        if not self._wide(self._white & (blue > _HAZY), 30).any():
            return np.zeros_like(self._white), np.zeros_like(self._white)
        square = np.ones((2 * self._pixels(_GROUND_RADIUS) + 1,) * 2, np.uint8)
        smooth = np.where(self._view.present, box_mean(blue, 1), 255).astype(np.float32)
        excess = blue - cv2.morphologyEx(smooth, cv2.MORPH_OPEN, square)
        roughness = self._roughness()
        body = self._wide(self._white & ((blue > _BRIGHT) | ((blue > _HAZY) & (excess > 35))), 30)
        rim = body & (distance_to(self._view.present & ~body) < 1.5)
        step, rise = (cv2.morphologyEx(blue, cv2.MORPH_GRADIENT, np.ones((n, n), np.uint8)) for n in (3, 11))
        sharp = box_mean(rim * (step - 0.42 * rise), self._pixels(_RIM_RADIUS)) > 0.01
        cores = self._wide(body & ~sharp & (blue > _HAZY + 12) & (roughness < 3.5), 30)
        cores |= self._wide(body & (blue > _BRIGHT), _WIDEST_ROOF / 2)
        veil = self._white & (blue > _VEILED) & (excess > 18) & (roughness < 4)
        cloud = self._spread(cores, body | self._wide(veil, 10))
        return cloud, self._shadows(cloud) if cloud.any() else cloud

    def _shadows(self, cloud: Mask) -> Mask:
        """Wide patches near a cloud that are much darker than the land around, in infrared too."""
        view, land = self._view, self._view.present & ~cloud
        dark = land & (distance_to(cloud) < self._pixels(_LONGEST_THROW))
        radius = self._pixels(_GROUND_RADIUS + 200)
        share = np.maximum(box_mean(land, radius), 1e-3)
        grey = view.colour.mean(2)
        for band, most in [(grey, 0.7)] if view.infrared is None else [(grey, 0.92), (view.infrared, 0.8)]:
            dark &= band < most * box_mean(band * land, radius) / share
        return self._wide(dark, 30)

    def _roughness(self) -> NDArray[np.float32]:
        return box_mean(abs(self._blue - box_mean(self._blue, 1)), 2)

    def _wide(self, mask: Mask, radius: float) -> Mask:
        """Without the parts that no disc of this radius fits in."""
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(radius / self._metres) + 1,) * 2)
        return cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, disc) > 0

    def _spread(self, cores: Mask, through: Mask) -> Mask:
        reached, allowed = cores.astype(np.uint8), through.astype(np.uint8)
        for _ in range(self._pixels(_LONGEST_VEIL) if cores.any() else 0):
            reached[:] = cv2.dilate(reached, np.ones((3, 3), np.uint8)) * allowed
        return reached > 0

    def _pixels(self, length: float) -> int:
        return max(1, round(length / self._metres))
