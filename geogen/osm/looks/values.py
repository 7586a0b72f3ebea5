"""Reading the values of tags, as mappers type them."""

import re
from collections.abc import Mapping

type Tags = Mapping[str, str]

_LENGTH = re.compile(r"\s*(\d+(?:[.,]\d+)?)\s*(ft|feet|'|cm)?")
_UNIT_METRES = {None: 1.0, "ft": 0.3048, "feet": 0.3048, "'": 0.3048, "cm": 0.01}


def is_set(tags: Tags, key: str) -> bool:
    return tags.get(key, "no") != "no"


def metres(text: str | None) -> float:
    """The first number in a value such as '5,5 m' or '12 ft'; 0 if there is none."""
    match = _LENGTH.match(text or "")
    return float(match[1].replace(",", ".")) * _UNIT_METRES[match[2]] if match else 0.0


def first(tags: Tags, *keys: str) -> str:
    """The value of the first of these keys that is there; of a list such as 'tennis;padel', its head."""
    return next((tags[key] for key in keys if key in tags), "").partition(";")[0].strip().lower()


def by_word[T](groups: Mapping[T, str]) -> dict[str, T]:
    """A table to look each of the space-separated values up in."""
    return {word: meaning for meaning, words in groups.items() for word in words.split()}
