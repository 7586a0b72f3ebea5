"""What osmium cannot read, or misreads: Overpass JSON, `out geom`, and an editor's unsent changes."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

from osmium.osm import mutable

from geogen.osm.bounds import Bounds
from geogen.osm.read.extracts.osmium_files import osmium_writer
from geogen.osm.read.spelling import clean

type Element = dict[str, Any]
"""A node, way or relation, as in Overpass's JSON."""

_ORDER = ("node", "way", "relation")
_CORNERS = ("minlon", "minlat", "maxlon", "maxlat")
_UNUSUAL_XML = re.compile(rb"""\0|<remark|<nd [^>]*lat|=\s*["'](?:delete["']|false["']|-\d+["'])""")
_UNSENT = 2**50
"""osmium locates no node below zero, where editors number new ones, so those are numbered from here."""


def needs_tidying(xml: IO[bytes]) -> bool:
    """Whether osmium might get it wrong."""
    tail, bounds = b"", 0
    for chunk in iter(partial(xml.read, 2**22), b""):
        text = re.sub(rb"<tag [^>]*>", b"", tail + chunk)
        bounds += chunk.count(b"<bounds")
        if bounds > 1 or _UNUSUAL_XML.search(text):
            return True
        tail = chunk[max(0, chunk.rfind(b"<")) :]
    return False


def xml_as_reply(xml: IO[bytes]) -> Element:
    """The file as Overpass's JSON would hold it, without what is marked as deleted."""
    reply: Element = {"elements": []}
    try:
        for _, part in ElementTree.iterparse(xml):
            if part.tag == "remark":
                reply["remark"] = (part.text or "").strip()
            elif part.tag in _ORDER:
                if part.get("action") != "delete" and part.get("visible") != "false":
                    reply["elements"].append(_element(part))
                part.clear()
    except (ElementTree.ParseError, KeyError) as error:
        raise ValueError(f"its XML is not valid: {error}") from None
    # An editor adds a box for each download.
    if len(boxes := part.findall("bounds")) == 1:
        reply["bounds"] = boxes[0].attrib
    return reply


def _element(part: ElementTree.Element) -> Element:
    element: Element = {"type": part.tag, "id": int(part.attrib["id"]), **_place(part)}
    element["tags"] = {tag.attrib["k"]: tag.get("v", "") for tag in part.iterfind("tag")}
    if nodes := part.findall("nd"):
        element |= {
            "nodes": [int(node.get("ref", 0)) for node in nodes],
            "geometry": list(map(_place, nodes)),
        }
    if part.tag == "relation":
        element["members"] = [
            member.attrib | {"ref": int(member.attrib["ref"]), "geometry": list(map(_place, member))}
            for member in part.iterfind("member")
        ]
    return element


def _place(part: ElementTree.Element) -> dict[str, float]:
    return {axis: float(part.attrib[axis]) for axis in ("lon", "lat") if axis in part.attrib}


def reply_bounds(reply: Element) -> Bounds | None:
    try:
        west, south, east, north = (float(reply["bounds"][corner]) for corner in _CORNERS)
    except KeyError, TypeError:
        return None
    return west, south, east, north


def read_elements(reply: Any, *, whole: bool = False) -> list[Element]:
    """Nodes, ways and relations, each once and by id. A `ValueError` says why the reply is no map.

    With `whole`, no way may lack a node.
    """
    if not isinstance(reply, dict):
        raise ValueError("it is not an Overpass reply")
    # An aborted query is still valid JSON with status 200, and may hold some elements.
    if (remark := str(reply.get("remark", ""))) and not remark.startswith("runtime remark"):
        raise ValueError(f"the query stopped early: {remark.strip().rstrip('.')}")
    found: dict[str, dict[int, Element]] = {kind: {} for kind in _ORDER}
    try:
        for element in reply["elements"]:
            # `out skel` repeats an element without its tags.
            stated = {name: value for name, value in element.items() if value not in ({}, None)}
            if element.get("visible", True) and element["type"] not in ("area", "count"):
                key = stated["id"] = int(element["id"])
                found[element["type"]].setdefault(key, {}).update(stated)
        _make_nodes(found)
    except KeyError, TypeError, AttributeError:
        raise ValueError("it is not an Overpass reply") from None
    needs = {"node": "lat", "way": "nodes", "relation": "members"}
    usable = {
        kind: {key: each for key, each in found[kind].items() if needs[kind] in each} for kind in _ORDER
    }
    if any(found[kind] and not usable[kind] for kind in _ORDER):
        raise ValueError("its elements have no geometry: end the query with `out geom;`")
    lacking = (node not in usable["node"] for way in usable["way"].values() for node in way["nodes"])
    if whole and any(lacking):
        raise ValueError("some of its ways lack their nodes")
    return [usable[kind][key] for kind in _ORDER for key in sorted(usable[kind])]


def _make_nodes(found: dict[str, dict[int, Element]]) -> None:
    """`out geom` puts positions in ways and members, in place of nodes. Those outside its box are null."""
    for relation in found["relation"].values():
        for member in relation.get("members", ()):
            if member["type"] not in _ORDER:
                raise KeyError(member["type"])
            if member["type"] == "way" and member.get("geometry"):
                way = found["way"].setdefault(member["ref"], {"type": "way", "id": member["ref"]})
                if not any(way.get("geometry", ())):
                    way["geometry"] = member["geometry"]
    made: dict[tuple[float, float], int] = {}

    def number(place: Element) -> int:
        return made.setdefault((place["lon"], place["lat"]), 2 * _UNSENT + len(made))

    for way in found["way"].values():
        if any(places := way.get("geometry", ())):
            way["nodes"] = [number(place) if place else 0 for place in places]
    found["node"] |= {key: {"type": "node", "id": key, "lon": x, "lat": y} for (x, y), key in made.items()}


def write_pbf(elements: Iterable[Element], path: Path, bounds: Bounds | None = None) -> None:
    """Keeps only the tags that are read for drawing."""
    with osmium_writer(path, "pbf", bounds) as writer:
        for element in elements:
            key, given = element["id"], element.get("tags", {})
            tags = clean(given) | {name: str(given[name]) for name in given if name.strip().lower() == "type"}
            if element["type"] == "node":
                tags = tags or ({"note": ""} if given else {})  # it still shows how far the file reaches
                writer.add_node(
                    mutable.Node(id=_sent(key), location=(element["lon"], element["lat"]), tags=tags)
                )
            elif element["type"] == "way":
                writer.add_way(mutable.Way(id=key, nodes=list(map(_sent, element["nodes"])), tags=tags))
            else:
                members = [
                    (part["type"][0], part["ref"], part.get("role", "")) for part in element["members"]
                ]
                writer.add_relation(mutable.Relation(id=key, members=members, tags=tags))


def _sent(node: int) -> int:
    return node if node >= 0 else _UNSENT - node
