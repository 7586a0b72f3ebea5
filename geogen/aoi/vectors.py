"""The polygons of a vector file or table, as one shape."""

import logging
import warnings
import zipfile
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from numpy.typing import NDArray
from odc.geo import Geometry

from geogen.aoi.projections import read_crs
from geogen.errors import InputError

if TYPE_CHECKING:
    from geogen.aoi.area import Vectors

log = logging.getLogger("geogen")


def read_polygons(aoi: "Vectors") -> tuple[Geometry, str]:
    """The union of the polygons, and a name for it. `FILE|layername=NAME` picks a layer, as in QGIS."""
    if isinstance(aoi, str | PathLike):
        file, _, layer = fspath(aoi).partition("|layername=")
        path = Path(file).expanduser()
        name = path.name
        polygons, crs = _file_polygons(path, layer)
    elif hasattr(aoi, "geometry"):
        name = "the table given"
        polygons, crs = polygon_parts(np.asarray(aoi.geometry)), aoi.crs
    else:
        raise InputError(
            "`aoi` takes a path, a GeoDataFrame or a GeoSeries, which carry a coordinate system."
        )
    if not polygons.size:
        raise InputError(
            f"There is no readable polygon in {name}. Buffer points or lines into one, or use --bbox."
        )
    if not crs:
        raise InputError(
            f"The coordinate system of {name} is missing. Set it (a shapefile needs its .prj), "
            "or name the area with --bbox."
        )
    return _checked(Geometry(shapely.union_all(polygons), read_crs(crs, name)), name), f"the area of {name}"


def polygon_parts(shapes: NDArray[Any]) -> NDArray[Any]:
    """Valid, flat polygons: self-crossing rings are mended, and points and lines left out."""
    if not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise InputError("The area's outline has a coordinate that is not a number. Mend it, or use --bbox.")
    parts = shapely.make_valid(shapely.force_2d(shapes), method="structure", keep_collapsed=False)
    while (shapely.get_type_id(parts) > shapely.GeometryType.POLYGON).any():
        parts = shapely.get_parts(parts)
    return parts[shapely.area(parts) > 0]


def _file_polygons(path: Path, layer: str) -> tuple[NDArray[Any], str | None]:
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    if not path.exists():
        raise InputError(f"There is no file {path}. Check the path given to --aoi.")
    found = {}
    try:
        source = _gdal_name(path)
        with warnings.catch_warnings(action="ignore"):  # GDAL remarks on the heights and rings that we mend
            for name in [layer] if layer else [name for name, kind in pyogrio.list_layers(source) if kind]:
                # Field names are not used, and Latin-1 decodes whatever bytes they have.
                meta, _, shapes, _ = pyogrio.raw.read(source, layer=name, columns=[], encoding="latin1")
                if shapes is not None and (parts := polygon_parts(shapely.from_wkb(shapes, "fix"))).size:
                    found[name] = parts, meta["crs"]
                    if lost := sum(shape is None for shape in shapes):
                        log.warning(
                            f"{lost} feature(s) of {path.name} have no readable shape, and are left out."
                        )
    except (DataSourceError, DataLayerError, zipfile.BadZipFile, EOFError) as error:
        cause = str(error).partition("; It might help")[0].strip().rstrip(".")
        raise InputError(
            f"{path} cannot be read as a vector file ({cause}). "
            "Give --aoi a whole GeoJSON, GeoPackage or shapefile."
        ) from error
    if len(found) > 1:
        raise InputError(
            f"{path} has polygons in several layers: {', '.join(found)}. "
            f'Choose one with --aoi "{path}|layername={next(iter(found))}".'
        )
    return next(iter(found.values()), (np.empty(0), None))


def _gdal_name(path: Path) -> str:
    if path.suffix.lower() == ".shp":
        # GDAL reads the lost shapes of a cut shapefile as empty ones. Its header gives its length, in words.
        with path.open("rb") as file:
            if 2 * int.from_bytes(file.read(28)[24:]) > path.stat().st_size:
                raise EOFError("it is cut short")
    if path.suffix.lower() == ".zip":
        # GDAL looks only at the top of an archive, and people zip the folder.
        with zipfile.ZipFile(path) as archive:
            members = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
        folders = {name.rpartition("/")[0] for name in members if name.lower().endswith(".shp")}
        if len(folders) == 1:
            return f"/vsizip/{path.absolute().as_posix()}/{folders.pop()}"
    return str(path)


def _checked(shape: Geometry, name: str) -> Geometry:
    assert shape.crs is not None
    west, south, east, north = shape.boundingbox
    if shape.crs.geographic and (max(-west, east) > 360 or max(-south, north) > 90):
        raise InputError(
            f"The coordinates of {name} should be degrees of longitude and latitude, and are not: they are "
            "swapped or projected. Save it again with its true coordinate system."
        )
    return shape
