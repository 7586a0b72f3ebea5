"""Read OSM features from GeoJSON, GeoPackage and other vector files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely

from geogen.osm.features import Features, features_from
from geogen.osm.tags import KEYS, area_look, line_look, point_look


def read_vectors(path: Path) -> Iterator[Features]:
    from pyogrio import raw

    meta, _, wkb, columns = raw.read(path, columns=list(KEYS), force_2d=True)
    geometries = shapely.from_wkb(wkb, on_invalid="fix")
    shapes = []
    for geometry, dimension, *values in zip(
        geometries, shapely.get_dimensions(geometries), *columns, strict=True
    ):
        tags = {
            key: str(value)
            for key, value in zip(meta["fields"], values, strict=True)
            if value and value == value
        }
        if look := (point_look, line_look, area_look)[dimension](tags):
            shapes.append((look, geometry))
    looks, drawn = zip(*shapes, strict=True)
    yield features_from(looks, np.array(drawn, object))
