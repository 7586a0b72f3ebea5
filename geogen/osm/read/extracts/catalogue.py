"""An extract in the cache as text, one object a line, with a table of each line's box.

Making it runs no Python for each object, so a country is quick to open. Any region can then be read alone.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

type Rows = NDArray[np.void]

ROW = np.dtype([("kind", "u1"), ("id", "i8"), ("start", "i8"), ("length", "u4"), ("box", "i4", 4)])
UNITS = 1e7
"""In a degree, as in OSM itself."""
_ROWS_AT_ONCE = 500_000


class Kind(IntEnum):
    BOUNDS = 0
    """What the file declares that it covers."""
    NODE = 1
    RELATION = 2
    WAY = 3
    COAST = 4
    """A way whose tags mention a coastline."""


@dataclass(frozen=True)
class Catalogue:
    text: Path
    """In osmium's OPL format, with the positions of their nodes in the ways."""
    table: Path

    def parts(self) -> Iterator[Rows]:
        with self.table.open("rb") as file:
            while len(rows := np.fromfile(file, ROW, _ROWS_AT_ONCE)):
                yield rows

    def rows(self, wanted: Callable[[Rows], NDArray[np.bool_]]) -> Rows:
        return np.concatenate([np.empty(0, ROW), *(rows[wanted(rows)] for rows in self.parts())])

    def ways(self, ids: list[int]) -> dict[int, np.void]:
        if not ids:
            return {}
        known = np.unique(ids)
        found = self.rows(lambda rows: (rows["kind"] >= Kind.WAY) & np.isin(rows["id"], known))
        return dict(zip(found["id"].tolist(), found, strict=True))

    def lines(self, rows: Rows) -> Iterator[str]:
        with self.text.open("rb") as file:
            for start, length in zip(rows["start"].tolist(), rows["length"].tolist(), strict=True):
                file.seek(start)
                yield file.read(length).decode(errors="replace")


def boxes(rows: Rows) -> NDArray[np.float64]:
    return rows["box"] / UNITS
