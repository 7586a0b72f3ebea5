"""Overpass JSON: checking that it is whole, and turning it into an OSM file."""

from pathlib import Path
from typing import Any

import osmium
from osmium.osm import mutable

from geogen.osm.tags import KEYS

type Element = dict[str, Any]
_ORDER = ("node", "way", "relation")
_NEEDS = {"node": {"lon", "lat"}, "way": {"nodes"}, "relation": {"members"}}


def read_elements(reply: Any) -> list[Element]:
    """Nodes, ways and relations, each once and by id. A `ValueError` says why the reply is no whole map."""
    if not isinstance(reply, dict):
        raise ValueError("it is not an Overpass reply")
    # An aborted query is still valid JSON with status 200, and may hold some elements.
    if (remark := str(reply.get("remark", ""))) and not remark.startswith("runtime remark"):
        raise ValueError(remark.strip().rstrip("."))
    found: dict[str, dict[int, Element]] = {kind: {} for kind in _ORDER}
    try:
        for element in reply["elements"]:
            # `out skel` repeats an element without its tags.
            found.get(element["type"], {}).setdefault(element["id"], {}).update(element)
    except KeyError, TypeError:
        raise ValueError("it is not an Overpass reply") from None
    if not all(element.keys() >= _NEEDS[kind] for kind in _ORDER for element in found[kind].values()):
        raise ValueError("its elements have no geometry")
    if not all(node in found["node"] for way in found["way"].values() for node in way["nodes"]):
        raise ValueError("some of its ways lack their nodes")
    return [found[kind][key] for kind in _ORDER for key in sorted(found[kind])]


def write_pbf(elements: list[Element], path: Path) -> None:
    """Keeps only the tags that are read for drawing."""
    keys = KEYS | {"type"}
    with osmium.SimpleWriter(path) as writer:
        for element in elements:
            tags = {key: value for key, value in element.get("tags", {}).items() if key in keys}
            if element["type"] == "node":
                writer.add_node(
                    mutable.Node(id=element["id"], location=(element["lon"], element["lat"]), tags=tags)
                )
            elif element["type"] == "way":
                writer.add_way(mutable.Way(id=element["id"], nodes=element["nodes"], tags=tags))
            else:
                members = [
                    (part["type"][0], part["ref"], part.get("role", "")) for part in element["members"]
                ]
                writer.add_relation(mutable.Relation(id=element["id"], members=members, tags=tags))
