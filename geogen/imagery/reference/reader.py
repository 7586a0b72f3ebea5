"""Reading reference imagery onto any grid, mosaicked across its sheets."""

import math
import threading
from collections.abc import Sequence
from contextlib import closing

import cv2
import numpy as np
from affine import Affine
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from rasterio.enums import ColorInterp, Resampling
from rasterio.warp import reproject
from rasterio.windows import Window

from geogen.imagery.reference import collars
from geogen.imagery.reference.sheets import Sheet
from geogen.imagery.sources import FileSource
from geogen.imagery.tiles.reader import Tiles
from geogen.mosaic.warp import placed

type Pixels = NDArray[np.float32]

_ANY_CRS = "EPSG:3857"
"""GDAL wants one, though both sides of a warp are already in the sheet's coordinates."""
OPEN_FILES = 16
USUAL_WHITES = (1, 255, 1023, 2047, 4095, 65535)


class SheetReader:
    """Reads sheets with white at 1. Safe to call from several threads."""

    def __init__(self, sheets: Sequence[Sheet], filler: bool = True) -> None:
        """`filler` takes wide pure black or white for nodata, as suits photographs but not maps."""
        self._filler = filler
        self._whites = {
            dtype: _white([sheet for sheet in sheets if sheet.dtype == dtype])
            for dtype in {sheet.dtype for sheet in sheets}
        }
        self._open: list[FileSource] = []
        self._lock = threading.Lock()

    def close(self) -> None:
        for source in self._open:
            source.close()

    def read(self, sheets: Sequence[Sheet], grid: GeoBox) -> tuple[Pixels, NDArray[np.bool_]]:
        """(height, width, bands) imagery and where it is valid. Earlier sheets lie on top.

        A pixel on a join takes from each sheet in proportion to the part of it that the sheet covers.
        """
        count = min(len(sheet.bands) for sheet in sheets)
        total = np.zeros((count + 1, *grid.shape.yx), np.float32)
        for sheet in sheets:
            room = 1 - total[-1]
            if room.max() < 1e-3:
                break
            part = self._weighted(sheet, count, grid)
            if part is not None:
                total += part * np.minimum(1, room / np.maximum(part[-1], 1e-6))
        valid = total[-1] > 0.5
        return np.moveaxis(total[:-1] * (valid / np.maximum(total[-1], 0.5)), 0, -1), valid

    def _weighted(self, sheet: Sheet, count: int, grid: GeoBox) -> Pixels | None:
        """The bands multiplied by the sheet's cover of each pixel, then that cover."""
        if isinstance(sheet.source, Tiles):
            picture, valid = sheet.source.read(grid)
            return _premultiplied(np.divide(np.moveaxis(picture, -1, 0), 255, dtype=np.float32), valid)
        target = placed(grid, sheet.grid)
        found = _source_window(sheet.grid, grid, ~sheet.grid.transform @ target)
        if found is None:
            return None
        window, density = found
        # GDAL reduces by a whole factor while reading, from overviews if there are any, which bounds memory.
        step = max(1, int(density / 2))
        shape = math.ceil(window.height / step), math.ceil(window.width / step)
        bands, valid = _read(sheet.source, sheet.bands[:count], window, shape)
        self._keep_open(sheet.source)
        bands /= self._whites[sheet.dtype]
        if self._filler:
            valid &= ~self._collar(sheet, window, step, bands[:3], valid)
        source = _premultiplied(bands, valid)
        place = sheet.grid.transform @ Affine.translation(window.col_off, window.row_off)
        place @= Affine.scale(window.width / shape[1], window.height / shape[0])
        if shape == grid.shape.yx and (~target @ place).almost_equals(Affine.identity()):
            return source
        # Without an empty rim, GDAL would report a pixel that the sheet only touches as covered.
        rim = math.ceil(density / step) + 3
        part = np.zeros((count + 1, *grid.shape.yx), np.float32)
        reproject(
            np.pad(source, ((0, 0), (rim, rim), (rim, rim))),
            part,
            src_transform=place @ Affine.translation(-rim, -rim),
            src_crs=_ANY_CRS,
            dst_transform=target,
            dst_crs=_ANY_CRS,
            resampling=Resampling.average if density > 1.1 else Resampling.cubic,
        )
        return part

    def _collar(
        self, sheet: Sheet, window: Window, step: int, visible: Pixels, valid: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        assert isinstance(sheet.source, FileSource)
        wide, shape = window, valid.shape
        if collars.may_be_cut(visible):
            reach = step * collars.REACH
            wide = Window(
                window.col_off - reach,
                window.row_off - reach,
                window.width + 2 * reach,
                window.height + 2 * reach,
            )
            wide = wide.crop(*sheet.grid.shape.yx)
            wide_shape = math.ceil(wide.height / step), math.ceil(wide.width / step)
            visible, valid = _read(sheet.source, sheet.bands[:3], wide, wide_shape)
            visible /= self._whites[sheet.dtype]
        (top, bottom), (left, right) = wide.toranges()
        at_edges = top == 0, bottom == sheet.grid.height, left == 0, right == sheet.grid.width
        row, column = int(window.row_off - top) // step, int(window.col_off - left) // step
        return collars.find_collar(visible, ~valid, at_edges)[row:, column:][: shape[0], : shape[1]]

    def _keep_open(self, source: FileSource) -> None:
        """Its decoded blocks serve the next chip too."""
        with self._lock:
            recent = [*(other for other in self._open if other is not source), source]
            self._open = recent[-OPEN_FILES:]
        for oldest in recent[:-OPEN_FILES]:
            oldest.close()


def _premultiplied(bands: Pixels, valid: NDArray[np.bool_]) -> Pixels:
    return np.concatenate([np.where(valid, bands, 0), valid[None]], dtype=np.float32)


def _source_window(source: GeoBox, grid: GeoBox, to_source: Affine) -> tuple[Window, float] | None:
    """The part of `source` that `grid` needs, and how many of its pixels lie along one of the grid's."""
    columns, rows = np.array([to_source @ (x, y) for x in (0, grid.width) for y in (0, grid.height)]).T
    density = min(math.hypot(*step) for step in to_source.column_vectors[:2])
    aligned = np.allclose([columns, rows], np.round([columns, rows]), rtol=0, atol=1e-6) and math.isclose(
        density, 1
    )
    reach = -0.5 if aligned else 2 + 2 * density
    top, left = (max(0, math.floor(edge.min() - reach)) for edge in (rows, columns))
    bottom = min(source.height, math.ceil(rows.max() + reach))
    right = min(source.width, math.ceil(columns.max() + reach))
    if top >= bottom or left >= right:
        return None
    return Window(left, top, right - left, bottom - top), density


def _read(
    source: FileSource, indexes: Sequence[int], window: Window, shape: tuple[int, int]
) -> tuple[Pixels, NDArray[np.bool_]]:
    alpha = next((number for number, band in enumerate(source.bands, 1) if band.colour == "alpha"), None)
    with source.opened() as file:
        palette = file.colormap(1) if file.colorinterp[0] == ColorInterp.palette else None
        resampling = Resampling.nearest if palette else Resampling.average
        where = {"window": window, "out_shape": shape, "resampling": resampling}
        if ColorInterp.alpha in file.colorinterp and not alpha:
            # GDAL's own average would take dark near infrared for a hole.
            whole = (file.read(index, window=window) for index in indexes)
            stored = np.stack([cv2.resize(band, shape[::-1], interpolation=cv2.INTER_AREA) for band in whole])
        else:
            stored = file.read(list(indexes), **where)
        bands = stored.astype(np.float32)
        valid: NDArray[np.bool_] = np.logical_and.reduce(np.isfinite(bands))
        if (source.masked and not alpha) or file.nodata is not None:
            # One band at the nodata value is a deep shadow; only all of them together are a gap.
            valid &= file.read_masks(list(indexes), **where).max(axis=0) > 127
        if alpha:
            valid &= file.read(alpha, **where) > 127
    if palette:
        colours = np.array(list(palette.values()), np.float32).T.take(stored[0], axis=1, mode="clip")
        return colours[:3], valid & (colours[3] > 127)
    return np.where(valid, bands, 0), valid


def _white(sheets: Sequence[Sheet]) -> float:
    """The value shown as white, the same for all these sheets so that no join appears."""
    if sheets[0].dtype == "uint8":
        return 255
    samples = []
    for sheet in sheets[:: math.ceil(len(sheets) / 16)]:
        assert isinstance(sheet.source, FileSource)
        height, width = sheet.grid.shape.yx
        with closing(sheet.source), sheet.source.opened() as file:
            sample = file.read(
                list(sheet.bands[:3]), out_shape=(min(height, 256), min(width, 256)), masked=True
            )
        samples.append(np.ma.masked_invalid(sample).compressed())
    values = np.concatenate(samples)
    values = values[(values > 0) & (values != USUAL_WHITES[-1])]  # either may be filler
    if not values.size:
        return 1
    bright = float(np.percentile(values, 99.9))
    usual = next((white for white in USUAL_WHITES if values.max() <= white), math.inf)
    return usual if usual == 255 or bright > 0.6 * usual else bright / 0.95
