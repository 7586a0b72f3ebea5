"""A large picture that is worked out in squares, each when it is first needed."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from geogen.mosaic.job import PerProcess, Window
from geogen.mosaic.windows import split

_CACHED_PIXELS = 3_000_000


class Tiles:
    """`make` gives a square's (rows, columns, planes). The cache is left out of a pickle."""

    def __init__(
        self, make: Callable[[Window], NDArray[np.float32]], whole: Window, side: int, planes: int
    ) -> None:
        self._whole, self._side, self._planes = whole, side, planes
        self._cached = PerProcess(_cached, make, _CACHED_PIXELS // side**2)

    def read(self, window: Window) -> NDArray[np.float32]:
        """With zeros beyond the picture's edge."""
        result = np.zeros((window.height, window.width, self._planes), np.float32)
        inside = window.clipped(self._whole)
        for cell, part in split(inside, self._side).items() if inside.height and inside.width else ():
            square = Window(*cell, 1, 1).scaled(self._side).clipped(self._whole)
            result[part.within(window)] = self._cached()(square)[part.within(square)]
        return result


def _cached[T](make: Callable[[Window], T], count: int) -> Callable[[Window], T]:
    return lru_cache(count)(make)
