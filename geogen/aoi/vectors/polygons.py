"""The polygons of a vector file or table, as one shape."""

import logging
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from odc.geo import Geometry

from geogen.aoi.given import Vectors
from geogen.aoi.projections import read_crs, unwrapped
from geogen.aoi.vectors.files import check_one, open_layers
from geogen.aoi.vectors.layer import file_and_layer
from geogen.errors import InputError

log = logging.getLogger("geogen")


def read_polygons(aoi: Vectors) -> tuple[Geometry, str]:
    """The union of the polygons, and a name for it."""
    if isinstance(aoi, str | PathLike):
        path, layer = file_and_layer(aoi)
        name = path.name
        polygons, crs = _file_polygons(path, layer)
    elif hasattr(aoi, "geometry"):
        name = "the table given"
        polygons, crs = _area_parts(np.asarray(aoi.geometry), aoi.crs, name), aoi.crs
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


def _file_polygons(path: Path, chosen: str) -> tuple[NDArray[Any], Any]:
    if not path.exists():
        raise InputError(f"There is no file {path}. Check the path given to --aoi.")
    found = {}
    with open_layers(path, chosen, "--aoi") as layers:
        for layer in layers:
            shapes = np.concatenate([np.empty(0), *(batch.shapes for batch in layer.read([], None))])
            if (parts := _area_parts(shapes, layer.crs, path.name)).size:
                found[layer.name] = parts, layer.crs
                if lost := shapely.is_missing(shapes).sum():
                    log.warning(f"{lost} feature(s) of {path.name} have no readable shape, and are left out.")
    check_one(list(found), path, "--aoi ")
    return next(iter(found.values()), (np.empty(0), None))


def _area_parts(shapes: NDArray[Any], crs: Any, name: str) -> NDArray[Any]:
    return polygon_parts(unwrapped(shapes, read_crs(crs, name)) if crs else shapes)


def _checked(shape: Geometry, name: str) -> Geometry:
    assert shape.crs is not None
    west, south, east, north = shape.boundingbox
    if shape.crs.geographic and (max(-west, east) > 360 or max(-south, north) > 90):
        raise InputError(
            f"The coordinates of {name} should be degrees of longitude and latitude, and are not: they are "
            "swapped or projected. Save it again with its true coordinate system."
        )
    return shape
