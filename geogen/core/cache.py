"""Where downloads and derived files are kept between runs. The folder may hold other people's files too."""

import hashlib
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from platformdirs import user_cache_path

from geogen.errors import OutputError

DAY = 24 * 3600.0
_ENTRY = re.compile(r"(?:\.[0-9a-f]{32}-)?(?P<name>(?P<digest>[0-9a-f]{24})-[0-9a-f]{8}(?P<suffix>.*))")
"""An entry's name, or its scratch name."""


def cache_folder(name: str) -> Path:
    """A folder under GEOGEN_CACHE, else under the user's cache folder. It is made if missing."""
    folder = Path(os.environ.get("GEOGEN_CACHE") or user_cache_path("geogen", appauthor=False)) / name
    folder = folder.expanduser().absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(
            f"The cache folder {folder} cannot be made: {error.strerror}. "
            "Set GEOGEN_CACHE to a folder that you can write to."
        ) from error
    return folder


def cache_entry(folder: str, *key: object, suffix: str) -> Path:
    """The path in `cache_folder(folder)` for whatever the `repr` of `key` identifies."""
    return cache_folder(folder) / _name(hashlib.sha256(repr(key).encode()).hexdigest()[:24], suffix)


def _name(digest: str, suffix: str) -> str:
    """It holds a checksum of itself, which proves that geogen chose it."""
    checksum = hashlib.sha256(os.fsencode(f"geogen {digest}{suffix}")).hexdigest()[:8]
    return f"{digest}-{checksum}{suffix}"


def drop_expired(folder: Path, seconds: float) -> None:
    """Delete the files that `cache_entry` named and that were written more than `seconds` ago."""
    for path in folder.iterdir():
        entry = _ENTRY.fullmatch(path.name)
        if entry and entry["name"] == _name(entry["digest"], entry["suffix"]):
            with suppress(OSError):  # another run may have it open, or have deleted it
                if time.time() - path.stat().st_mtime > seconds:
                    path.unlink()


@contextmanager
def new_entry(path: Path) -> Iterator[Path]:
    """A scratch name that becomes `path` if the block succeeds, so no run ever reads half an entry."""
    scratch = path.with_name(f".{uuid4().hex}-{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
