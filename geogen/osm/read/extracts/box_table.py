"""Make a catalogue's table, by reading the positions back out of its text with pyarrow."""

import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
from numpy.typing import NDArray
from pyarrow import csv

from geogen.osm.bounds import Bounds, envelope, padded
from geogen.osm.read.extracts import opl
from geogen.osm.read.extracts.catalogue import ROW, UNITS, Catalogue, Kind, Rows

_CHUNK_BYTES = 2**22
_THREADS = 4
_TO_CSV = bytes.maketrans(b"xy,N", b",,\n\n")
_NOWHERE = (1_800_000_000, 900_000_000, -1_800_000_000, -900_000_000)


def write_table(catalogue: Catalogue, declared: Bounds | None) -> Counter[str]:
    """Returns counts: lines by their first letter, "located" and "missing" positions, "unsent" nodes."""
    counts: Counter[str] = Counter()
    relations = [np.empty(0, ROW)]
    with catalogue.table.open("wb") as table, ThreadPoolExecutor(_THREADS) as pool:
        if declared:
            table.write(np.array([(Kind.BOUNDS, 0, 0, 0, np.rint(np.multiply(declared, UNITS)))], ROW).data)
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
    counts["unsent"] = int(b"-" in words and b"n-" in words)
    if (some := np.flatnonzero(np.diff(firsts))).size:
        axes = _columns(words.translate(_TO_CSV) + b"\n", ",", dict.fromkeys("xy", pyarrow.float64()), "ixy")
        counts |= {"missing": axes[0].null_count, "located": len(axes[0]) - axes[0].null_count}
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
