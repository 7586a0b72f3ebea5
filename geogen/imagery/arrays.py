"""An xarray DataArray or Dataset as the source of a scene."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from rasterio import Affine
from rioxarray.exceptions import RioXarrayError

from geogen.errors import InputError
from geogen.imagery.sources import Source
from geogen.mosaic.job import Band, Window


class ArraySource(Source):
    def __init__(self, data: xr.DataArray | xr.Dataset) -> None:
        try:
            plane = (data.rio.y_dim, data.rio.x_dim)
            self.grid = GeoBox(data.rio.shape, _transform(data), data.rio.crs or None)
        except RioXarrayError as error:
            raise InputError(
                "The array has no x and y dimensions. Name them with `.rio.set_spatial_dims`."
            ) from error
        variables = [data] if isinstance(data, xr.DataArray) else data.data_vars.values()
        variables = [v.assign_attrs(data.attrs | v.attrs) for v in variables]  # `to_dataset` moves them up
        layers = [layer for v in variables if set(plane) <= set(v.dims) for layer in _layers(v, plane)]
        if (
            not layers
            or not all(self.grid.shape)
            or any(array.dtype.kind not in "uif" for array, _ in layers)
        ):
            raise InputError("The array holds no pixels, or not only numbers. Select the scene's bands.")
        self._arrays = [array for array, _ in layers]
        self.bands = [band for _, band in layers]
        self.dtypes = [
            np.result_type(a.dtype, np.float32 if a.dtype.kind == "f" else a.dtype).name for a in self._arrays
        ]
        self.nodata = [array.rio.nodata for array in self._arrays]
        self._mask = data.coords["valid"].transpose(*plane) if "valid" in data.coords else None
        self.masked = self._mask is not None
        scalars = {str(key): value.values.flat[0] for key, value in data.coords.items() if value.size == 1}
        self.tags = {str(key): str(value) for key, value in (scalars | data.attrs).items()}

        origin = str(data.encoding.get("source", ""))
        self.path = Path(origin) if origin and "://" not in origin and Path(origin).is_file() else None
        self.name, self.folder = (self.path.name, self.path.parent.name) if self.path else ("an array", "")

    @cached_property
    def stamp(self) -> str:
        digest = hashlib.sha256()
        for array in (*self._arrays, *([] if self._mask is None else [self._mask])):
            for row in range(0, array.shape[0], 1024):
                digest.update(array[row : row + 1024].values.tobytes())
        return digest.hexdigest()

    def read(self, indexes: Sequence[int], window: Window) -> NDArray[Any]:
        return np.stack([self._cut(self._arrays[index], window) for index in indexes])

    def read_mask(self, window: Window) -> NDArray[np.bool_]:
        assert self._mask is not None
        return self._cut(self._mask, window).astype(bool)

    def close(self) -> None:
        """The array is the caller's to close."""

    def _cut(self, array: xr.DataArray, window: Window) -> NDArray[Any]:
        try:
            return array.variable[window.within(Window(0, 0, *array.shape))].values
        except OSError as error:  # a lazy array reads its file only now
            raise InputError(f"The file behind the array cannot be read ({error}). Open it again.") from error


def _transform(data: xr.DataArray | xr.Dataset) -> Affine:
    """From the coordinates, since the stored one goes stale when an array is cut, strided or flipped."""
    mapping = data.coords.get(data.rio.grid_mapping)
    numbers = "" if mapping is None else mapping.attrs.get("GeoTransform", "")
    stored = Affine.from_gdal(*map(float, numbers.split())) if numbers else Affine.identity()
    if stored.b or stored.d:
        return stored
    across, left = _spacing(data, data.rio.x_dim, stored.a, stored.c)
    down, top = _spacing(data, data.rio.y_dim, stored.e, stored.f)
    return Affine(across, 0, left, 0, down, top)


def _spacing(data: xr.DataArray | xr.Dataset, dim: Any, step: float, edge: float) -> tuple[float, float]:
    """An axis's step and first edge: those given while they fit, since they have no rounding error."""
    if dim not in data.coords:
        return step, edge
    centres, places = data.coords[dim].values.astype(float), np.arange(data.sizes[dim])

    def fits(step: float, first: float, share: float) -> bool:
        return bool(step) and np.allclose(centres, first + step * places, 0, share * abs(step))

    if fits(step, edge + step / 2, 1e-3):
        return step, edge
    if not fits(step, centres[0], 1e-3):
        step = float(centres[-1] - centres[0]) / places[-1]
    if not fits(step, centres[0], 0.25):
        raise InputError(
            f"The array's {dim} coordinates are unevenly spaced. Put it on a regular grid first."
        )
    return step, float(centres[0]) - step / 2


def _layers(variable: xr.DataArray, plane: tuple[Any, Any]) -> list[tuple[xr.DataArray, Band]]:
    """Each band as a (y, x) array, with its description."""
    others = [dim for dim in variable.dims if dim not in plane]
    long = [dim for dim in others if variable.sizes[dim] > 1]
    if len(long) > 1 or "time" in long:
        raise InputError(
            f"The array has the dimensions {', '.join(map(str, variable.dims))}, and so several scenes. "
            "Select one, for example with `.isel(time=0)`."
        )
    variable = variable.squeeze([dim for dim in others if dim not in long])
    axis = long[0] if long else "band"
    arrays = list(variable.transpose(axis, *plane)) if long else [variable.transpose(*plane)]
    labels = np.atleast_1d(variable.coords[axis].values).tolist() if axis in variable.coords else []

    if not long and not labels and variable.name not in (None, "band_data"):
        labels = [variable.name]
    listed = np.atleast_1d(variable.attrs.get("long_name", [])).tolist()
    places = [n - 1 if isinstance(n, int) else listed.index(n) if n in listed else -1 for n in labels]

    def each(*keys: str, default: Any) -> list[Any]:
        value = next((variable.attrs[key] for key in keys if key in variable.attrs), default)
        if np.ndim(value) == 0:
            return [value] * len(arrays)
        # Such lists describe the whole file, also after `.sel(band=...)`.
        if places and all(0 <= place < len(value) for place in places):
            return [value[place] for place in places]
        return list(value) if len(value) == len(arrays) else [default] * len(arrays)

    names = labels if labels and all(isinstance(n, str) for n in labels) else each("long_name", default=None)
    scales, offsets = each("scales", "scale_factor", default=1), each("offsets", "add_offset", default=0)
    facts = zip(arrays, names, scales, offsets, each("units", default=None), strict=True)
    return [
        (array, Band(name or None, float(scale), float(offset), units or None))
        for array, name, scale, offset, units in facts
    ]
