"""Tags as OSM spells them, however a person typed them or a table stored them."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

from geogen.osm.tag_tables import AREAS, LINES
from geogen.osm.tags import KEYS, MAIN_KEYS

_SPELLINGS = {"true": "yes", "t": "yes", "false": "no", "f": "no", "0": "no", "0.0": "no"}
_MISSING = {"", "none", "null", "nan", "<na>", "[]"}
_WORDS = {*MAIN_KEYS, "service", "surface", "tunnel", "water"}
"""Keys whose values are single words, joined by underscores."""
_RANKS = {kind: rank for rank, kind in enumerate([*LINES, *AREAS])}


def _column_names() -> dict[str, str]:
    """Tables lose the colons of keys, and shapefiles all but ten letters."""
    pairs = {(name[:end], key) for key in KEYS for name in (key, key.replace(":", "_")) for end in (10, None)}
    uses = Counter(name for name, _ in pairs)
    return {name: key for name, key in pairs if uses[name] == 1} | {key: key for key in KEYS}


_KEYS = _column_names()


def tag_key(name: object) -> str | None:
    """None if drawing does not read it."""
    return _KEYS.get(str(name).strip().lower())


def clean(tags: Mapping[str, object]) -> dict[str, str]:
    """Only the tags that drawing reads."""
    return dict(tag for key, value in tags.items() if (tag := clean_tag(key, str(value))))


@lru_cache(maxsize=20_000)
def clean_tag(name: str, value: str) -> tuple[str, str] | None:
    key, value = tag_key(name), value.strip().lower()
    if key is None or value in _MISSING:
        return None
    choices = [value]
    if value.startswith(("[", "{")) or re.match(r"\(\d+:", value):
        # A list, as Python, NumPy, JSON or GDAL print it. osmnx makes them of the ways that it joins.
        items = re.findall(r"""["']([^"']*)["']""", value) or re.findall(r"[\w.-]+(?![\w.]*:)", value)
        choices = sorted(set(items) - _MISSING)
    elif key in MAIN_KEYS:
        choices = value.split(";")
    if key in _WORDS:
        choices = [re.sub(r"[\s-]+", "_", choice.strip()) for choice in choices]
    if not choices:
        return None
    value = min(choices, key=lambda choice: _RANKS.get(f"{key}={choice}", len(_RANKS)))
    return key, _SPELLINGS.get(value, value)
