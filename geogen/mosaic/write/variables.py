"""NetCDF and Zarr, written by GDAL, with one variable for each band and CF's attributes."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import rasterio.shutil
from rasterio.io import DatasetReader

from geogen.core.formats import ZARR_INDEX
from geogen.core.progress import Progress
from geogen.mosaic.job import Band, Patch, Raster, Window
from geogen.mosaic.write.drafts import Draft, ranges
from geogen.mosaic.write.tiff import TILE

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
    stack, roots = path.with_name("stack.vrt"), []
    for variable in variables.values():
        rasterio.shutil.copy(variable.path, stack, driver="VRT")
        roots.append(ElementTree.parse(stack).getroot())
    roots[0].extend(band for root in roots[1:] for band in root.iter("VRTRasterBand"))
    for number, band in enumerate(roots[0].iter("VRTRasterBand"), 1):
        band.set("band", str(number))
    ElementTree.ElementTree(roots[0]).write(stack, encoding="utf-8")
    progress("Writing", 0, 1)
    with rasterio.Env(GDAL_PAM_ENABLED=False):
        rasterio.shutil.copy(
            stack, path, driver="netCDF", band_names=_KeptCase(",".join(variables)), **options
        )
    progress("Writing", 1, 1)


def write_zarr(draft: Draft, path: Path, progress: Progress) -> None:
    variables = _variables(draft, path.parent, progress)
    options = {"driver": "Zarr", "format": "ZARR_V2", "compress": "ZLIB", "zlib_level": 1}
    for done, (name, variable) in enumerate(variables.items()):
        progress("Writing", done, len(variables))
        shape = ",".join(str(min(side, 4 * TILE)) for side in variable.raster.grid.shape.yx)
        with rasterio.Env(GDAL_PAM_ENABLED=False):
            rasterio.shutil.copy(
                variable.path,
                path,
                array_name=_KeptCase(name),
                blocksize=shape,
                append_subdataset=done > 0,
                **options,
            )
    _describe_zarr(path, draft.raster, {name: variable.raster for name, variable in variables.items()})


def _variables(draft: Draft, folder: Path, progress: Progress) -> dict[str, Draft]:
    """A draft for each band and for the mask, north up: GDAL misplaces a NetCDF file that is not."""
    source, grid = draft.raster, draft.raster.grid
    flipped = grid.crs is not None and grid.affine.e > 0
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
        rasters[name] = Raster(grid.flipy() if flipped else grid, dtype, (bare,), nodata, tags=source.tags)

    def read(file: DatasetReader, part: Window) -> list[Patch]:
        window = ranges(part._replace(row=grid.height - part.row - part.height) if flipped else part)
        planes = list(file.read(window=window))
        if source.masked:
            planes.append(np.minimum(file.read_masks(1, window=window), 1))
        return [Patch(plane[None, ::-1] if flipped else plane[None]) for plane in planes]

    return dict(zip(rasters, draft.rewritten(list(rasters.values()), read, folder, progress), strict=True))


def _identifier(name: str) -> str:
    return re.sub(r"^(?=[\d_])", "v", re.sub(r"\W", "_", name, flags=re.ASCII))[:100]


def _describe_zarr(path: Path, source: Raster, variables: dict[str, Raster]) -> None:
    """GDAL names the axes and the CRS in its own way. With CF's attributes too, xarray finds them."""
    entries: dict[str, dict[str, Any]] = {".zgroup": {"zarr_format": 2}}
    crs, axes = source.grid.crs, [axis for axis in "XY" if (path / axis).is_dir()]
    for axis in axes:
        (path / axis).rename(path / axis.lower())
        known = [facts for facts in crs.proj.cs_to_cf() if facts["axis"] == axis] if crs else []
        entries[f"{axis.lower()}/.zattrs"] = {"_ARRAY_DIMENSIONS": [axis.lower()], **(known or [{}])[0]}
    for name, raster in variables.items():
        (band,), written = raster.bands, json.loads((path / name / ".zattrs").read_bytes())
        attributes = {key: written[key] for key in ("_CRS", "scale_factor", "add_offset") if key in written}
        attributes |= band.tags
        if "flag_values" in attributes:
            attributes["flag_values"] = json.loads(f"[{band.tags['flag_values'][1:-1]}]")
        entries[f"{name}/.zattrs"] = {"_ARRAY_DIMENSIONS": ["y", "x"], **attributes}
        if crs:
            entries[f"{name}/.zattrs"] |= {"grid_mapping": "spatial_ref", "coordinates": "spatial_ref"}
    arrays = [*map(str.lower, axes), *variables]
    entries |= {f"{name}/.zarray": json.loads((path / name / ".zarray").read_bytes()) for name in arrays}
    if crs:
        arrays.append("spatial_ref")
        scalar = {"shape": [], "chunks": [], "dtype": "<i4", "fill_value": 0, "compressor": None}
        entries["spatial_ref/.zarray"] = entries[f"{arrays[0]}/.zarray"] | scalar
        entries["spatial_ref/.zattrs"] = {"_ARRAY_DIMENSIONS": [], "crs_wkt": crs.wkt, "spatial_ref": crs.wkt}
    entries[".zattrs"] = {**source.tags, "Conventions": "CF-1.8", "GEOGEN_ARRAYS": " ".join(arrays)}
    for name, entry in {**entries, ZARR_INDEX: {"zarr_consolidated_format": 1, "metadata": entries}}.items():
        (path / name).parent.mkdir(exist_ok=True)
        (path / name).write_text(json.dumps(entry, indent=1), encoding="ascii")
