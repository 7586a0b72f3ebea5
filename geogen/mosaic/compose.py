"""Any part of an output, from the windows under it: pasted, blended where they overlap, or resampled."""

from collections.abc import Callable, Iterator

import numpy as np

from geogen.mosaic.job import Job, Patch, Raster, Window
from geogen.mosaic.joins import blend, paste
from geogen.mosaic.warp import Warp
from geogen.mosaic.windows import Cell, Lattice
from geogen.networks.interface import Tiling

type Lookup = Callable[[Cell], Patch | None]
"""A window's result for one raster; None where the job skipped it."""


class Composer:
    def __init__(self, job: Job, tiling: Tiling) -> None:
        self._job = job
        self._grid = job.rasters[0].grid
        self._warp = job.lattice and Warp(job.lattice, self._grid)
        extent = self._footprint(job.rasters[0].whole)
        self.lattice = Lattice(tiling, job.origin, extent.padded(tiling.overlap) if job.endless else extent)

    def cells(self, part: Window) -> list[Cell]:
        """The windows that a part of the output is made from."""
        return self.lattice.cells(self._footprint(part))

    def compose(self, index: int, part: Window, lookup: Lookup) -> Patch:
        raster = self._job.rasters[index]
        if self._warp:
            composed = self._warp.resample(part, raster, lambda region: self._join(raster, region, lookup))
        else:
            composed = self._join(raster, part, lookup)
        pixels, valid = self._job.redraw(index, part.on(self._grid), composed)
        inside = self._job.inside(part.on(self._grid))
        if inside is not None:
            valid = inside if valid is None else valid & inside
        if valid is None or valid.all():
            return Patch(pixels)
        return Patch(pixels if self._job.keeps_masked else np.where(valid, pixels, raster.blank(1, 1)), valid)

    def _footprint(self, part: Window) -> Window:
        return (self._warp.footprint(part) if self._warp else part).coarsened(self._job.scale)

    def _join(self, raster: Raster, region: Window, lookup: Lookup) -> Patch:
        scale = self._job.scale

        def pieces() -> Iterator[tuple[Window, Patch]]:
            for cell in self.lattice.cells(region.coarsened(scale)):
                if patch := lookup(cell):
                    yield self.lattice.window(cell).scaled(scale), patch

        if overlap := self.lattice.tiling.overlap:
            return blend(raster, region, pieces(), 2 * overlap * scale)
        return paste(raster, region, pieces())
