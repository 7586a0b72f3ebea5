"""Where a map's index lies in the cache."""

from pathlib import Path

from geogen.core.cache import cache_entry
from geogen.osm.index import Index
from geogen.osm.read.files import read_file


def cached_index(fingerprint: str) -> Index:
    return Index(cache_entry("maps", fingerprint, suffix=".sqlite"))


def index_of_file(path: Path, fingerprint: str) -> Index:
    index = cached_index(fingerprint)
    index.ensure(lambda: read_file(path))
    return index
