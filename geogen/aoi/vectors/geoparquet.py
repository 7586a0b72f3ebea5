"""GeoParquet, through pyarrow: the GDAL in pyogrio's wheels has no driver for it."""

import json
from collections.abc import Iterator
from pathlib import Path

import geopandas
import numpy as np
import pyarrow.dataset
import shapely

from geogen.aoi.boxes import Bounds
from geogen.aoi.vectors.layer import BATCH_ROWS, Batch, Layer


def parquet_layer(files: list[Path]) -> Layer:
    """Several files are the parts of one table."""
    table = pyarrow.dataset.dataset(list(map(str, files)), format="parquet")
    geo = json.loads((table.schema.metadata or {}).get(b"geo", "{}"))
    column = geo.get("primary_column", "geometry")
    if column not in table.schema.names:
        raise ValueError("it has no geometry column")
    about = geo.get("columns", {}).get(column, {})

    def read(fields: list[str], box: Bounds | None) -> Iterator[Batch]:
        if about.get("encoding", "WKB") != "WKB":
            for file in files:
                frame = geopandas.read_parquet(file, columns=[column, *fields])
                yield Batch(np.asarray(frame.geometry), {name: frame[name].tolist() for name in fields})
            return
        near = None
        if box and "bbox" in table.schema.names and pyarrow.types.is_struct(table.schema.field("bbox").type):
            xmin, ymin, xmax, ymax = (
                pyarrow.dataset.field("bbox", name) for name in ("xmin", "ymin", "xmax", "ymax")
            )
            near = (xmax >= box[0]) & (ymax >= box[1]) & (xmin <= box[2]) & (ymin <= box[3])
        for rows in table.to_batches(columns=[column, *fields], filter=near, batch_size=BATCH_ROWS):
            shapes = shapely.from_wkb(np.array(rows[column].to_pylist(), object), "fix")
            yield Batch(shapes, {name: rows[name].to_pylist() for name in fields})

    fields = [name for name in table.schema.names if name != column]
    extent = about.get("bbox", ()) if len(files) == 1 else ()
    crs = about.get("crs", "OGC:CRS84")
    return Layer(files[0].stem, fields, crs, read, tuple(extent) if len(extent) == 4 else None)
