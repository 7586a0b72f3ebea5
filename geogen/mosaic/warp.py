"""From the lattice that a model runs on to the grid that was asked for."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from affine import Affine
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from rasterio.enums import Resampling
from rasterio.warp import reproject

from geogen.mosaic.job import Patch, Raster, Window
from geogen.mosaic.joins import paste
from geogen.mosaic.windows import split

_CUBIC_RADIUS = 2
_WARP_SIDE = 512
"""Of the lattice, in one warp. Over so little ground, any projection is affine to a hundredth of a pixel."""


def placed(grid: GeoBox, source: GeoBox) -> Affine:
    """From a small grid's pixels to the source's CRS.

    GDAL is not left to change the CRS, as it may pick another datum shift than the map and the mask got.
    """
    if grid.crs == source.crs:
        return grid.affine
    assert grid.crs and source.crs
    x, y = (np.ravel(axis) for axis in np.mgrid[0 : grid.width : 3j, 0 : grid.height : 3j])
    world = grid.crs.transformer_to_crs(source.crs)(*grid.pix2wld(x, y))
    fit = np.linalg.lstsq(np.column_stack([x, y, np.ones_like(x)]), np.column_stack(world))[0]
    return Affine(*fit.T.ravel())


class Warp:
    """Cubic resampling from one grid to another, with one kernel throughout so that parts join exactly.

    Classes take the nearest pixel.
    """

    def __init__(self, source: GeoBox, target: GeoBox) -> None:
        self._source, self._target = source, target
        x, y = target.width / 2, target.height / 2
        corners = self._source_pixels(np.array([x, x + 1, x]), np.array([y, y, y + 1]))
        steps = corners[:, 1:] - corners[:, :1]
        # How many source columns and rows one target pixel spans, however the grids are turned.
        self._across, self._down = np.maximum(np.hypot(*steps.T), 1).tolist()
        self.reach = math.ceil(_CUBIC_RADIUS * max(self._across, self._down)) + 2
        """How far, in source pixels, a source pixel has any effect."""

    def footprint(self, part: Window) -> Window:
        """The source pixels that a part of the target is made from."""
        mesh = np.meshgrid(*[np.linspace(0, 1, 17)] * 2)
        xy = self._source_pixels(part.column + part.width * mesh[0], part.row + part.height * mesh[1])
        (left, top), (right, bottom) = xy.min((1, 2)).tolist(), xy.max((1, 2)).tolist()
        row, column = math.floor(top), math.floor(left)
        return Window(row, column, math.ceil(bottom) - row, math.ceil(right) - column).padded(self.reach)

    def resample(self, part: Window, raster: Raster, read: Callable[[Window], Patch]) -> Patch:
        side = max(1, int(_WARP_SIDE / max(self._across, self._down)))
        limit = self.footprint(part)
        pieces = split(part._replace(row=0, column=0), side).values()
        moved = (p._replace(row=p.row + part.row, column=p.column + part.column) for p in pieces)
        nearest = all(band.categorical for band in raster.bands)
        return paste(raster, part, ((piece, self._piece(piece, limit, read, nearest)) for piece in moved))

    def _piece(self, piece: Window, limit: Window, read: Callable[[Window], Patch], nearest: bool) -> Patch:
        region = self.footprint(piece).clipped(limit)
        pixels, valid = read(region)
        if valid is None or valid.all():
            return Patch(self._reproject(pixels, region, piece, nearest))
        if not valid.any():
            return Patch(np.zeros((len(pixels), *piece[2:]), pixels.dtype), np.zeros(piece[2:], bool))
        if nearest:  # under the same mask as an image
            weight = self._reproject(valid[None].astype(np.float32), region, piece)[0]
            return Patch(self._reproject(pixels, region, piece, nearest), weight >= 0.5)
        # Weighting by the mask keeps blank ground from darkening the pixels beside it.
        weighted = np.concatenate([pixels * valid, valid[None]], dtype=np.float32)
        warped = self._reproject(weighted, region, piece)
        values, weight = warped[:-1] / np.maximum(warped[-1], 0.5), warped[-1]
        if pixels.dtype.kind in "iu":
            values = values.round().clip(np.iinfo(pixels.dtype).min, np.iinfo(pixels.dtype).max)
        return Patch(values.astype(pixels.dtype), weight >= 0.5)

    def _reproject(
        self, pixels: NDArray[Any], region: Window, piece: Window, nearest: bool = False
    ) -> NDArray[Any]:
        warped = np.zeros((len(pixels), piece.height, piece.width), pixels.dtype)
        reproject(
            pixels,
            warped,
            src_transform=region.on(self._source).affine,
            src_crs=str(self._source.crs),
            dst_transform=placed(piece.on(self._target), self._source),
            dst_crs=str(self._source.crs),
            resampling=Resampling.nearest if nearest else Resampling.cubic,
            XSCALE=1 / self._across,
            YSCALE=1 / self._down,
        )
        return warped

    def _source_pixels(self, x: NDArray[np.float64], y: NDArray[np.float64]) -> NDArray[np.float64]:
        assert self._source.crs and self._target.crs
        project = self._target.crs.transformer_to_crs(self._source.crs)
        return np.array(self._source.wld2pix(*project(*self._target.pix2wld(x, y))))
