"""The variables of a NetCDF file or a Zarr store, each as a source.

GDAL's classic NetCDF driver flips rows that it cannot place and loses names, so the pixels are read through
its multidimensional view, `vrt://FILE?transpose=VARIABLE:X,Y`, which also treats both formats alike.
"""

import json
import re
import zipfile
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property
from itertools import permutations
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from rasterio import Affine
from rasterio.io import DatasetReader

from geogen.core.files import check_name, file_stamp
from geogen.core.windows_names import in_code_page
from geogen.errors import InputError
from geogen.imagery import series
from geogen.imagery.files import RasterFile
from geogen.imagery.sources import FileSource
from geogen.mosaic.job import Window

NETCDF_SUFFIXES = (".nc", ".nc4", ".netcdf", ".cdf")
_ZARR_MARKS = (".zgroup", ".zarray", ".zmetadata", "zarr.json")
_AXIS_TAG = re.compile(r"DIM_(.+)_INDEX")


class Variable(NamedTuple):
    path: PurePosixPath
    dimensions: int


class Label(NamedTuple):
    """A plane's place on one further axis."""

    position: int
    value: str
    unit: str


def is_container(path: Path) -> bool:
    if path.is_dir():
        return any((path / mark).is_file() for mark in _ZARR_MARKS)
    return path.name.lower().endswith((*NETCDF_SUFFIXES, ".zarr.zip"))


class _Top(RasterFile):
    def failure(self, cause: str) -> Exception:
        if "not recognized" not in cause:
            return super().failure(cause)
        return InputError(  # GDAL says the same of both
            f"{self.name} holds no variable with rows and columns, or is cut short. "
            "Give a whole file with the scene's bands."
        )


class Container:
    def __init__(self, path: Path) -> None:
        check_name(path)
        self.path, self.is_zarr = path, path.suffix.lower() not in NETCDF_SUFFIXES
        self.address, self._inside = str(path if self.is_zarr else in_code_page(path)), ""
        if self.is_zarr and path.is_file():
            with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
                marks = [name for name in archive.namelist() if name.endswith(_ZARR_MARKS)]
                self._inside = min(marks, key=len, default="").rpartition("/")[0]
            self.address = f"/vsizip/{{{path}}}/{self._inside}".rstrip("/")
        options = {"LIST_ALL_ARRAYS": "YES"} if self.is_zarr else {}
        with closing(_Top(self.address, path.name, **options)) as top, top.opened() as file:
            self.variables, self._tags = _listed(file.tags(ns="SUBDATASETS")), file.tags()
            if file.count and (name := file.tags(1).get("NETCDF_VARNAME")):
                further = self._tags.get("NETCDF_DIM_EXTRA")
                self.variables = [
                    Variable(PurePosixPath("/", name), 3 + further.count(",") if further else 2)
                ]

    @cached_property
    def stamp(self) -> str:
        return file_stamp(self.path)

    def view(self, variable: PurePosixPath, x: int, y: int) -> RasterFile:
        return RasterFile(f"vrt://{self.address}?transpose={variable}:{x},{y}", self.path.name)

    def coordinates(self, group: PurePosixPath, names: Sequence[str]) -> tuple[str, NDArray[Any] | None]:
        """The first of these one-dimensional variables in the group or above it, and its name."""
        for place in (above / name for above in (group, *group.parents) for name in names):
            with suppress(InputError), closing(self.view(place, 0, 0)) as view, view.opened() as file:
                if file.height == file.count == 1:
                    return place.name, file.read(1)[0]
        return "", None

    def attributes(self, variable: PurePosixPath) -> dict[str, Any]:
        """Those of the groups above it and of its grid mapping, which GDAL's view leaves out."""
        if self.is_zarr:
            own = self._zarr_attributes(variable)
            mapping = variable.parent / str(own.get("grid_mapping", "spatial_ref"))
            above = map(self._zarr_attributes, (*reversed(variable.parents), mapping))
            return {key: value for each in (*above, own) for key, value in each.items()}
        tags = self._tags
        classic = RasterFile(
            f'NETCDF:"{self.address}":{variable if variable.parent.name else variable.name}', ""
        )
        with suppress(InputError), closing(classic), classic.opened() as file:
            tags = file.tags() | tags
        kept = ("#GeoTransform", "#crs_wkt", "#spatial_ref")
        found = {
            k.partition("#")[2]: v for k, v in tags.items() if k.startswith("NC_GLOBAL#") or k.endswith(kept)
        }
        return found if "crs_wkt" in found else self._unlinked_mapping | found

    @cached_property
    def _unlinked_mapping(self) -> dict[str, str]:
        """xarray can drop the attribute that names the grid mapping. HDF5's driver still sees it."""
        plain = RasterFile(str(self.path), "")
        plain.drivers = ["HDF5"]
        with suppress(InputError), closing(plain), plain.opened() as file:
            tags = file.tags().items()
            return {key: v for k, v in tags for key in ("crs_wkt", "GeoTransform") if k.endswith(f"_{key}")}
        return {}

    def _zarr_attributes(self, node: PurePosixPath) -> dict[str, Any]:
        root = self.path if self.path.is_dir() else zipfile.Path(self.path, f"{self._inside}/".lstrip("/"))
        for name, within in ((".zattrs", None), ("zarr.json", "attributes")):
            with suppress(OSError, KeyError, ValueError):
                fields = json.loads(root.joinpath(*node.parts[1:], name).read_bytes())
                return series.flattened(fields[within] if within else fields)
        return {}


class VariableSource(FileSource):
    """Its bands are the variable's planes, at every place on its further axes."""

    def __init__(self, container: Container, variable: Variable) -> None:
        self.path, self.folder, self._container = container.path, container.path.parent.name, container
        self.variable, self._flipped = variable.path, False
        x_name, x = container.coordinates(variable.path.parent, series.X_NAMES)
        _, y = container.coordinates(variable.path.parent, series.Y_NAMES)
        self._describe(self._upright_view(variable.dimensions, x, y))
        with closing(self._file), self.opened() as file:
            self.places = [_place(file.tags(number)) for number in file.indexes]
            """For each band, its label on each further axis."""
        attributes = container.attributes(variable.path) | dict(self.tags)
        self.tags = {key: str(value) for key, value in attributes.items()}
        self._apply(attributes)

        transform, shape = self.grid.affine, self.grid.shape.yx
        stored = series.stated_transform(attributes.get("GeoTransform"), gdal_order=True)
        declared = series.stated_transform(attributes.get("transform", attributes.get("proj:transform")))
        if x is not None and y is not None and (y.size, x.size) == shape:
            transform = series.transform_of(x, y, stored, declared, self.name)
        elif transform.is_identity:
            transform = stored or declared or transform
        # NetCDF's rows often run northwards, and GDAL and QGIS show such a file north-up.
        self._flipped = (
            not container.is_zarr and transform.e > 0 and not (transform.is_identity or transform.b)
        )
        if self._flipped:
            transform @= Affine(1, 0, 0, 0, -1, shape[0])
        crs = None if transform.is_identity else self.grid.crs or series.stated_crs(attributes, x_name)
        self.grid = GeoBox(shape, transform, crs)
        self.mask: VariableSource | None = None
        """The variable that says which pixels are valid, as in geogen's own files."""

    @property
    def stamp(self) -> str:
        return self._container.stamp

    def read(self, indexes: Sequence[int], window: Window) -> NDArray[Any]:
        if not self._flipped:
            return super().read(indexes, window)
        mirrored = window._replace(row=self.grid.height - window.row - window.height)
        return super().read(indexes, mirrored)[:, ::-1]

    def read_mask(self, window: Window) -> NDArray[np.bool_]:
        assert self.mask
        return self.mask.read([0], window)[0] != 0

    def close(self) -> None:
        super().close()
        if self.mask:
            self.mask.close()

    def _upright_view(self, dimensions: int, x: NDArray[Any] | None, y: NDArray[Any] | None) -> RasterFile:
        """With x across and y down, in whatever order the variable has its axes."""
        for across, down in permutations(reversed(range(dimensions)), 2):
            view = self._container.view(self.variable, across, down)
            with suppress(InputError), closing(view), view.opened() as file:
                further = _place(file.tags(1)).keys()
                if not (further & {*series.X_NAMES, *series.Y_NAMES} or _is_swapped(file, x, y)):
                    return view
        return self._container.view(self.variable, dimensions - 1, dimensions - 2)

    def _apply(self, attributes: dict[str, Any]) -> None:
        """What other conventions than CF say of the values."""
        first, whole = self.bands[0], np.dtype(self.dtypes[0]).kind != "f"
        scaling: dict[str, Any] = {}
        with suppress(ValueError, TypeError):
            if whole and (first.scale, first.offset) == (1, 0):
                scaling = {
                    "scale": float(attributes.get("scale_factor", 1)),
                    "offset": float(attributes.get("add_offset", 0)),
                }
            stated = next((attributes[key] for key in ("nodata", "_FillValue") if key in attributes), None)
            if stated is not None and (whole or self.nodata[0] is None):
                self.nodata = [float(stated)] * len(self.bands)
        flags = series.has_flags(attributes)
        self.bands = [replace(band, categorical=flags, **scaling) for band in self.bands]


def _is_swapped(file: DatasetReader, x: NDArray[Any] | None, y: NDArray[Any] | None) -> bool:
    if x is None or y is None or file.shape != (x.size, y.size):
        return False
    first = (file.transform @ (0.5, 0.5))[0]
    return x.size != y.size or (not file.transform.is_identity and abs(first - y[0]) < abs(first - x[0]))


def _listed(tags: dict[str, str]) -> list[Variable]:
    """The numeric ones with a plane. GDAL describes each as "[3x48x48] B02 (16-bit integer)"."""
    variables = []
    for key, name in tags.items():
        description = tags.get(key.replace("_NAME", "_DESC"), "") if key.endswith("_NAME") else ""
        shape = re.match(r"\[(\d+(?:x\d+)+)\]", description)
        if shape and re.search(r"(?i)(int|float|byte)[^(]*\)$", description):
            variables.append(Variable(PurePosixPath("/", name.rpartition('":')[2]), shape[1].count("x") + 1))
    return variables


def _place(tags: dict[str, str]) -> dict[str, Label]:
    return {
        found[1]: Label(int(index), *(tags.get(f"DIM_{found[1]}_{part}", "") for part in ("VALUE", "UNIT")))
        for key, index in tags.items()
        if (found := _AXIS_TAG.fullmatch(key))
    }
