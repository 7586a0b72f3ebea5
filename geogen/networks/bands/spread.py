"""How far a super-resolution model's draws stray from its best estimate."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geogen.networks.interface import SCALE

_OWN_SHARE = 1 / 3


def spread(
    first: NDArray[Any], others: Iterable[NDArray[Any]], mean: NDArray[Any] | None, usable: NDArray[np.bool_]
) -> NDArray[np.float32]:
    """A root mean square distance from `mean`, or from the draws' average. All are (bands, height, width).

    A few draws say little about one pixel, so they are pooled over each input pixel. The first draw is the
    one delivered, so its own distance counts too: its error grows with it.
    """

    counted = usable.all() or usable

    def from_first(draw: NDArray[Any]) -> NDArray[np.float32]:
        # Differences stay precise where the values are large and close.
        change = np.zeros(first.shape, np.float32)
        return np.subtract(draw, first, out=change, where=counted, dtype=np.result_type(first, np.float32))

    count, total, squares = 1, np.zeros(first.shape, np.float32), np.zeros(first.shape, np.float32)
    for change in map(from_first, others):
        count += 1
        total += change
        squares += np.square(change, out=change)
    centre = total / count if mean is None else from_first(mean)
    scatter = (squares - 2 * centre * total) / count + centre**2
    rows = scatter.reshape(len(first), -1, SCALE, first.shape[2]).sum(2)
    pooled = rows.reshape(*rows.shape[:2], -1, SCALE) @ np.full(
        SCALE, (1 - _OWN_SHARE) / SCALE**2, np.float32
    )
    pooled = pooled.clip(0).repeat(SCALE, 2).repeat(SCALE, 1)
    return np.sqrt(_OWN_SHARE * np.square(centre) + pooled) * counted
