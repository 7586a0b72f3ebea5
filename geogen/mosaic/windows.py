"""The fixed lattice of windows, so that no pixel depends on where an area begins."""

from dataclasses import dataclass
from itertools import product

from geogen.mosaic.job import Window
from geogen.networks.interface import Origin, Tiling

type Cell = tuple[int, int]
"""Row and column of one square of a lattice."""


@dataclass(frozen=True)
class Lattice:
    tiling: Tiling
    origin: Origin
    extent: Window
    """The pixels that the job needs."""

    def cells(self, region: Window) -> list[Cell]:
        """Those whose windows reach into `region`."""
        reach = self._absolute(region.padded(self.tiling.overlap).clipped(self.extent))
        return cells_under(reach, self.tiling.window)

    def window(self, cell: Cell) -> Window:
        """The cell with its overlap, shrunk towards the extent as far as the model's alignment allows."""
        size, align = self.tiling.window, self.tiling.align
        needed = self._absolute(self.extent).coarsened(align).scaled(align)
        row, column, height, width = Window(*cell, 1, 1).scaled(size).clipped(needed)
        return Window(row - self.origin[0], column - self.origin[1], height, width).padded(
            self.tiling.overlap
        )

    def _absolute(self, window: Window) -> Window:
        return window._replace(row=window.row + self.origin[0], column=window.column + self.origin[1])


def cells_under(region: Window, size: int) -> list[Cell]:
    """The squares of side `size` that `region` touches, row by row."""
    row, column, height, width = region.coarsened(size)
    return list(product(range(row, row + height), range(column, column + width)))


def split(region: Window, size: int) -> dict[Cell, Window]:
    """`region`, cut at every multiple of `size`."""
    return {cell: Window(*cell, 1, 1).scaled(size).clipped(region) for cell in cells_under(region, size)}
