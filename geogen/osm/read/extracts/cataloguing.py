"""Make an extract's catalogue: osmium locates its ways and writes the text."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import osmium
from osmium.osm import NODE, RELATION, WAY

from geogen.aoi.vectors.packing import opened, unpacked
from geogen.errors import InputError
from geogen.osm.read.extracts import elements
from geogen.osm.read.extracts.box_table import write_table
from geogen.osm.read.extracts.catalogue import Catalogue
from geogen.osm.read.extracts.osmium_files import converting, declared_bounds, osmium_file, osmium_writer
from geogen.osm.tags import MAIN_KEYS

_LARGE_BYTES = 10_000_000
_STREAMED = {b"\x1f\x8b": "osm.gz", b"BZ": "osm.bz2"}
_BLOCK_OBJECTS = 8000
_BYTES_A_NODE = 16


def make_catalogue(path: Path, kind: str, catalogue: Catalogue) -> None:
    is_large = path.stat().st_size > _LARGE_BYTES
    with converting(path, catalogue.text), TemporaryDirectory() as folder:
        scratch = Path(folder)
        with _for_osmium(path, kind, scratch) as file:
            header = osmium.FileProcessor(file).header
            if header.has_multiple_object_versions:
                raise InputError(f"{path} holds OSM's history. Make a map of it with `osmium time-filter`.")
            at_once = is_large and kind == "pbf"
            counts = _write(file, catalogue, is_large, at_once)
            is_unsorted = at_once and not header.get("sorting") and counts["missing"] > counts["located"] / 10
            if counts["unsent"] or is_unsorted:  # rare in a .pbf, and usual in XML
                with osmium_writer(xml := scratch / "map.osm", "osm", declared_bounds(header)) as writer:
                    osmium.apply(file, writer)
                with _for_osmium(xml, "xml", scratch) as tidied:
                    counts = _write(tidied, catalogue, is_large, at_once=False)
        # A .pbf that stops between two blocks is still well-formed.
        unused = counts["nodes"] - counts["located"]
        if kind == "pbf" and unused > 2000 and counts["w"] % _BLOCK_OBJECTS == 0 and not counts["r"]:
            raise ValueError("it ends before its ways do")
        if counts["w"] and counts["located"] == counts["n"]:
            raise InputError(
                f"{path} has ways, but none of their nodes. Export it whole, or with `out geom;`."
            )


@contextmanager
def _for_osmium(path: Path, kind: str, scratch: Path) -> Iterator[osmium.io.File]:
    """The file as it is, if osmium reads it rightly, or else a tidied copy."""
    if kind != "pbf" and _tidy(path, kind, tidied := scratch / "tidied.pbf"):
        yield osmium_file(tidied)
        return
    with path.open("rb") as raw:
        streamed = _STREAMED.get(raw.read(2)) if kind == "xml" else None
    with nullcontext(path) if streamed else unpacked(path) as plain:
        yield osmium_file(plain, streamed or ("osm" if kind == "xml" else "pbf"))


def _tidy(path: Path, kind: str, tidied: Path) -> bool:
    """False where there is no need."""
    with opened(path) as (content, _):
        if kind == "xml" and not elements.needs_tidying(content):
            return False
        content.seek(0)
        reply = elements.xml_as_reply(content) if kind == "xml" else json.load(content)
    elements.write_pbf(elements.read_elements(reply), tidied, elements.reply_bounds(reply))
    return True


def _write(file: osmium.io.File, catalogue: Catalogue, is_large: bool, at_once: bool) -> Counter[str]:
    """Reading `at_once` takes half the time, but Overpass and editors write ways before their nodes."""
    header = osmium.FileProcessor(file).header
    positions = osmium.index.create_map("sparse_file_array")
    locator = osmium.NodeLocationsForWays(positions)
    locator.ignore_errors()
    features = [header.get(f"pbf_optional_feature_{number}") for number in range(8)]
    locator.apply_nodes_to_ways = "LocationsOnWays" not in features
    filters: list[osmium.BaseFilter] = [osmium.filter.EmptyTagFilter()]
    if is_large:  # addresses, routes and borders would be half of the text
        filters = [_with_any_key({"natural"}), _with_any_key(MAIN_KEYS)]
    for each, kinds in zip(filters, (NODE, RELATION), strict=False):
        each.enable_for(kinds)
    with osmium_writer(catalogue.text, "opl,add_metadata=false,locations_on_ways=true", None) as writer:
        for kinds in [NODE | WAY | RELATION] if at_once else [NODE, WAY | RELATION]:
            with osmium.io.Reader(file, kinds) as reader:
                osmium.apply(reader, locator, *filters, writer)
    nodes = positions.used_memory() // _BYTES_A_NODE
    del locator, positions
    return write_table(catalogue, declared_bounds(header)) + Counter(nodes=nodes)


def _with_any_key(keys: Iterable[str]) -> osmium.filter.KeyFilter:
    """Also as they are mistyped, since osmium's filters are exact."""
    cases = {case for key in keys for case in (key, key.capitalize(), key.upper())}
    return osmium.filter.KeyFilter(*(typed for case in cases for typed in (case, f" {case}", f"{case} ")))
