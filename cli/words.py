"""Command-line words that need reading before they are arguments."""

import json
import re
from collections.abc import Iterable
from typing import Any

from geogen.errors import InputError

NOT_UTF8 = "The name {!a} is not UTF-8 text, which GDAL needs. Rename the file or its folder."

_BOX_PART = re.compile(r"(?!--|-e)[\d\s.,;+\-−‐‑‒–—°e()\[\]{}]+")
_NUMBER = re.compile(r"[\d.]+")


def with_whole_boxes(words: list[str]) -> list[str]:
    """Join again a `--bbox` that the shell split at its spaces."""
    joined: list[str] = []
    box_is_open = False
    for word in words:
        if box_is_open and _BOX_PART.fullmatch(word):
            first = joined[-1] == "--bbox"
            joined[-1] += f"={word}" if first else f" {word}"
        else:
            first = True
            joined.append(word)
            box_is_open = word.partition("=")[0] == "--bbox"
        if first and len(_NUMBER.findall(word)) >= 4:
            box_is_open = False
    return joined


def check_text(values: Iterable[Any]) -> None:
    """Python keeps the bytes of a word that it cannot decode as surrogates."""
    for value in values:
        if isinstance(value, list):
            check_text(value)
        elif isinstance(value, str) and re.search("[\ud800-\udfff]", value):
            raise InputError(NOT_UTF8.format(value))


def settings(pairs: list[str]) -> dict[str, Any]:
    """`--set NAME=VALUE` pairs. A value that is not JSON is text."""
    values = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not (name and equals):
            raise InputError(f"--set takes NAME=VALUE, not '{pair}'.")
        if name.strip() in values:
            raise InputError(f"--set gives {name.strip()} more than once. Keep one.")
        try:
            values[name.strip()] = json.loads(text)
        except ValueError:
            values[name.strip()] = text
    return values
