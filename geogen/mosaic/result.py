"""What a run made. Nothing here imports xarray until an array is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from geogen.core import lazy
from geogen.errors import InputError
from geogen.mosaic.job import RGB, Patch, Raster, Window
from geogen.mosaic.windows import Cell
from geogen.mosaic.write.cog import BLOCK


class Canvas:
    """A raster in memory."""

    def __init__(self, raster: Raster) -> None:
        self._whole = raster.whole
        try:
            self.pixels = np.empty((len(raster.bands), *raster.grid.shape), raster.dtype)
            self.valid = np.ones(raster.grid.shape.yx, bool) if raster.masked else None
        except MemoryError:
            raise InputError(
                "The result is too large for memory. Give `out`, to write it to a file."
            ) from None

    def has(self, block: Cell) -> bool:
        return False

    def put(self, block: Cell, patch: Patch) -> None:
        place = Window(*block, 1, 1).scaled(BLOCK).within(self._whole)
        self.pixels[:, *place] = patch.pixels
        if self.valid is not None and patch.valid is not None:
            self.valid[place] = patch.valid


@dataclass(frozen=True)
class Mosaic:
    rasters: Sequence[Raster]
    outputs: Sequence[Path] = ()
    """A file for each raster; none if they are in memory."""
    canvases: Sequence[Canvas] = ()

    def array(self, index: int = 0) -> lazy.DataArray:
        """One raster as (band, y, x). A file's pixels are read when they are used."""
        from geogen.mosaic import arrays

        if self.outputs:
            return arrays.from_file(self.rasters[index], self.outputs[index])
        return arrays.labelled(self.rasters[index], self.canvases[index].pixels, self.canvases[index].valid)

    def summary(self) -> dict[str, Any]:
        return summarise(self.rasters[0], self.outputs)


def summarise(raster: Raster, outputs: Sequence[Path]) -> dict[str, Any]:
    """The files and their grid, ready for JSON."""
    grid, colours = raster.grid, [band.colour for band in raster.bands]
    return {
        "output": str(outputs[0]) if outputs else None,
        "outputs": [str(path) for path in outputs],
        "crs": grid.crs and (f"EPSG:{grid.crs.epsg}" if grid.crs.epsg else str(grid.crs)),
        "width": grid.width,
        "height": grid.height,
        "transform": list(grid.affine[:6]),
        "bounds": list(grid.boundingbox),
        "dtype": raster.dtype,
        "bands": [band.name for band in raster.bands],
        "rgb": [colours.index(band.colour) + 1 for band in RGB]
        if {*colours} >= {"red", "green", "blue"}
        else None,
        "tags": dict(raster.tags),
    }
