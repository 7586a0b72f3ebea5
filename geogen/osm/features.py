"""Tagged geometries from any source, reduced to the same few drawable features."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import shapely
from numpy.typing import NDArray

from geogen.landcover import COVER_INDEX
from geogen.osm.hashing import mix
from geogen.osm.tags import Look

_BATCH = 20_000
_OSM_DECIMALS = 7
_DEGREE_METRES = 111_320.0


@dataclass(frozen=True)
class Features:
    """Columns with one row a feature. Geometries are valid, single-part and in degrees."""

    geometries: NDArray[np.object_]
    kinds: NDArray[np.object_]
    covers: NDArray[np.int64]
    widths: NDArray[np.float64]
    levels: NDArray[np.int64]
    keys: NDArray[np.int64]
    areas: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.geometries)

    def __getitem__(self, rows: NDArray[np.bool_ | np.int64]) -> "Features":
        return Features(*(column[rows] for column in vars(self).values()))


def in_batches(shapes: Iterable[tuple[Look, bytes | str]]) -> Iterator[Features]:
    """Features from looks paired with WKB."""
    shapes = iter(shapes)
    while batch := list(islice(shapes, _BATCH)):
        looks, wkb = zip(*batch, strict=True)
        yield features_from(looks, shapely.from_wkb(np.array(wkb, object), on_invalid="fix"))


def features_from(looks: Iterable[Look], geometries: NDArray[np.object_]) -> Features:
    kinds, cover_names, widths, levels = zip(*looks, strict=True)
    # OSM's own precision, so that a round trip through another CRS or format changes nothing.
    geometries = shapely.transform(geometries, lambda lonlat: lonlat.round(_OSM_DECIMALS))
    broken = (shapely.get_dimensions(geometries) == 2) & ~shapely.is_valid(geometries)
    geometries[broken] = shapely.make_valid(geometries[broken], method="structure", keep_collapsed=False)
    parts, rows = shapely.get_parts(geometries, return_index=True)
    present = ~shapely.is_empty(parts)
    parts, rows = shapely.orient_polygons(parts[present]), rows[present]

    covers = np.array([COVER_INDEX[name] for name in cover_names])[rows]
    bounds = shapely.bounds(parts)
    areas = shapely.area(parts) * _DEGREE_METRES**2 * np.cos(np.radians((bounds[:, 1] + bounds[:, 3]) / 2))
    keys = mix(covers, *np.rint(bounds.T * 10**_OSM_DECIMALS).astype(np.int64)).astype(np.int64) * (areas > 0)
    kind_column = np.array(kinds, object)[rows]
    return Features(
        parts, kind_column, covers, np.array(widths)[rows], np.array(levels)[rows], keys, areas.round(1)
    )
