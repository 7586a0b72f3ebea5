"""A window of one band as it was measured: on its own pixels, which may be coarser than the scene's."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SATURATED = 65535
LARGEST_VALUE = 1e30
"""Floats beyond it are somebody's nodata."""


class Cells(NamedTuple):
    """A band's pixels along one axis of a window, in the window's pixels."""

    start: float
    """The first one's near edge, which is at the window's edge or before it."""
    step: float
    size: int

    @classmethod
    def meeting(cls, start: int, length: int, edge: float, step: float) -> tuple[int, Cells]:
        """Of pixels `step` apart from `edge` on, those that meet a stretch, and the first one's number."""
        first = math.floor((start - edge) / step + 1e-3)
        end = math.ceil((start + length - edge) / step - 1e-3)
        return first, cls(edge + first * step - start, step, max(end - first, 1))

    def under(self, start: int, length: int, factor: int) -> NDArray[np.intp]:
        """The band's pixel under each of those that cut a stretch of the window `factor` times finer."""
        centres = start + (np.arange(length * factor) + 0.5) / factor
        return np.clip((centres - self.start) // self.step, 0, self.size - 1).astype(np.intp)


@dataclass(frozen=True)
class Measured:
    values: NDArray[Any]
    """As stored, with the scene's nodata value where they are not valid."""
    valid: NDArray[np.bool_]
    usable: NDArray[np.bool_]
    """Valid, and neither saturated nor blank. Other pixels are only copied."""
    rows: Cells
    columns: Cells
