"""The polygons of a vector file or table, as one shape."""

import logging
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from odc.geo import Geometry

from geogen.aoi.given import Vectors
from geogen.aoi.projections import read_crs
from geogen.aoi.vector_files import reading_vectors
from geogen.errors import InputError

log = logging.getLogger("geogen")


def read_polygons(aoi: Vectors) -> tuple[Geometry, str]:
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

    if not path.exists():
        raise InputError(f"There is no file {path}. Check the path given to --aoi.")
    found = {}
    next_step = "Give --aoi a whole GeoJSON, GeoPackage or shapefile."
    with reading_vectors(path, "cannot be read as a vector file", next_step) as source:
        for name in [layer] if layer else [name for name, kind in pyogrio.list_layers(source) if kind]:
            # Field names are not used, and Latin-1 decodes whatever bytes they have.
            meta, _, shapes, _ = pyogrio.raw.read(source, layer=name, columns=[], encoding="latin1")
            if shapes is not None and (parts := polygon_parts(shapely.from_wkb(shapes, "fix"))).size:
                found[name] = parts, meta["crs"]
                if lost := sum(shape is None for shape in shapes):
                    log.warning(f"{lost} feature(s) of {path.name} have no readable shape, and are left out.")
    if len(found) > 1:
        raise InputError(
            f"{path} has polygons in several layers: {', '.join(found)}. "
            f'Choose one with --aoi "{path}|layername={next(iter(found))}".'
        )
    return next(iter(found.values()), (np.empty(0), None))


def _checked(shape: Geometry, name: str) -> Geometry:
    assert shape.crs is not None
    west, south, east, north = shape.boundingbox
    if shape.crs.geographic and (max(-west, east) > 360 or max(-south, north) > 90):
        raise InputError(
            f"The coordinates of {name} should be degrees of longitude and latitude, and are not: they are "
            "swapped or projected. Save it again with its true coordinate system."
        )
    return shape
