"""Square cells fixed to the plane. What is decided on them from nearby features is the same in any window."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geogen.osm.bounds import Bounds
from geogen.osm.draw.scanline import Edges, fill, samples_inside
from geogen.osm.draw.view import Points, moved


class Lattice(NamedTuple):
    cell: float
    """In metres."""
    corner: complex
    """The south-western one, in cells. Rows run northwards."""
    shape: tuple[int, int]

    @classmethod
    def over(cls, bounds: Bounds, cell: float) -> Lattice:
        west, south, east, north = (int(side // cell) for side in bounds)
        return cls(cell, complex(west, south), (north - south + 1, east - west + 1))

    def to_cells(self, points: Points) -> Points:
        return points / self.cell - self.corner

    def to_plane(self, cells: Points) -> Points:
        return (cells + self.corner) * self.cell

    def fill(self, outlines: Edges) -> NDArray[np.int32]:
        return fill(moved(outlines, self.to_cells), self.shape)

    def cells_inside(self, outlines: Edges) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Flat positions, and the owner that covers each."""
        return samples_inside(moved(outlines, self.to_cells), self.shape)

    def cells_at(self, points: Points) -> NDArray[np.int64]:
        """Flat positions. A point beyond the lattice gets the nearest cell."""
        cells = self.to_cells(points)
        rows, columns = (
            part.clip(0, size - 1).astype(np.int64)
            for part, size in zip((cells.imag, cells.real), self.shape, strict=True)
        )
        return rows * self.shape[1] + columns
