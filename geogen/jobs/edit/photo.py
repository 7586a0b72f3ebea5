"""The orthophoto: as it is stored, and as colour on the model's pixels."""

import math
from typing import Any

import cv2
import numpy as np
from affine import Affine
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox

from geogen.core.masks import Mask
from geogen.errors import InputError
from geogen.imagery.colours.tiles import Tiles
from geogen.imagery.colours.visible import check_placed, pixel_metres, visible_bands
from geogen.imagery.scene import Scene
from geogen.mosaic.job import Band, Patch, Raster, Window
from geogen.mosaic.warp import Warp

COARSEST = 10.0
"""In metres a pixel."""


class Photo:
    """Safe in threads, and to pickle."""

    def __init__(self, scene: Scene, model_res: float) -> None:
        check_placed(scene)
        self.scene, self.grid = scene, scene.grid
        if any(band.source.grid != scene.grid for band in scene.bands):
            raise InputError(f"The bands of {scene.name} lie on different grids. Give an orthophoto.")
        self.painted = [index for index, band in enumerate(scene.bands) if not band.info.categorical]
        """The bands that show the ground, unlike alpha."""
        if not self.painted:
            raise InputError(
                f"{scene.name} holds classes or a colour table. Expand it to RGB first (pct2rgb can)."
            )
        self.rgb = [0] * 3 if len(self.painted) == 1 else list(map(self.painted.index, visible_bands(scene)))
        """Where red, green and blue are among them. A grey photo's one band stands for all three."""
        self.metres = math.sqrt(math.prod(pixel_metres(scene.grid)))
        if self.metres > COARSEST * 1.05:
            raise InputError(
                f"{scene.name} has pixels of {self.metres:.3g} m, too coarse to show a change. "
                f"Give a photo of {COARSEST:g} m or finer, or enlarge this one with `geogen superres`."
            )
        self._factor = factor = max(1, int(model_res / self.metres))
        whole = scene.whole.coarsened(factor)
        self._reduced = GeoBox(whole[2:], self.grid.affine @ Affine.scale(factor), self.grid.crs)
        self._tiles = Tiles(self._tile, whole, max(8, 512 // factor), len(self.painted) + 1)

    def stored(self, window: Window) -> Patch:
        """Every band, bit for bit, with the file's own mask. The window lies inside the grid."""
        scene = self.scene
        pixels = np.empty((len(scene.bands), window.height, window.width), scene.dtype)
        for source in scene.sources:
            indexes = [index for index, band in enumerate(scene.bands) if band.source is source]
            pixels[indexes] = source.read([scene.bands[index].index for index in indexes], window)
        masks = [source.read_mask(window) for source in scene.sources if source.masked]
        return Patch(pixels, np.all(masks, 0) if masks else None)

    def present(self, patch: Patch) -> Mask:
        """Where a stored patch shows the ground."""
        values, nodata = patch.pixels[self.painted], self.scene.nodata
        present = np.isfinite(values).all(0) if values.dtype.kind == "f" else np.ones(values.shape[1:], bool)
        if patch.valid is not None:
            present &= patch.valid
        # A mosaic's collar is often black with no tag to say so.
        blank = 0 if nodata is None and patch.valid is None else nodata
        return present if blank is None else present & (values != np.array(blank, values.dtype)).any(0)

    def on(self, geobox: GeoBox) -> tuple[NDArray[np.float32], Mask]:
        """The painted bands as (rows, columns, bands) on another grid, and where they show the ground."""

        def read(window: Window) -> Patch:
            planes = self._tiles.read(window).transpose(2, 0, 1)
            return Patch(np.ascontiguousarray(planes[:-1]), planes[-1] > 0)

        whole = Window(0, 0, geobox.height, geobox.width)
        pixels, valid = Warp(self._reduced, geobox).resample(
            whole, planes_on(geobox, len(self.painted)), read
        )
        return pixels.transpose(1, 2, 0), np.ones(whole[2:], bool) if valid is None else valid

    def _tile(self, square: Window) -> NDArray[np.float32]:
        window = square.scaled(self._factor)
        part = window.clipped(self.scene.whole)
        patch = self.stored(part)
        present = self.present(patch)
        sums = []
        for values in (*patch.pixels[self.painted], present):
            plane = np.zeros(window[2:], np.float32)
            np.copyto(plane[part.within(window)], values, where=present, casting="unsafe")
            sums.append(cv2.resize(plane, (square.width, square.height), interpolation=cv2.INTER_AREA))
        share = sums[-1][..., None]
        return np.asarray(np.dstack(sums) / np.maximum(share, 1e-6) * (share >= 0.5), np.float32)


def planes_on(grid: GeoBox, count: int) -> Raster:
    return Raster(grid, "float32", (Band(),) * count)


def as_stored(values: NDArray[np.float32], dtype: np.dtype[Any], nodata: float | None) -> NDArray[Any]:
    """Within the type's range, and never the nodata value."""
    if dtype.kind == "f":
        return values.astype(dtype)
    limits = np.iinfo(dtype)
    result = values.round().clip(limits.min, limits.max).astype(dtype)
    if nodata is not None:
        result[result == nodata] = nodata + (1 if nodata < limits.max else -1)
    return result
