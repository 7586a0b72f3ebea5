"""What is made of maps and kept in the cache."""

import hashlib
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from filelock import FileLock

from geogen.core.cache import DAY, cache_entry, cache_folder, drop_expired, new_entry
from geogen.core.files import writing

_KEPT_UNUSED = 30 * DAY


def entry(*key: object, suffix: str) -> Path:
    return cache_entry("maps", _rules(), *key, suffix=suffix)


def made_once(make: Callable[..., object], *paths: Path) -> None:
    """Have `make` write the entries, unless they exist. Of several runs at once, the others wait."""
    folder = paths[0].parent
    # Few locks, so that they do not pile up; one for each kind of entry, since some are made from others.
    with writing(folder), FileLock(cache_folder("locks") / f"maps-{paths[0].name[:2]}{paths[0].suffix}"):
        if all(map(Path.exists, paths)):
            for path in paths:
                path.touch()
            return
        with ExitStack() as stack:
            make(*(stack.enter_context(new_entry(path)) for path in paths))
        drop_expired(folder, _KEPT_UNUSED)


@cache
def _rules() -> str:
    """Of this package's own code, so that no index or window made by other rules is ever reused."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
