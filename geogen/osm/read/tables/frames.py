"""Data frames and graphs, saved in the cache, where workers read them like any other file."""

import hashlib
import json
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import geopandas
import numpy as np

from geogen.errors import InputError
from geogen.osm.cached import entry, made_once
from geogen.osm.read.tables.graphs import edge_table
from geogen.osm.read.tables.rows import is_read


def saved(given: Any, option: str) -> tuple[Path, str]:
    """A GeoParquet file that is named after its content, and a name for messages."""
    if hasattr(given, "edges") and hasattr(given, "graph"):
        name, crs = "the graph", given.graph.get("crs")
        shapes, columns = edge_table(given, name)
    elif isinstance(given, geopandas.GeoDataFrame | geopandas.GeoSeries) and hasattr(given, "geometry"):
        name, crs, shapes = "the GeoDataFrame", given.crs, np.asarray(given.geometry)
        # osmnx keeps ids in the index.
        columns = {
            key: given.index.get_level_values(key).tolist() for key in filter(is_read, given.index.names)
        }
        if isinstance(given, geopandas.GeoDataFrame):
            columns |= {key: values.tolist() for key, values in given.items() if is_read(key)}
    else:
        raise InputError(
            f"`{option.removeprefix('--')}` takes a path, a GeoDataFrame or an osmnx graph, "
            f"and was given a {type(given).__name__}."
        )
    texts = {str(key): list(map(_text, values)) for key, values in columns.items()}
    geopandas.GeoDataFrame(texts, geometry=shapes, crs=crs).to_parquet(content := BytesIO(), index=False)
    path = entry(hashlib.sha256(content.getbuffer()).hexdigest(), suffix=".parquet")
    made_once(lambda scratch: scratch.write_bytes(content.getbuffer()), path)
    return path, name


def _text(value: Any) -> str | None:
    """A column may mix words, numbers and lists, which Parquet cannot."""
    if isinstance(value, Mapping | list | tuple | np.ndarray):
        return json.dumps(value.tolist() if isinstance(value, np.ndarray) else value, default=str)
    return None if str(value) in ("None", "nan", "<NA>") else str(value)
