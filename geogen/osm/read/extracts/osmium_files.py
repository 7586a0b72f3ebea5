"""Handing files to osmium, and telling apart the ways in which that fails."""

import errno
import locale
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import osmium

from geogen.errors import InputError, OutputError

_NO_ROOM = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]


def osmium_file(path: Path, file_format: str = "pbf") -> osmium.io.File:
    if sys.platform == "win32":
        # libosmium opens files by narrow names, which the C runtime reads in this locale's code page.
        locale.setlocale(locale.LC_CTYPE, ".UTF-8")
    return osmium.io.File(path, file_format)


@contextmanager
def converting(source: object, target: Path) -> Iterator[None]:
    """osmium raises the same class of error for a damaged source and for a full disk."""
    try:
        yield
    except (RuntimeError, ValueError, OSError, osmium.InvalidLocationError) as error:
        cause = str(error).rstrip(".")
        if isinstance(error, OSError) or any(words in cause for words in (*_NO_ROOM, "Not enough space")):
            raise OutputError(
                f"The map cannot be written to the cache folder {target.parent} ({cause}). Free some space "
                "on its disk and on that of the temporary folder, or move the cache with GEOGEN_CACHE."
            ) from error
        raise InputError(
            f"{source} is cut short, damaged or not OSM data ({cause}). Download or export it again."
        ) from error
