"""Reading reference imagery onto any grid, mosaicked across its sheets."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import cv2
import numpy as np
from affine import Affine
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.warp import reproject
from rasterio.windows import Window

from geogen.imagery.reference_sheets import Sheet, open_raster, overview, reading

Pixels: TypeAlias = NDArray[np.float32]

OPEN_FILES = 16
USUAL_WHITES = (1, 255, 1023, 2047, 4095, 65535)
BLANK_CORE = 48
"""A square this wide of pure black or white is filler, not ground."""


class SheetReader:
    """Reads sheets with white at 1. Safe to call from several threads."""

    def __init__(self, sheets: Sequence[Sheet]) -> None:
        self._whites = {
            dtype: _white([sheet for sheet in sheets if sheet.dtype == dtype])
            for dtype in {sheet.dtype for sheet in sheets}
        }
        self._idle: list[tuple[str, Any]] = []
        self._lock = threading.Lock()

    def close(self) -> None:
        for _, raster in self._idle:
            raster.close()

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
        found = _source_window(sheet.grid, grid)
        if found is None:
            return None
        window, density = found
        # GDAL reduces by a whole factor while reading, from overviews if there are any, which bounds memory.
        step = max(1, int(density / 2))
        shape = math.ceil(window.height / step), math.ceil(window.width / step)
        with reading(sheet.address, sheet.name), self._open(sheet) as raster:
            bands, valid = _read(raster, sheet, count, window, shape)
        bands /= self._whites[sheet.dtype]
        valid &= ~_filler(bands[:3], window, sheet.grid)
        source = np.concatenate([np.where(valid, bands, 0), valid[None]], dtype=np.float32)
        place = sheet.grid.transform * Affine.translation(window.col_off, window.row_off)
        place *= Affine.scale(window.width / shape[1], window.height / shape[0])
        if (
            sheet.grid.crs == grid.crs
            and shape == grid.shape.yx
            and (~grid.transform * place).almost_equals(Affine.identity())
        ):
            return source
        # Without an empty rim, GDAL would report a pixel that the sheet only touches as covered.
        rim = math.ceil(density / step) + 3
        part = np.zeros((count + 1, *grid.shape.yx), np.float32)
        reproject(
            np.pad(source, ((0, 0), (rim, rim), (rim, rim))),
            part,
            src_transform=place * Affine.translation(-rim, -rim),
            src_crs=str(sheet.grid.crs),
            dst_transform=grid.transform,
            dst_crs=str(grid.crs),
            resampling=Resampling.average if density > 1.1 else Resampling.cubic,
        )
        return part

    @contextmanager
    def _open(self, sheet: Sheet) -> Iterator[Any]:
        """Borrow an open file: its decoded blocks serve the next chip too."""
        with self._lock:
            addresses = [address for address, _ in self._idle]
            raster = self._idle.pop(addresses.index(sheet.address))[1] if sheet.address in addresses else None
        raster = raster or open_raster(sheet.address)
        try:
            yield raster
        finally:
            with self._lock:
                self._idle.append((sheet.address, raster))
                if len(self._idle) > OPEN_FILES:
                    self._idle.pop(0)[1].close()


def _source_window(source: GeoBox, grid: GeoBox) -> tuple[Window, float] | None:
    """The part of `source` that `grid` needs, and how many of its pixels lie along one of the grid's."""
    outline = grid.extent if grid.crs == source.crs else grid.extent.to_crs(source.crs)
    columns, rows = ~source.transform * tuple(np.array(outline.exterior.points).T)
    lengths = np.hypot(np.diff(columns), np.diff(rows))
    density = float(min(lengths[0] / grid.height, lengths[1] / grid.width))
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
    raster: Any, sheet: Sheet, count: int, window: Window, shape: tuple[int, int]
) -> tuple[Pixels, NDArray[np.bool_]]:
    indexes = list(sheet.bands[:count])
    palette = raster.colorinterp[0] == ColorInterp.palette
    # GDAL's average would weigh the colours by a fourth band that is only called alpha.
    false_alpha = ColorInterp.alpha in raster.colorinterp and not sheet.alpha
    resampling = Resampling.nearest if palette else Resampling.bilinear if false_alpha else Resampling.average
    where = {"window": window, "out_shape": shape, "resampling": resampling}
    if false_alpha:
        whole = (raster.read(index, window=window) for index in indexes)
        bands = np.stack(
            [cv2.resize(band, shape[::-1], interpolation=cv2.INTER_AREA) for band in whole]
        ).astype(np.float32)
    else:
        bands = raster.read(indexes, **where).astype(np.float32)
    valid = np.isfinite(bands).all(axis=0)
    flags = raster.mask_flag_enums[0]
    if MaskFlags.all_valid not in flags and MaskFlags.alpha not in flags:
        # One band at the nodata value is a deep shadow; only all of them together are a gap.
        valid &= raster.read_masks(indexes, **where).max(axis=0) > 127
    if sheet.alpha:
        valid &= raster.read(sheet.alpha, **where) > 127
    if palette:
        table = np.array(list(raster.colormap(1).values()), np.float32)
        colours = np.moveaxis(table.take(bands[0].astype(int), axis=0, mode="clip"), -1, 0)
        bands, valid = colours[:3], valid & (colours[3] > 127)
    return bands, valid


def _filler(visible: Pixels, window: Window, sheet: GeoBox) -> NDArray[np.bool_]:
    """Undeclared nodata: pure black or white that is very wide, or runs along the sheet's edge."""
    blank = (visible.max(axis=0) < 0.006) | (abs(visible - 1).max(axis=0) < 0.006)
    if blank.sum() < BLANK_CORE:
        return np.zeros_like(blank)
    pixels = blank.astype(np.uint8)
    seeds = _eroded(pixels, BLANK_CORE, BLANK_CORE)
    (top, bottom), (left, right) = window.toranges()
    for row in [0] * (top == 0) + [-1] * (bottom == sheet.height):
        seeds[row] |= _eroded(pixels[row][None], 1, BLANK_CORE)[0]
    for column in [0] * (left == 0) + [-1] * (right == sheet.width):
        seeds[:, column] |= _eroded(pixels[:, column][None], 1, BLANK_CORE)[0]
    labels = cv2.connectedComponents(pixels)[1]
    filler = np.isin(labels, np.unique(labels[seeds])).astype(np.uint8)
    # Compression and resampling smear the filler into its neighbours.
    return cv2.dilate(filler, np.ones((5, 5), np.uint8)).astype(bool)


def _eroded(pixels: NDArray[np.uint8], height: int, width: int) -> NDArray[np.bool_]:
    kernel = np.ones((height, width), np.uint8)
    return cv2.erode(pixels, kernel, borderType=cv2.BORDER_CONSTANT, borderValue=(0,)).astype(bool)


def _white(sheets: Sequence[Sheet]) -> float:
    """The value shown as white, the same for all these sheets so that no join appears."""
    if sheets[0].dtype == "uint8":
        return 255
    samples = []
    for sheet in sheets[:: math.ceil(len(sheets) / 16)]:
        with reading(sheet.address, sheet.name), open_raster(sheet.address) as raster:
            samples.append(np.ma.masked_invalid(overview(raster, sheet.bands[:3])).compressed())
    values = np.concatenate(samples)
    if not (values > 0).any():
        return 1
    bright = float(np.percentile(values[values > 0], 99.9))
    usual = next((white for white in USUAL_WHITES if values.max() <= white), math.inf)
    return usual if usual == 255 or bright > 0.6 * usual else bright / 0.95
