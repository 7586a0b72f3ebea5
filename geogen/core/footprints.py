"""Rectangular buildings on a window's pixels, and drawing them into its layout."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from geogen.core.landcover import COVER_INDEX, COVERS, SUPERSAMPLING, Layout

_BUILDABLE = np.array([cover.kind == "ground" for cover in COVERS])


@dataclass(frozen=True)
class Footprints:
    """Columns with one row a building. A later one covers an earlier."""

    keys: NDArray[np.uint64]
    centres: NDArray[np.float64]
    """Row and column, in pixels from the window's corner."""
    sides: NDArray[np.float64]
    """Along the heading and across it, in pixels."""
    headings: NDArray[np.float64]
    """In radians anticlockwise from grid east."""

    def axes(self) -> NDArray[np.float64]:
        """(buildings, along and across, row and column) unit vectors."""
        sin, cos = np.sin(self.headings), np.cos(self.headings)
        return np.stack([-sin, cos, cos, sin], 1).reshape(-1, 2, 2)

    def corners(self) -> NDArray[np.float64]:
        """(buildings, 4, row and column)."""
        signs = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2
        return self.centres[:, None] + (signs * self.sides[:, None]) @ self.axes()

    def drawn_into(self, layout: Layout, pixel_area: float = 1.0) -> Layout:
        """They stand only on plain ground, so that whatever else is mapped keeps its outline."""
        regions, count = layout.regions.copy(), len(self.keys)
        free = _BUILDABLE[layout.covers][layout.regions]
        corners = self.corners() * SUPERSAMPLING
        starts = np.floor(corners.min(1)).astype(int).clip(0).tolist()
        stops = np.ceil(corners.max(1)).astype(int).clip(0, regions.shape).tolist()
        places = (np.arange(max(regions.shape)) + 0.5) / SUPERSAMPLING
        scaled_axes = (2 * self.axes() / self.sides[..., None]).tolist()
        for index, (row, column) in enumerate(self.centres.tolist()):
            rows, columns = map(slice, starts[index], stops[index], strict=True)
            down, right = places[rows, None] - row, places[columns] - column
            along, across = (np.abs(a * down + b * right) < 1 for a, b in scaled_axes[index])
            regions[rows, columns][along & across & free[rows, columns]] = len(layout.covers) + index
        added = Layout(
            regions,
            np.full(count, COVER_INDEX["building"], np.uint8),
            self.keys,
            (self.sides.prod(1) * pixel_area).astype(np.float32),
            self.headings.astype(np.float32),
            invented=np.ones(count, bool),
        )
        return layout.extended(added)
