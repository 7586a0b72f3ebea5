"""Which reader a map file needs. Its first bytes decide, since exports are often saved under any name."""

import json
import logging
from pathlib import Path
from tempfile import TemporaryDirectory

from geogen.core.files import file_stamp
from geogen.errors import InputError
from geogen.osm.features import Reading

_PEEK = 4096
_SLOW_BYTES = 20_000_000
_SIGNATURES = {b"\x1f\x8b": "osm.gz", b"BZh": "osm.bz2"}


def map_stamp(path: Path) -> str:
    """Changes whenever the map does, also through a GeoPackage's unsaved edits or a shapefile's table."""
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {problem}. Give --osm an .osm.pbf, .osm, GeoJSON or GeoPackage file.")
    companions = [Path(f"{path}-wal"), path.with_suffix(".dbf"), path.with_suffix(".prj")]
    return " ".join(
        map(file_stamp, [path, *(file for file in companions if file.exists() and file.stat().st_size)])
    )


def read_file(path: Path) -> Reading:
    size = path.stat().st_size
    try:
        with path.open("rb") as file:
            head = file.read(_PEEK)
            file.seek(max(0, size - _PEEK))
            tail = file.read()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from error
    if size > _SLOW_BYTES:
        logging.getLogger("geogen").info("Indexing %s. Later runs reuse the index.", path.name)
    if b"remark" in tail and b"runtime error" in tail:
        raise InputError(f"{path} is an Overpass reply that stopped early. Download it again.")

    if file_format := _osm_format(head):
        from geogen.osm.read.extracts import read_extract

        reading = read_extract(path, file_format)
        if (
            head.count(b"<bounds") > 1
        ):  # an editor adds one for each download, and osmium tells only the first
            reading.bounds = None
        return reading
    if b'"elements"' in head and b'"features"' not in head:
        return _read_overpass_json(path)
    from geogen.osm.read.vectors import read_vectors

    return read_vectors(path)


def _read_overpass_json(path: Path) -> Reading:
    from geogen.osm.overpass.replies import read_elements, write_pbf
    from geogen.osm.read.extracts import read_extract

    try:
        elements = read_elements(json.loads(path.read_bytes()))
    except ValueError as error:
        raise InputError(
            f"{path} is not a whole Overpass reply ({error}). Download it again, with `(._;>;); out;`."
        ) from error
    with TemporaryDirectory() as scratch:
        write_pbf(elements, converted := Path(scratch, "reply.osm.pbf"))
        reading = read_extract(converted, "pbf")
        reading.shapes = list(reading.shapes)
    return reading


def _osm_format(head: bytes) -> str | None:
    if b"OSMHeader" in head[:32]:
        return "pbf"
    if b"<osm" in head.replace(b"\0", b"") and not head.startswith(b"SQLite"):
        return "osm"
    return next((name for signature, name in _SIGNATURES.items() if head.startswith(signature)), None)
