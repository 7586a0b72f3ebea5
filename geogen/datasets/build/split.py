"""Holding out blocks of ground for validation, and keeping training away from them."""

from bisect import bisect_left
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
    ranked = [number for number, count in enumerate(tokens) if count >= enough]
    if sum(chips[index].valid for number in ranked for index in blocks[number]) < share * sum(
        c.valid for c in chips
    ):
        ranked = list(range(len(blocks)))
    ranked.sort(key=lambda number: chips[blocks[number][0]].texture)
    shapes = np.array([footprint(chip.grid) if chip.grid.crs else shapely.Polygon() for chip in chips])
    sizes = np.array([chip.valid for chip in chips])

    def spread(count: int) -> set[int]:
        ranks = (int((rank + 0.5) * len(ranked) / count) for rank in range(count))
        return {index for rank in ranks for index in blocks[ranked[rank]]}

    def excess(chosen: set[int]) -> float:
        """Over `share`, of what is left once training has kept its distance."""
        held = sorted(chosen)
        kept = sizes * (1 - ValidationGround([chips[index].grid for index in held]).shares_near(shapes))
        kept[held] = sizes[held]
        return float(sizes[held].sum() / kept.sum()) - share

    counts = range(1, min(len(ranked), len(blocks) - 1) + 1)
    above = bisect_left(counts, 0.0, key=lambda count: excess(spread(count)))
    best = min(map(spread, counts[max(above - 1, 0) : above + 1]), key=lambda chosen: abs(excess(chosen)))
    # In a small region one whole block is a large step, and those at its edge make up the difference.
    for block in sorted(blocks, key=lambda block: -sizes[block].sum()):
        if (short := excess(best)) > -share / 5:
            break
        if abs(excess(best | set(block))) < -short:
            best |= set(block)
    return best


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

    def shares_near(self, shapes: NDArray[np.object_]) -> NDArray[np.float64]:
        """How much of each footprint lies in it."""
        shares = np.zeros(len(shapes))
        for number, shape in enumerate(shapes):
            if len(hits := self._index.query(shape)):
                shares[number] = (shape & shapely.union_all(self._index.geometries[hits])).area / shape.area
        return shares

    def near(self, grid: GeoBox) -> NDArray[np.bool_]:
        hits = self._index.query(footprint(grid), "intersects") if grid.crs is not None else []
        if not len(hits):
            return np.zeros(grid.shape.yx, bool)
        return burn(shapely.union_all([self._shapes[hit] for hit in hits]), grid)
