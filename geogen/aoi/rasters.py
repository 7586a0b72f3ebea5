"""The grid of a raster file or array."""

import warnings
from os import PathLike, fspath
from pathlib import Path

import rasterio
from odc.geo.geobox import GeoBox
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.vrt import WarpedVRT

from geogen.aoi.given import Raster
from geogen.aoi.projections import read_crs
from geogen.core import lazy
from geogen.errors import InputError


def read_grid(like: Raster) -> tuple[GeoBox, str]:
    """The grid, rotated or south-up as it may be, and a name for it."""
    if isinstance(like, str | PathLike):
        path = Path(fspath(like)).expanduser()
        return _file_grid(path), f"the grid of {path.name}"
    return like if isinstance(like, GeoBox) else _array_grid(like), "the grid given"


def _file_grid(path: Path) -> GeoBox:
    if not path.exists():
        raise InputError(f"There is no file {path}. Check the path given to --like.")
    try:
        with (
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
            rasterio.open(path) as file,
        ):
            if file.crs and not file.transform.is_identity:
                return GeoBox(file.shape, file.transform, read_crs(file.crs, path.name))
            if file.gcps[1]:
                with WarpedVRT(file, src_crs=file.gcps[1]) as upright:
                    return GeoBox(upright.shape, upright.transform, read_crs(upright.crs, path.name))
    except RasterioError as error:
        raise InputError(f"{path} cannot be read as a raster ({error}). Give --like a GeoTIFF.") from error
    raise InputError(
        f"{path} is not georeferenced: it lacks a coordinate system or a transform. "
        "Set them (gdal_edit can), or name the area with --bbox."
    )


def _array_grid(array: lazy.DataArray | lazy.Dataset) -> GeoBox:
    from rioxarray.exceptions import RioXarrayError

    problem = "The array given as `like` has no {}. Set it with rioxarray, or name the area with `bbox`."
    if not hasattr(array, "rio") or array.rio.crs is None:
        raise InputError(problem.format("coordinate system"))
    try:
        transform = array.rio.transform()
        if transform.is_rectilinear:
            # The stored transform is exact, but goes stale when an array is strided or flipped.
            measured = array.rio.transform(recalc=True)
            if not measured.almost_equals(transform, abs(transform.a) * 1e-6):
                transform = measured
        return GeoBox(array.rio.shape, transform, read_crs(array.rio.crs, "the array"))
    except RioXarrayError as error:
        raise InputError(problem.format("x and y dimensions")) from error
