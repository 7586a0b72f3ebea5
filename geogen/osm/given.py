"""The forms in which a user can give a map, and changes to it. Nothing here opens a file."""

import re
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

from geogen.aoi.given import Vectors
from geogen.aoi.vectors.layer import file_and_layer
from geogen.core import lazy
from geogen.core.landcover import COVERS
from geogen.errors import InputError


class Graph(Protocol):
    """A street network as osmnx makes it."""

    graph: dict[str, Any]
    nodes: Any
    edges: Any


type Map = str | PathLike[str] | lazy.GeoDataFrame | Graph
type Osm = Map | list[Map] | tuple[Map, ...]
"""Several maps are merged."""
type Removals = Vectors | list[Vectors] | tuple[Vectors, ...]
type Additions = str | Mapping[str, Removals] | Iterable[str | tuple[str, Vectors]]
"""Layers by cover, or as "COVER=FILE"."""

COVER_NAMES = sorted(cover.name for cover in COVERS if cover.name != "unmapped")


def listed(given: Any) -> list[Any]:
    """One value, several or none, as a list."""
    if isinstance(given, list | tuple | Iterator):
        return [each for part in given for each in listed(part)]
    return [] if given is None else [given]


def uses_overpass(osm: Osm | None, no_map: bool = False) -> bool:
    return not no_map and not listed(osm)


def additions(add: Additions | None) -> list[tuple[str, Vectors]]:
    """Each layer with its cover."""
    entries = add.items() if isinstance(add, Mapping) else [add] if isinstance(add, str) else add
    if isinstance(add, PathLike) or hasattr(add, "geometry"):
        entries = [""]
    pairs = [_cover_and_layers(entry) for entry in entries or ()]
    return [(cover, layer) for cover, layers in pairs for layer in listed(layers)]


def map_files(osm: Osm | None, add: Additions | None = None, remove: Removals | None = None) -> list[Path]:
    """The files among them, which must exist."""
    given = {
        "--osm": listed(osm),
        "--add": [layer for _, layer in additions(add)],
        "--remove": listed(remove),
    }
    files = []
    for option, layers in given.items():
        for path, _ in (file_and_layer(layer) for layer in layers if isinstance(layer, str | PathLike)):
            if not path.exists():
                raise InputError(
                    f"There is no file {path}: it does not exist. Check the path given to {option}."
                )
            files.append(path)
    return files


def _cover_and_layers(entry: Any) -> tuple[str, Any]:
    if isinstance(entry, str):
        entry = [part.strip() for part in entry.split("=", 1) if part.strip()]
    covers = f"The covers are: {', '.join(COVER_NAMES)}."
    if not (isinstance(entry, list | tuple) and len(entry) == 2):
        raise InputError(
            "--add takes COVER=FILE, such as building=plan.gpkg; "
            f'in Python, add={{"building": layer}}. {covers}'
        )
    cover = re.sub(r"[\s-]+", "_", str(entry[0]).strip().lower())
    if cover not in COVER_NAMES:
        raise InputError(f"There is no cover '{entry[0]}' to --add. {covers}")
    return cover, entry[1]
