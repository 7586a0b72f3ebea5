"""What a run made. Nothing here imports xarray until an array is asked for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geogen.core import lazy
from geogen.errors import InputError
from geogen.mosaic.job import RGB, Patch, Raster, Window
from geogen.mosaic.windows import Cell
from geogen.mosaic.write.cog import BLOCK


class Canvas:
    """A raster in memory or, with a `folder`, in nameless files there that go when their arrays do."""

    def __init__(self, raster: Raster, folder: Path | None = None) -> None:
        def zeros(shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
            if folder is None:
                return np.zeros(shape, dtype)
            with TemporaryFile(dir=folder) as file:
                # Written out, because a mapped file with holes ends the process when its disk fills.
                file.writelines(repeat(bytes(shape[-1] * np.dtype(dtype).itemsize), math.prod(shape[:-1])))
                file.flush()
                return np.asarray(np.memmap(file, dtype, "r+", shape=shape))

        self._whole = raster.whole
        try:
            self.pixels = zeros((len(raster.bands), *raster.grid.shape), raster.dtype)
            self.valid = zeros(raster.grid.shape.yx, "bool") if raster.masked else None
        except MemoryError:
            raise InputError(
                "The result is too large for memory. Give `out`, to write it to a file."
            ) from None

    def has(self, block: Cell) -> bool:
        return False

    def put(self, block: Cell, patch: Patch) -> None:
        self.paste(Window(*block, 1, 1).scaled(BLOCK), patch)

    def paste(self, part: Window, patch: Patch) -> None:
        place = part.within(self._whole)
        self.pixels[:, *place] = patch.pixels
        if self.valid is not None:
            self.valid[place] = True if patch.valid is None else patch.valid


@dataclass(frozen=True)
class Mosaic:
    """What a run made: its rasters, and the files that it wrote."""

    rasters: Sequence[Raster]
    outputs: Sequence[Path] = ()
    """The rasters' files in order, then any others. None if all is in memory."""
    canvases: Mapping[int, Canvas] = field(default_factory=dict)
    geotiffs: Mapping[int, Path] = field(default_factory=dict)
    """Each raster's values are in one of these two, by its index."""

    def array(self, index: int = 0) -> lazy.DataArray:
        """One raster as (band, y, x). A file's pixels are read when they are used."""
        from geogen.mosaic import arrays

        if canvas := self.canvases.get(index):
            return arrays.from_memory(self.rasters[index], canvas.pixels, canvas.valid)
        if index not in self.geotiffs:
            raise InputError(
                "In this format the values are kept only on request. Leave out `as_array=False`."
            )
        return arrays.from_file(self.rasters[index], self.geotiffs[index])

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
