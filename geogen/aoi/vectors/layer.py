"""One table of shapes, whichever format holds it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geogen.aoi.boxes import Bounds

BATCH_ROWS = 200_000


class Batch(NamedTuple):
    shapes: NDArray[np.object_]
    """None where a row has no readable geometry."""
    columns: dict[str, list[Any]]


@dataclass(frozen=True)
class Layer:
    name: str
    fields: list[str]
    crs: Any
    """None if the file does not tell."""
    read: Callable[[list[str], Bounds | None], Iterator[Batch]]
    """Those fields of at least the rows that meet the box, which is in the layer's own CRS."""
    extent: Bounds | None = None
    """Where the file tells it without being read."""
    declared: Bounds | None = None
    """What the file says that it covers."""


def file_and_layer(name: str | PathLike[str]) -> tuple[Path, str]:
    """`FILE|layername=NAME` picks a layer, as in QGIS."""
    file, _, layer = fspath(name).partition("|layername=")
    return Path(file).expanduser(), layer
