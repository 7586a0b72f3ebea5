"""Arrays, NetCDF files and Zarr stores, laid out as their producers write them."""

import json

import numpy as np
import rioxarray  # noqa: F401  (gives arrays their `.rio`)
import xarray as xr

from tests.support.scenes import CRS, TRANSFORM


def cube(pixels, names, transform=TRANSFORM):
    """(band, y, x), with coordinates at the pixels' centres."""
    _, height, width = pixels.shape
    x, y = (
        transform.c + (np.arange(width) + 0.5) * transform.a,
        transform.f + (np.arange(height) + 0.5) * transform.e,
    )
    return xr.DataArray(pixels, {"band": list(names), "y": y, "x": x}, ("band", "y", "x")).rio.write_crs(CRS)


def write_netcdf(path, data):
    data.to_netcdf(path, engine="scipy")
    return path


def write_zarr(root, groups, **attributes):
    """Format 2, each array in one plain chunk. `groups` maps a path to its Dataset."""

    def put(folder, name, fields):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(fields, default=lambda value: value.tolist()))

    put(root, ".zattrs", attributes)
    for path, dataset in groups.items():
        for group in (root / path, *(root / path).parents):
            if group.is_relative_to(root):
                put(group, ".zgroup", {"zarr_format": 2})
        for name, variable in dataset.variables.items():
            folder, attrs = root / path / name, dict(variable.attrs)
            layout = {
                "shape": variable.shape,
                "chunks": variable.shape,
                "dtype": variable.dtype.str,
                "order": "C",
            }
            plain = {"zarr_format": 2, "compressor": None, "filters": None}
            put(folder, ".zarray", layout | plain | {"fill_value": attrs.pop("_FillValue", None)})
            put(folder, ".zattrs", attrs | {"_ARRAY_DIMENSIONS": variable.dims})
            (folder / (".".join("0" * variable.ndim) or "0")).write_bytes(variable.values.tobytes())
    return root
