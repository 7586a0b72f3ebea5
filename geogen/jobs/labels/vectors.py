"""The drawn features, written a window at a time."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.parquet
import pyogrio
import shapely
from numpy.typing import NDArray
from odc.geo import CRS
from odc.geo.geobox import GeoBox

from geogen.aoi.projections import WGS84
from geogen.core.files import writing
from geogen.core.footprints import Footprints
from geogen.core.landcover import COVER_INDEX, COVERS
from geogen.jobs.labels.files import VECTOR_DRIVERS
from geogen.osm.draw.vectors import Vectors

_NAMES = np.array([cover.name for cover in COVERS], object)
_IS_GROUND = np.array([cover.kind == "ground" for cover in COVERS])
_FIELDS: dict[str, Any] = {
    "cover": pyarrow.string(),
    "value": pyarrow.int32(),
    "id": pyarrow.string(),
    "origin": pyarrow.string(),
    "height": pyarrow.float64(),
}

type Columns = dict[str, NDArray[Any]]
"""One row a feature: `geometry`, `serial`, and the fields of the file."""


def columns_of(vectors: Vectors) -> Columns:
    """Less whatever of the map lies beneath an added feature."""
    shapes, added = vectors.geometries.copy(), vectors.geometries[vectors.added]
    mapped = np.flatnonzero(~vectors.added & ~vectors.invented)
    for row, above in shapely.STRtree(added).query(shapes[mapped], "intersects").T:
        shapes[mapped[row]] = shapely.make_valid(shapes[mapped[row]]) - shapely.make_valid(added[above])
    return {
        "geometry": shapes,
        "serial": vectors.serials,
        "value": vectors.covers,
        "id": np.where(vectors.ids == "", None, vectors.ids),  # type: ignore[call-overload]
        "origin": np.where(vectors.invented, "invented", "mapped"),
        "change": np.where(vectors.added | vectors.invented, "added", "none"),
        "height": np.where(vectors.heights > 0, vectors.heights, np.nan),
    }


def found_columns(found: Footprints, geobox: GeoBox, around: Vectors) -> Columns:
    """The buildings that a scene gave a window, less the roads, water and buildings that keep their place."""
    down, across = np.moveaxis(found.corners(), -1, 0)
    outlines = shapely.polygons(np.stack(geobox.pix2wld(across, down), -1))
    kept = around.geometries[~_IS_GROUND[around.covers]]
    for building, other in shapely.STRtree(kept).query(outlines, "intersects").T:
        outlines[building] -= kept[other]
    count = len(outlines)
    return {
        "geometry": outlines,
        "serial": found.keys,
        "value": np.full(count, COVER_INDEX["building"]),
        "id": np.full(count, None),
        "origin": np.full(count, "invented"),
        "height": np.full(count, np.nan),
    }


def meeting(columns: Columns, outline: shapely.Geometry) -> Columns:
    return rows(columns, shapely.intersects(outline, columns["geometry"]))


def write_features(
    path: Path,
    windows: Iterable[Columns],
    outline: shapely.Geometry,
    crs: tuple[CRS, CRS],
    tags: Mapping[str, str],
    texts: Iterable[str] = (),
) -> None:
    """Each feature once, cut to `outline`, moved from the first CRS to the second. `texts` adds fields."""
    driver = VECTOR_DRIVERS[path.suffix.lower()]
    own, target = crs[0], WGS84 if driver == "GeoJSON" else crs[1]
    fields = _FIELDS | dict.fromkeys(texts, pyarrow.string()) | {"geometry": pyarrow.binary()}
    schema, written = pyarrow.schema(fields), set[int]()
    shapely.prepare(outline)

    def batch(columns: Columns) -> pyarrow.RecordBatch:
        serials = columns["serial"].tolist()
        columns = rows(columns, np.array([serial not in written for serial in serials], bool))
        written.update(serials)
        shapes = _polygons_within(columns["geometry"], outline)
        if target != own:
            shapes = shapely.transform(shapes, own.transformer_to_crs(target), interleaved=False)
        columns |= {
            "geometry": shapely.to_wkb(shapely.orient_polygons(shapes)),
            "cover": _NAMES[columns["value"]],
        }
        columns = rows(columns, ~shapely.is_missing(shapes))
        arrays = [pyarrow.array(columns[name], kind, from_pandas=True) for name, kind in fields.items()]
        return pyarrow.record_batch(arrays, schema=schema)

    with writing(path):
        if driver == "Parquet":
            _write_parquet(path, schema, map(batch, windows), target, tags)
        else:
            pyogrio.write_arrow(
                pyarrow.RecordBatchReader.from_batches(schema, map(batch, windows)),
                path,
                driver=driver,
                geometry_name="geometry",
                geometry_type="MultiPolygon",
                crs=target.wkt,
                layer_metadata=dict(tags) if driver in ("GPKG", "FlatGeobuf") else None,
            )


def rows(columns: Columns, kept: NDArray[np.bool_]) -> Columns:
    return {name: column[kept] for name, column in columns.items()}


def _polygons_within(shapes: NDArray[np.object_], outline: shapely.Geometry) -> NDArray[np.object_]:
    """Each as a multipolygon, or None if nothing is left of it."""
    shapes = shapely.make_valid(shapes, method="structure", keep_collapsed=False)
    crossing = ~shapely.contains(outline, shapes)
    shapes[crossing] = shapely.intersection(shapes[crossing], outline)
    parts, owners = shapely.get_parts(shapes, return_index=True)
    kept = shapely.area(parts) > 0
    result = np.full(len(shapes), None)
    return shapely.multipolygons(parts[kept], indices=owners[kept], out=result) if kept.any() else result


def _write_parquet(
    path: Path,
    schema: pyarrow.Schema,
    batches: Iterable[pyarrow.RecordBatch],
    crs: CRS,
    tags: Mapping[str, str],
) -> None:
    """GeoParquet. pyogrio's GDAL has no driver for it, and geopandas wants every feature in memory."""
    column = {"encoding": "WKB", "geometry_types": ["MultiPolygon"], "crs": crs.proj.to_json_dict()}
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
    with pyarrow.parquet.ParquetWriter(path, schema.with_metadata({**tags, "geo": json.dumps(geo)})) as file:
        for each in batches:
            file.write_batch(each)
