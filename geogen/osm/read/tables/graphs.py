"""osmnx's street networks, live or saved as GraphML."""

from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np
import shapely

from geogen.aoi.vectors.layer import Batch, Layer
from geogen.aoi.vectors.packing import opened
from geogen.errors import InputError
from geogen.osm.given import Graph
from geogen.osm.read.tables.rows import Row, is_read


def edge_table(graph: Graph, name: str) -> Batch:
    """An edge that has no geometry runs straight between its nodes."""
    shapes, rows = [], []
    try:
        for *ends, edge in graph.edges(data=True):
            shape = edge.get("geometry") or shapely.LineString(
                [[float(graph.nodes[end][axis]) for axis in "xy"] for end in ends]
            )
            shapes.append(shapely.from_wkt(shape) if isinstance(shape, str) else shape)
            rows.append(edge)
    except KeyError:
        raise InputError(f"The nodes of {name} have no x and y. Give a graph that osmnx made.") from None
    keys = sorted(filter(is_read, {key for row in rows for key in row}))
    return Batch(np.array(shapes, object), {key: [row.get(key) for row in rows] for key in keys})


def graphml_layer(path: Path) -> Layer:
    import networkx

    with opened(path) as (content, _):
        try:
            graph = networkx.read_graphml(content, force_multigraph=True)
        except (ParseError, networkx.NetworkXError) as error:
            raise InputError(f"{path} is cut short or damaged ({error}). Save it again.") from error
    edges = edge_table(graph, path.name)
    return Layer("edges", list(edges.columns), graph.graph.get("crs"), lambda fields, box: iter([edges]))


def joined_edge_tags(row: Row) -> dict[str, str]:
    """osmnx marks an edge as a tunnel if any of the ways that it joined is one.

    Of three ways or more, most are in the open. A passage is covered by its building anyway.
    """
    ways = str(row.values.get("osmid")).count(",") + 1
    if ways > 2 or (ways == 2 and row.tags.get("tunnel") == "building_passage"):
        return row.tags | {"tunnel": "no"}
    return row.tags
