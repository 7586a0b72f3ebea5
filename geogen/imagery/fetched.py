"""A file that `fetch` wrote, as a scene whose coarse bands are back on their own pixels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from rasterio import Affine

from geogen.imagery.assembly import from_stack
from geogen.imagery.scene import Scene
from geogen.imagery.sentinel2.bands import SPECTRAL
from geogen.imagery.sources import FileSource
from geogen.mosaic.job import Window


def open_fetched(path: Path) -> Scene:
    scene = from_stack(FileSource(path), None, None)
    metres = [SPECTRAL[band.id].metres if band.id in SPECTRAL else None for band in scene.bands]
    finest = min(filter(None, metres), default=0)
    coarse = {size: _Repeated(path, size // finest) for size in metres if size and size > finest}
    bands = [
        replace(band, source=coarse[size]) if size in coarse else band
        for band, size in zip(scene.bands, metres, strict=True)
    ]
    return replace(scene, name=scene.tags["SOURCES"], bands=tuple(bands))


class _Repeated(FileSource):
    """Bands whose pixels the file repeats `factor` times each way, with 0 for no data."""

    def __init__(self, path: Path, factor: int) -> None:
        super().__init__(path)
        self._factor = factor
        shape = (self.grid.height // factor, self.grid.width // factor)
        self.grid = GeoBox(shape, self.grid.affine @ Affine.scale(factor), self.grid.crs)

    def read(self, indexes: Sequence[int], window: Window) -> NDArray[Any]:
        repeated = super().read(indexes, window.scaled(self._factor))
        squares = repeated.reshape(-1, window.height, self._factor, window.width, self._factor)
        # A polygon's edge cuts through squares, and a tile from another zone varies within them.
        means = squares.sum((2, 4)) / np.maximum((squares != 0).sum((2, 4)), 1)
        return means.round().astype(repeated.dtype)
