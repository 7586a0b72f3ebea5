"""Handing files to osmium, and telling apart the ways in which that fails."""

import ctypes
import errno
import locale
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import osmium

from geogen.errors import InputError, OutputError
from geogen.osm.bounds import Bounds

_NO_ROOM = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]


def osmium_file(path: Path, file_format: str = "pbf") -> osmium.io.File:
    if sys.platform == "win32":
        # libosmium opens files by narrow names, which the C runtime reads in this locale's code page.
        locale.setlocale(locale.LC_CTYPE, ".UTF-8")
    return osmium.io.File(path, file_format)


def declared_bounds(header: osmium.io.Header) -> Bounds | None:
    box = header.box()
    if not (box.valid() and box.size() > 0):
        return None
    return box.bottom_left.lon, box.bottom_left.lat, box.top_right.lon, box.top_right.lat


@contextmanager
def osmium_writer(path: Path, file_format: str, bounds: Bounds | None) -> Iterator[osmium.SimpleWriter]:
    header = osmium.io.Header()
    if bounds:
        header.add_box(osmium.osm.Box(*bounds))
    writer = osmium.SimpleWriter(osmium_file(path, file_format), header=header, overwrite=True)
    try:
        yield writer
        writer.close()
    except BaseException:
        try:
            writer.close()
        except RuntimeError, OSError:
            # Its destructor would try again, and abort the process, so it is never freed.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(writer))
        raise


@contextmanager
def converting(source: object, target: Path) -> Iterator[None]:
    """osmium raises the same class of error for a damaged source and for a full disk."""
    try:
        yield
    except (RuntimeError, ValueError, TypeError, OSError, osmium.InvalidLocationError) as error:
        cause = str(error).rstrip(".")
        if isinstance(error, OSError) or any(words in cause for words in (*_NO_ROOM, "Not enough space")):
            raise OutputError(
                f"The map cannot be written to the cache folder {target.parent} ({cause}). Free some space "
                "on its disk and on that of the temporary folder, or move the cache with GEOGEN_CACHE."
            ) from error
        raise InputError(
            f"{source} is cut short, damaged or not OSM data ({cause}). Download or export it again."
        ) from error
