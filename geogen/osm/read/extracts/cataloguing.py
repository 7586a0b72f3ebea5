"""Make an extract's catalogue: osmium writes the text, and pyarrow reads the positions back out of it."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import osmium
import pyarrow
from numpy.typing import NDArray
from osmium.osm import NODE, RELATION, WAY
from pyarrow import csv

from geogen.aoi.vectors.packing import opened, unpacked
from geogen.errors import InputError
from geogen.osm.bounds import envelope, padded
from geogen.osm.read.extracts import elements, opl
from geogen.osm.read.extracts.catalogue import ROW, UNITS, Catalogue, Kind, Rows
from geogen.osm.read.extracts.osmium_files import converting, osmium_file

_CHUNK_BYTES = 2**22
_THREADS = 4
_STREAMED = {b"\x1f\x8b": "osm.gz", b"BZ": "osm.bz2"}
_TO_CSV = bytes.maketrans(b"xy,N", b",,\n\n")
_BLOCK_OBJECTS = 8000
_NOWHERE = (1_800_000_000, 900_000_000, -1_800_000_000, -900_000_000)


def make_catalogue(path: Path, kind: str, catalogue: Catalogue) -> None:
    with converting(path, catalogue.text):
        with _for_osmium(path, kind) as file:
            header = osmium.FileProcessor(file).header
            if header.has_multiple_object_versions:
                raise InputError(f"{path} holds OSM's history. Make a map of it with `osmium time-filter`.")
            nodes = _write_text(file, catalogue.text, "LocationsOnWays" in _features(header))
        counts = _write_table(catalogue, header.box())
        # A .pbf that stops between two blocks is still well-formed.
        unused = nodes - counts["positions"]
        if unused > 2000 and counts["w"] % _BLOCK_OBJECTS == 0 and not counts["r"]:
            raise ValueError("it ends before its ways do")
        if counts["w"] and counts["positions"] == counts["n"]:
            raise InputError(
                f"{path} has ways, but none of their nodes. Export it whole, or with `out geom;`."
            )


@contextmanager
def _for_osmium(path: Path, kind: str) -> Iterator[osmium.io.File]:
    """The file as it is, if osmium reads it rightly, or else a tidied copy."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory()))
        if kind == "pbf":
            file = osmium_file(stack.enter_context(unpacked(path)))
            first = next((node.id for node in osmium.FileProcessor(file)), 0)
            if first >= 0:
                yield file
                return
            path = scratch / "unsent.osm"
            with osmium.SimpleWriter(
                osmium_file(path, "osm"), header=osmium.FileProcessor(file).header
            ) as xml:
                osmium.apply(file, xml)
        with opened(path) as (content, _):
            reply = json.load(content) if kind == "overpass" else None
            if reply is None and elements.needs_tidying(content):
                content.seek(0)
                reply = elements.xml_as_reply(content)
        if reply is None:
            with path.open("rb") as raw:
                streamed = _STREAMED.get(raw.read(2))
            yield osmium_file(path if streamed else stack.enter_context(unpacked(path)), streamed or "osm")
        else:
            tidied = scratch / "tidied.pbf"
            elements.write_pbf(elements.read_elements(reply), tidied, elements.declared_bounds(reply))
            del reply
            yield osmium_file(tidied)


def _features(header: osmium.io.Header) -> list[str]:
    return [header.get(f"pbf_optional_feature_{number}") for number in range(8)]


def _write_text(file: osmium.io.File, text: Path, located: bool) -> int:
    """Returns how many nodes the file has."""
    positions = osmium.index.create_map("sparse_file_array")
    locator = osmium.NodeLocationsForWays(positions)
    locator.ignore_errors()
    locator.apply_nodes_to_ways = not located
    with osmium.SimpleWriter(osmium_file(text, "opl,add_metadata=false,locations_on_ways=true")) as writer:
        # Two passes, because Overpass and editors write ways before their nodes.
        with osmium.io.Reader(file, NODE) as nodes:
            osmium.apply(nodes, locator, osmium.filter.EmptyTagFilter(), writer)
        with osmium.io.Reader(file, WAY | RELATION) as others:
            osmium.apply(others, locator, writer)
    return positions.used_memory() // 16


def _write_table(catalogue: Catalogue, declared: osmium.osm.Box) -> Counter[str]:
    counts: Counter[str] = Counter()
    relations = [np.empty(0, ROW)]
    with catalogue.table.open("wb") as table, ThreadPoolExecutor(_THREADS) as pool:
        if declared.valid() and declared.size() > 0:
            low, high = declared.bottom_left, declared.top_right
            table.write(np.array([(Kind.BOUNDS, 0, 0, 0, (low.x, low.y, high.x, high.y))], ROW).data)
        for rows, more in pool.map(_chunk_rows, _chunks(catalogue.text), buffersize=2 * _THREADS):
            counts.update(more)
            relations.append(rows[rows["kind"] == Kind.RELATION])
            table.write(rows[rows["box"][:, 0] <= rows["box"][:, 2]].data)
        table.flush()
        table.write(_relation_rows(catalogue, np.concatenate(relations)).data)
    return counts


def _chunks(text: Path) -> Iterator[tuple[int, bytes]]:
    with text.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            yield file.tell() - len(chunk), chunk + file.readline()


def _chunk_rows(placed: tuple[int, bytes]) -> tuple[Rows, dict[str, int]]:
    offset, chunk = placed
    characters = np.frombuffer(chunk, np.uint8)
    ends = np.flatnonzero(characters == ord("\n"))
    starts = np.r_[0, ends[:-1] + 1]
    letters = characters[starts]
    rows = np.zeros(len(ends), ROW)
    rows["start"], rows["length"], rows["box"] = offset + starts, ends - starts, _NOWHERE
    rows["kind"] = np.select([letters == ord("n"), letters == ord("w")], [Kind.NODE, Kind.WAY], Kind.RELATION)
    counts = {letter: int((letters == ord(letter)).sum()) for letter in "nwr"}

    if counts["n"]:  # as ways of one node; a line has no spaces but those between its fields
        chunk = chunk.replace(b" x", b" Nnx").replace(b" y", b"y")
    if counts["r"]:
        chunk = re.sub(rb" M.*", b" N", chunk)
    names, tags, nodes = _columns(chunk, " ", dict.fromkeys("itn", pyarrow.binary()), "itn")
    ids = _text(names)[0].translate(bytes.maketrans(b"nwr", b"\n\n\n"))
    rows["id"] = _numbers(_columns(ids + b"\n", ",", {"i": pyarrow.int64()}, "i")[0], np.int64)

    words, offsets = _text(tags)
    mentions = [match.start() for match in re.finditer(b"coastline", words.lower())]
    coasts = np.searchsorted(offsets, mentions, "right") - 1
    rows["kind"][coasts[rows["kind"][coasts] == Kind.WAY]] = Kind.COAST

    words, offsets = _text(nodes)
    firsts = np.searchsorted(np.flatnonzero(np.frombuffer(words, np.uint8) == ord("x")), offsets)
    counts["positions"] = 0
    if (some := np.flatnonzero(np.diff(firsts))).size:
        axes = _columns(words.translate(_TO_CSV) + b"\n", ",", dict.fromkeys("xy", pyarrow.float64()), "ixy")
        counts["positions"] = len(axes[0]) - axes[0].null_count
        x, y = (_numbers(axis, np.float64) for axis in axes)
        box = np.stack(
            [reduce.reduceat(axis, firsts[some]) for reduce in (np.fmin, np.fmax) for axis in (x, y)], 1
        )
        rows["box"][some] = np.where(np.isnan(box), _NOWHERE, np.rint(box * UNITS))
    return rows, counts


def _columns(text: bytes, delimiter: str, wanted: dict[str, Any], names: str) -> list[pyarrow.Array]:
    table = csv.read_csv(
        pyarrow.py_buffer(text),
        csv.ReadOptions(column_names=list(names), use_threads=False, block_size=len(text) + 1),
        csv.ParseOptions(delimiter=delimiter, quote_char=False),
        csv.ConvertOptions(include_columns=list(wanted), column_types=wanted, null_values=[""]),
    )
    return [column.chunk(0) for column in table.columns]


def _text(column: pyarrow.Array) -> tuple[bytes, NDArray[np.int32]]:
    """All its values in a row, and where each begins and the last ends."""
    _, offsets, data = column.buffers()
    offsets = np.frombuffer(offsets, np.int32, len(column) + 1)
    return data[: offsets[-1]].to_pybytes(), offsets


def _numbers(column: pyarrow.Array, dtype: type) -> NDArray[Any]:
    """NaN where empty. pyarrow's own conversion imports pandas, which takes longer than a town's map."""
    present, data = column.buffers()
    values: NDArray[Any] = np.frombuffer(data, dtype, len(column))
    if column.null_count:
        return np.where(
            np.unpackbits(np.frombuffer(present, np.uint8), count=len(column), bitorder="little"),
            values,
            np.nan,
        )
    return values


def _relation_rows(catalogue: Catalogue, rows: Rows) -> Rows:
    """The drawn multipolygons, each with the box of its outer ways."""
    for part in batched(enumerate(catalogue.lines(rows)), 200_000, strict=False):
        outers = {row: found.outer for row, line in part if (found := opl.multipolygon(line))}
        ways = catalogue.ways([way for outer in outers.values() for way in outer])
        for row, outer in outers.items():
            if known := [ways[way]["box"] for way in outer if way in ways]:
                box = envelope(known)
                if len(known) < len(outer):  # the ground that it would fill is told that it is missing
                    box = padded(box, max(box[2] - box[0], box[3] - box[1]))
                rows["box"][row] = np.clip(box, _NOWHERE[2], _NOWHERE[0])
    return rows[rows["box"][:, 0] <= rows["box"][:, 2]]
