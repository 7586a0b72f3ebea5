"""NetCDF and Zarr, written by GDAL, with one variable for each band and CF's attributes."""

import json
import re
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import rasterio.shutil
from rasterio.errors import RasterioIOError
from rasterio.io import DatasetReader

from geogen.core.formats import ZARR_INDEX
from geogen.core.progress import Progress
from geogen.core.windows_names import in_code_page
from geogen.mosaic.job import Band, Patch, Raster, Window
from geogen.mosaic.windows import split
from geogen.mosaic.write.cog import BLOCK
from geogen.mosaic.write.drafts import Draft

_RESERVED = {"x", "y", "lat", "lon", "crs", "spatial_ref"}
_MASK = Band("valid", categorical=True, classes={0: "gap", 1: "valid"})


class _KeptCase(str):
    """An option's value, which rasterio would put in capitals."""

    def __str__(self) -> str:
        return self

    def upper(self) -> str:
        return self


def write_netcdf(draft: Draft, path: Path, progress: Progress) -> None:
    # GDAL would take text in braces for a list.
    tags = {
        f"NC_GLOBAL#{_identifier(key)}": f"{value} " if value.startswith("{") else value
        for key, value in draft.raster.tags.items()
    }
    options = {"format": "NC4", "compress": "DEFLATE", "write_bottomup": False, "write_gdal_history": False}
    variables = _variables(replace(draft, raster=replace(draft.raster, tags=tags)), path.parent, progress)
    stack, first, roots = path.with_name("stack.vrt"), in_code_page(path.parent) / "unchecked.nc4", []
    for variable in variables.values():
        rasterio.shutil.copy(variable.path, stack, driver="VRT")
        roots.append(ElementTree.parse(stack).getroot())
    roots[0].extend(band for root in roots[1:] for band in root.iter("VRTRasterBand"))
    for number, band in enumerate(roots[0].iter("VRTRasterBand"), 1):
        band.set("band", str(number))
    ElementTree.ElementTree(roots[0]).write(stack, encoding="utf-8")
    progress("Writing", 0, len(variables))
    with rasterio.Env(GDAL_PAM_ENABLED=False):
        rasterio.shutil.copy(
            stack, first, driver="netCDF", band_names=_KeptCase(",".join(variables)), **options
        )
    # HDF5 keeps in memory what it failed to write, and would read it from there.
    shutil.copyfile(first, path)
    for done, (name, variable) in enumerate(variables.items(), 1):
        _check_written(variable, f'NETCDF:"{in_code_page(path)}":{name}')
        progress("Writing", done, len(variables))


def write_zarr(draft: Draft, path: Path, progress: Progress) -> None:
    variables = _variables(draft, path.parent, progress)
    options = {"driver": "Zarr", "format": "ZARR_V2", "compress": "ZLIB", "zlib_level": 1}
    for done, (name, variable) in enumerate(variables.items()):
        progress("Writing", done, len(variables))
        shape = ",".join(str(min(side, BLOCK)) for side in variable.raster.grid.shape.yx)
        with rasterio.Env(GDAL_PAM_ENABLED=False):
            rasterio.shutil.copy(
                variable.path,
                path,
                array_name=_KeptCase(name),
                blocksize=shape,
                append_subdataset=done > 0,
                **options,
            )
        _check_written(variable, path / name)
    _describe_zarr(path, draft.raster, {name: variable.raster for name, variable in variables.items()})


def _variables(draft: Draft, folder: Path, progress: Progress) -> dict[str, Draft]:
    """A draft for each band and for the mask, north up: GDAL misplaces a NetCDF file that is not."""
    source, grid = draft.raster, draft.raster.grid
    flipped = grid.affine.e > 0
    rasters: dict[str, Raster] = {}
    for number, band in enumerate((*source.bands, *[_MASK] * source.masked), 1):
        name = _identifier(band.name or f"band_{number}")
        while name.lower() in _RESERVED | set(map(str.lower, rasters)):
            name += f"_{number}"
        tags = {"long_name": band.name or name}
        if band.units:
            tags["units"] = band.units
        if band.classes:
            tags["flag_values"] = f"{{{','.join(map(str, band.classes))}}}"
            tags["flag_meanings"] = " ".join(map(_identifier, band.classes.values()))
        bare = Band(band.name, band.scale, band.offset, band.units, tags, categorical=True)
        dtype, nodata = ("uint8", None) if band is _MASK else (source.dtype, source.nodata)
        if nodata is None and np.dtype(dtype).kind == "f":
            nodata = np.nan  # or GDAL would read NaN as its own fill value
        rasters[name] = Raster(grid.flipy() if flipped else grid, dtype, (bare,), nodata, tags=source.tags)

    def read(file: DatasetReader, part: Window) -> list[Patch]:
        window = (part._replace(row=grid.height - part.row - part.height) if flipped else part).ranges
        planes = list(file.read(window=window))
        if source.masked:
            planes.append(np.minimum(file.read_masks(1, window=window), 1))
        return [Patch(plane[None, ::-1] if flipped else plane[None]) for plane in planes]

    return dict(zip(rasters, draft.rewritten(list(rasters.values()), read, folder, progress), strict=True))


def _check_written(variable: Draft, address: str | Path) -> None:
    """Neither driver reports a full disk."""
    with suppress(RasterioIOError), rasterio.open(variable.path) as source, rasterio.open(address) as written:
        for part in split(variable.raster.whole, BLOCK).values():
            meant, found = (file.read(window=part.ranges) for file in (source, written))
            if not ((meant == found) | np.isnan(meant)).all():
                break
        else:
            return
    raise RasterioIOError("it does not read back as it was written")


def _identifier(name: str) -> str:
    return re.sub(r"^(?=[\d_])", "v", re.sub(r"\W", "_", name, flags=re.ASCII))[:100]


def _describe_zarr(path: Path, source: Raster, variables: dict[str, Raster]) -> None:
    """GDAL names the axes and the CRS in its own way. With CF's attributes too, xarray finds them."""
    crs = source.grid.crs
    assert crs
    entries: dict[str, dict[str, Any]] = {".zgroup": {"zarr_format": 2}}
    for axis in "xy":
        (path / axis.upper()).rename(path / axis)
        known = next((facts for facts in crs.proj.cs_to_cf() if facts["axis"] == axis.upper()), {})
        entries[f"{axis}/.zattrs"] = {"_ARRAY_DIMENSIONS": [axis], **known}
    for name, raster in variables.items():
        written = json.loads((path / name / ".zattrs").read_bytes())
        attributes = {key: written[key] for key in ("_CRS", "scale_factor", "add_offset") if key in written}
        attributes |= raster.bands[0].tags
        if "flag_values" in attributes:
            attributes["flag_values"] = json.loads(f"[{attributes['flag_values'][1:-1]}]")
        placed = {
            "_ARRAY_DIMENSIONS": ["y", "x"],
            "grid_mapping": "spatial_ref",
            "coordinates": "spatial_ref",
        }
        entries[f"{name}/.zattrs"] = placed | attributes
    arrays = ["x", "y", *variables]
    entries |= {f"{name}/.zarray": json.loads((path / name / ".zarray").read_bytes()) for name in arrays}
    entries["spatial_ref/.zarray"] = entries["x/.zarray"] | {"shape": [], "chunks": []}
    entries["spatial_ref/.zattrs"] = {"_ARRAY_DIMENSIONS": [], "crs_wkt": crs.wkt, "spatial_ref": crs.wkt}
    listed = " ".join([*arrays, "spatial_ref"])  # which proves, when it is replaced, that all is geogen's
    entries[".zattrs"] = {**source.tags, "Conventions": "CF-1.8", "GEOGEN_ARRAYS": listed}
    for name, entry in {**entries, ZARR_INDEX: {"zarr_consolidated_format": 1, "metadata": entries}}.items():
        (path / name).parent.mkdir(exist_ok=True)
        (path / name).write_text(json.dumps(entry, indent=1), encoding="ascii")
