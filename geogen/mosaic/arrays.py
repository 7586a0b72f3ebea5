"""Rasters as xarray arrays, described as rioxarray describes a file."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import rioxarray
import xarray
from numpy.typing import NDArray
from rasterio.errors import NotGeoreferencedWarning

from geogen.mosaic.job import Raster


def labelled(raster: Raster, pixels: xarray.Variable, valid: xarray.Variable | None) -> xarray.DataArray:
    """(band, y, x) with the raster's place and tags, and its mask as the coordinate `valid`."""
    bands, names = raster.bands, [band.name for band in raster.bands]
    grid, affine = raster.grid, raster.grid.affine
    coords: dict[str, Any] = {}
    if affine.b == affine.d == 0:  # a rotated grid has no coordinate that a whole row or column shares
        coords["y"] = affine.f + (np.arange(grid.height) + 0.5) * affine.e
        coords["x"] = affine.c + (np.arange(grid.width) + 0.5) * affine.a
    coords["band"] = names if all(names) and len(set(names)) == len(names) else np.arange(1, len(names) + 1)
    if valid is not None:
        coords["valid"] = valid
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
    array = xarray.DataArray(pixels, coords, attrs=attrs)
    if grid.crs is not None:
        with warnings.catch_warnings():  # the WKT beside the CF parameters loses nothing
            warnings.filterwarnings("ignore", ".* lost in conversion to CF")
            array.rio.write_crs(grid.crs.wkt, inplace=True)
        if "x" in coords:
            array.rio.write_coordinate_system(inplace=True)
    return array.rio.write_transform(affine, inplace=True)


def from_memory(raster: Raster, pixels: NDArray[Any], valid: NDArray[np.bool_] | None) -> xarray.DataArray:
    mask = None if valid is None else xarray.Variable(("y", "x"), valid)
    return labelled(raster, xarray.Variable(("band", "y", "x"), pixels), mask)


def from_file(raster: Raster, path: Path) -> xarray.DataArray:
    """A GeoTIFF that geogen wrote, whose pixels are read when they are used."""
    # The second image of the file is its mask, which has no place of its own.
    names = [str(path), *[f"GTIFF_DIR:2:{path}"] * raster.masked]
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        opened = [
            cast("xarray.DataArray", rioxarray.open_rasterio(n, parse_coordinates=False)) for n in names
        ]
    valid = None
    if raster.masked:
        mask = opened[1].variable[0]
        mask.attrs = {"dtype": "bool"}  # xarray's own way to convert lazily
        valid = xarray.decode_cf(xarray.Dataset({"valid": mask}))["valid"].variable
    array = labelled(raster, opened[0].variable, valid)
    array.encoding = {"source": str(path)}
    array.set_close(partial(_close, opened))
    return array


def _close(arrays: list[xarray.DataArray]) -> None:
    for array in arrays:
        array.close()
