"""Rasters as xarray arrays, described as rioxarray describes a file."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rioxarray  # noqa: F401  (gives arrays their `.rio`)
import xarray
from numpy.typing import NDArray
from xarray.backends import BackendArray, CachingFileManager
from xarray.backends.locks import SerializableLock
from xarray.core import indexing

from geogen.mosaic.job import Raster


def labelled(raster: Raster, pixels: Any, valid: Any | None) -> xarray.DataArray:
    """(band, y, x) with the raster's place and tags, and its mask as the coordinate `valid`."""
    bands, names = raster.bands, [band.name for band in raster.bands]
    grid, affine = raster.grid, raster.grid.affine
    coords: dict[str, Any] = {}
    if affine.b == affine.d == 0:  # a rotated grid has no coordinate that a whole row or column shares
        coords["y"] = affine.f + (np.arange(grid.height) + 0.5) * affine.e
        coords["x"] = affine.c + (np.arange(grid.width) + 0.5) * affine.a
    coords["band"] = names if all(names) and len(set(names)) == len(names) else np.arange(1, len(names) + 1)
    if valid is not None:
        coords["valid"] = xarray.Variable(("y", "x"), valid)
    attrs: dict[str, Any] = dict(raster.tags)
    if any(names):
        attrs["long_name"] = tuple(name or "" for name in names)
    if any(band.units for band in bands):
        attrs["units"] = tuple(band.units or "" for band in bands)
    if len({(band.scale, band.offset) for band in bands}) == 1:
        attrs |= {"scale_factor": bands[0].scale, "add_offset": bands[0].offset}
    else:
        attrs |= {"scales": tuple(b.scale for b in bands), "offsets": tuple(b.offset for b in bands)}
    if raster.nodata is not None:
        attrs["_FillValue"] = np.dtype(raster.dtype).type(raster.nodata)
    array = xarray.DataArray(xarray.Variable(("band", "y", "x"), pixels, attrs), coords)
    if grid.crs is not None:
        with warnings.catch_warnings():  # the WKT beside the CF parameters loses nothing
            warnings.filterwarnings("ignore", ".* lost in conversion to CF")
            array.rio.write_crs(grid.crs.wkt, inplace=True)
        if "x" in coords:
            array.rio.write_coordinate_system(inplace=True)
    return array.rio.write_transform(affine, inplace=True)


def from_file(raster: Raster, path: Path) -> xarray.DataArray:
    manager, lock = CachingFileManager(rasterio.open, path, mode="r"), SerializableLock()
    manager.acquire()  # now, so that the array keeps these pixels if the file is replaced

    def lazy(shape: tuple[int, ...], dtype: str) -> indexing.MemoryCachedArray:
        reader: Any = indexing.LazilyIndexedArray(_Reader(manager, lock, shape, dtype))
        return indexing.MemoryCachedArray(indexing.CopyOnWriteArray(reader))

    shape = raster.grid.shape.yx
    pixels = lazy((len(raster.bands), *shape), raster.dtype)
    array = labelled(raster, pixels, lazy(shape, "bool") if raster.masked else None)
    array.set_close(manager.close)
    return array


class _Reader(BackendArray):
    """A file's bands or, with two dimensions, its mask."""

    def __init__(
        self, manager: CachingFileManager, lock: SerializableLock, shape: tuple[int, ...], dtype: str
    ):
        self._manager, self._lock = manager, lock
        self.shape, self.dtype = shape, np.dtype(dtype)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> NDArray[Any]:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._read)

    def _read(self, key: tuple[int | slice, ...]) -> NDArray[Any]:
        picks = [np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)]
        shape = [len(pick) for pick in picks if pick.ndim]
        if 0 in shape:
            return np.empty(shape, self.dtype)
        *bands, rows, columns = map(np.atleast_1d, picks)
        window = ((rows[0], rows[-1] + 1), (columns[0], columns[-1] + 1))
        with self._lock:
            file = self._manager.acquire()
            data = (
                file.read((bands[0] + 1).tolist(), window=window)
                if bands
                else file.read_masks(1, window=window) > 0
            )
        row_step, column_step = (part.step if isinstance(part, slice) else None for part in key[-2:])
        return data[..., ::row_step, ::column_step].reshape(shape)
