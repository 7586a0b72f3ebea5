"""An xarray DataArray or Dataset as the source of scenes."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from rasterio import Affine
from rioxarray.exceptions import RioXarrayError

from geogen.errors import InputError
from geogen.imagery import series
from geogen.imagery.sources import Source
from geogen.mosaic.job import Band, Window

type Data = xr.DataArray | xr.Dataset
type Plane = tuple[Any, Any]


def array_sources(data: Data | xr.DataTree) -> dict[str, ArraySource]:
    """One for each scene, by the name of its date or other step. A lone scene's is empty."""
    if isinstance(data, xr.DataTree):
        if not data.data_vars:
            raise InputError("The tree's top holds no bands. Give the group that does, or the store's path.")
        data = data.to_dataset().assign_attrs(data.root.attrs | data.attrs)
    plane = _plane(data)
    axes = list(dict.fromkeys(axis for v in _variables(data, plane) for axis in _scene_axes(v, plane)))
    steps = [dict(zip(axes, step, strict=True)) for step in product(*(range(data.sizes[a]) for a in axes))]
    names = series.step_names([[str(data[axis].values[at]) for axis, at in step.items()] for step in steps])
    return {name: ArraySource(data.isel(step), plane) for name, step in zip(names, steps, strict=True)}


class ArraySource(Source):
    def __init__(self, data: Data, plane: Plane) -> None:
        layers = [layer for variable in _variables(data, plane) for layer in _layers(variable, plane)]
        if not layers or any(not array.size or array.dtype.kind not in "buif" for array, _ in layers):
            raise InputError("The array holds no pixels, or not only numbers. Select the scene's bands.")
        self._arrays = [array.astype("uint8") if array.dtype == bool else array for array, _ in layers]
        self.bands = [band for _, band in layers]
        self.dtypes = [
            np.result_type(a.dtype, np.float32 if a.dtype.kind == "f" else a.dtype).name for a in self._arrays
        ]
        self.nodata = [array.rio.nodata for array in self._arrays]
        self._mask = data["valid"].transpose(*plane) if _has_mask(data, plane) else None
        self.masked = self._mask is not None
        scalars = {str(key): value.values.flat[0] for key, value in data.coords.items() if value.size == 1}
        attributes = series.flattened(scalars | data.attrs)
        self.tags = {key: str(value) for key, value in attributes.items()}
        self.grid = _grid(data, plane, series.flattened(self._arrays[0].attrs) | attributes)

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


def _plane(data: Data) -> Plane:
    try:
        return data.rio.y_dim, data.rio.x_dim
    except RioXarrayError:
        for y, x in zip(series.Y_NAMES, series.X_NAMES, strict=True):
            if y in data.dims and x in data.dims:
                return y, x
    raise InputError("The array has no x and y dimensions. Name them with `.rio.set_spatial_dims`.")


def _has_mask(data: Data, plane: Plane) -> bool:
    """As geogen's own arrays and files have."""
    names = data.coords if isinstance(data, xr.DataArray) else data.variables
    return "valid" in names and set(data["valid"].dims) == set(plane)


def _variables(data: Data, plane: Plane) -> list[xr.DataArray]:
    if isinstance(data, xr.DataArray):
        return [data]
    bands = data.drop_vars("valid") if _has_mask(data, plane) else data
    # `to_dataset` moves the attributes up.
    return [v.assign_attrs(data.attrs | v.attrs) for v in bands.values() if set(plane) <= set(v.dims)]


def _scene_axes(variable: xr.DataArray, plane: Plane) -> list[str]:
    long = [str(dim) for dim, size in variable.sizes.items() if dim not in plane and size > 1]
    timed = [
        axis for axis in long if variable[axis].dtype.kind in "Mm" or "since" in str(variable[axis].attrs)
    ]
    return [axis for axis in long if axis != series.band_axis(long, timed, str(variable.name or ""))]


def _grid(data: Data, plane: Plane, attributes: dict[str, Any]) -> GeoBox:
    y, x = (data.coords[dim].values if dim in data.coords else None for dim in plane)
    # xarray leaves a file's grid mapping among the variables, where rioxarray does not look.
    others = data.variables if isinstance(data, xr.Dataset) else data.coords.variables
    mappings = [v for v in others.values() if {"crs_wkt", "spatial_ref", "GeoTransform"} & v.attrs.keys()]
    mapping = next(
        filter(None, (v.attrs for v in (others.get(data.rio.grid_mapping), *mappings) if v is not None)), {}
    )
    stored = series.stated_transform(mapping.get("GeoTransform"), gdal_order=True)
    crs = data.rio.crs or series.stated_crs(attributes | mapping, plane[1])
    # rioxarray drops stackstac's `transform` when it clips, and a reduction may leave only its `epsg`.
    declared = attributes.get("transform", getattr(attributes.get("spec"), "transform", None))
    if (
        declared is None
        and "epsg" in data.coords
        and not stored
        and all(data.sizes[dim] > 1 for dim in plane)
    ):
        declared = Affine.scale(*(np.diff(data[dim][:2])[0] for dim in reversed(plane)))
    transform = series.transform_of(x, y, stored, series.stated_transform(declared), "the array")
    return GeoBox((data.sizes[plane[0]], data.sizes[plane[1]]), transform, crs)


def _layers(variable: xr.DataArray, plane: Plane) -> list[tuple[xr.DataArray, Band]]:
    """Each band as a (y, x) array, with its description."""
    others = [dim for dim in variable.dims if dim not in plane]
    long = [dim for dim in others if variable.sizes[dim] != 1]
    variable = variable.squeeze([dim for dim in others if dim not in long])
    axis = (
        long[0] if long else next((name for name in ("bands", "variable") if name in variable.coords), "band")
    )
    arrays = list(variable.transpose(axis, ..., *plane)) if long else [variable.transpose(*plane)]
    labels = np.atleast_1d(variable.coords[axis].values).tolist() if axis in variable.coords else []
    labels = [label.decode() if isinstance(label, bytes) else label for label in labels]

    own_name = isinstance(variable.name, str) and variable.name not in series.NO_NAMES
    if not long and own_name and not (labels and isinstance(labels[0], str)):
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
    flags = series.has_flags(variable.attrs)
    return [
        (array, Band(name or None, float(scale), float(offset), units or None, categorical=flags))
        for array, name, scale, offset, units in facts
    ]
