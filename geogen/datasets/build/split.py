"""Holding out blocks of ground for validation, and keeping training away from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox

from geogen.datasets.build.cells import burn, touching
from geogen.errors import InputError
from geogen.imagery.reference.sheets import footprint

VAL_SHARE = 0.15
FEWEST_TOKENS = 4
BUFFER = 32
"""Training stays this many pixels from validation ground."""


@dataclass(frozen=True)
class Candidate:
    grid: GeoBox
    valid: int
    tokens: int
    texture: float


def hold_out(chips: Sequence[Candidate], share: float) -> set[int]:
    """The positions of the validation chips: whole blocks, spread evenly from open country to town."""
    blocks = _blocks(chips)
    if len(blocks) < 2:
        raise InputError(
            "The imagery covers too little ground to hold some out for validation. "
            "Give more, name other imagery with --val, or do without by --val-share 0."
        )
    tokens = [max(chips[index].tokens for index in block) for block in blocks]
    # Slivers at the edge would be held out for little to score.
    enough = min(max(tokens), max(FEWEST_TOKENS, float(np.median(tokens))))
    ranked = sorted(
        (number for number, count in enumerate(tokens) if count >= enough),
        key=lambda number: chips[blocks[number][0]].texture,
    )
    sizes = [sum(chips[index].valid for index in block) for block in blocks]
    most = min(len(ranked), len(blocks) - 1)
    count = min(most, max(1, round(share * sum(sizes) / np.mean([sizes[number] for number in ranked]))))
    while True:
        chosen = [ranked[int((rank + 0.5) * len(ranked) / count)] for rank in range(count)]
        if not 0 < sum(tokens[number] for number in chosen) < FEWEST_TOKENS or count >= min(
            most, len(blocks) / 3
        ):
            return {index for number in chosen for index in blocks[number]}
        count += 1


def _blocks(chips: Sequence[Candidate]) -> list[list[int]]:
    """Chips that share ground, such as two years of one site, are one block."""
    placed = [index for index, chip in enumerate(chips) if chip.grid.crs is not None]
    groups = touching([footprint(chips[index].grid[4:-4, 4:-4]) for index in placed])
    unplaced = [[index] for index, chip in enumerate(chips) if chip.grid.crs is None]
    return [[placed[member] for member in group] for group in groups] + unplaced


class ValidationGround:
    """Validation chips with their buffer."""

    def __init__(self, grids: Sequence[GeoBox]) -> None:
        self._shapes = [footprint(grid.pad(BUFFER)) for grid in grids if grid.crs is not None]
        self._index = shapely.STRtree(self._shapes)

    def near(self, grid: GeoBox) -> NDArray[np.bool_]:
        hits = self._index.query(footprint(grid), "intersects") if grid.crs is not None else []
        if not len(hits):
            return np.zeros(grid.shape.yx, bool)
        return burn(shapely.union_all([self._shapes[hit] for hit in hits]), grid)
