"""The finished GeoTIFF that every other format is made from, and the copies that reshape it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import rasterio
from rasterio.io import DatasetReader

from geogen.core.progress import Progress, silent
from geogen.mosaic.job import Patch, Raster, Window
from geogen.mosaic.store import PieceStore
from geogen.mosaic.windows import Cell, split
from geogen.mosaic.workers import cores, raster_threads
from geogen.mosaic.write.cog import BLOCK, CogWriter


@dataclass(frozen=True)
class Draft:
    raster: Raster
    path: Path

    def has_gaps(self) -> bool:
        with rasterio.open(self.path) as file:
            parts = split(self.raster.whole, BLOCK).values()
            return not all(file.dataset_mask(window=part.ranges).all() for part in parts)

    def rewritten(
        self,
        rasters: Sequence[Raster],
        read: Callable[[DatasetReader, Window], Sequence[Patch]],
        folder: Path,
        progress: Progress,
    ) -> list[Draft]:
        """Further drafts of the same size, in `folder`. `read` gives a patch for each from the open file."""
        stores = [PieceStore(folder / str(index)) for index in range(len(rasters))]
        for store in stores:
            store.folder.mkdir()
        writers = list(map(CogWriter, rasters, stores, strict=True))
        parts = split(self.raster.whole, BLOCK)

        def rewrite(block: Cell) -> None:
            with rasterio.open(self.path) as file:
                for writer, patch in zip(writers, read(file, parts[block]), strict=True):
                    writer.put(block, patch)

        with raster_threads(cores()) as pool:
            for done, _ in enumerate(pool.map(rewrite, parts, buffersize=2 * cores()), 1):
                progress("Converting", done, len(parts))
            return [
                Draft(raster, writer.finish(pool, silent))
                for raster, writer in zip(rasters, writers, strict=True)
            ]
