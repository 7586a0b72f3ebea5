"""Shapes in an SQLite R-tree in the cache, so that a window loads only what it shows."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
import shapely
from numpy.typing import NDArray

from geogen.errors import OutputError
from geogen.osm.bounds import Bounds, envelope
from geogen.osm.cached import made_once
from geogen.osm.features import COLUMN_TYPES, Features, Shape, in_batches
from geogen.osm.read.notes import Notes
from geogen.osm.sea import sea_polygons
from geogen.osm.tags import COASTLINE, SEA

_COLUMN_TYPES = (object, *COLUMN_TYPES.values())
_SCHEMA = f"""
PRAGMA journal_mode = OFF;
CREATE TABLE features (id INTEGER PRIMARY KEY, wkb, {", ".join(COLUMN_TYPES)});
CREATE VIRTUAL TABLE boxes USING rtree(id, west, east, south, north);
CREATE TABLE summary (json);
"""
_IN_BOX = """
SELECT features.* FROM boxes CROSS JOIN features USING (id)
WHERE east >= ? AND north >= ? AND west <= ? AND south <= ?
"""
_SOME_BUILDINGS = """
SELECT west, south FROM features CROSS JOIN boxes USING (id)
WHERE kinds = 'building=yes' AND id % (1 + (SELECT max(id) FROM features) / 20000) = 0
"""


class Summary(NamedTuple):
    coverage: list[Bounds]
    """The sources' declared bounds, else their features' extent."""
    remarks: list[str]
    credits: list[str]


@dataclass(frozen=True)
class Index:
    path: Path

    def ensure(self, shapes: Iterable[Shape], notes: Notes) -> None:
        """Build it, unless it exists."""

        def build(scratch: Path) -> None:
            with self._failing_plainly(), closing(sqlite3.connect(scratch)) as database:
                _build(database, shapes, notes)

        made_once(build, self.path)

    def summary(self) -> Summary:
        with self._open() as database:
            return Summary(*json.loads(database.execute("SELECT json FROM summary").fetchone()[0]))

    def features(self, boxes: Iterable[Bounds]) -> Features:
        """Those whose own box meets one of these. One that several files hold comes once."""
        with self._open() as database:
            rows = {row[1:]: row[0] for box in boxes for row in database.execute(_IN_BOX, box)}
        return features_of(sorted(rows, key=rows.__getitem__))

    def has_any(self, box: Bounds) -> bool:
        ground = shapely.box(*box)
        with self._open() as database:
            return any(ground.intersects(shapely.from_wkb(row[1])) for row in database.execute(_IN_BOX, box))

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        # A connection for each query costs little, and suits any thread or process.
        with (
            self._failing_plainly(),
            closing(sqlite3.connect(read_only_uri(self.path), uri=True)) as database,
        ):
            yield database

    @contextmanager
    def _failing_plainly(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            remedy = (
                "Free some space on its disk"
                if error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR"))
                else "Delete it, and see that every worker can read its folder"
            )
            raise OutputError(
                f"The map's index {self.path} cannot be used ({error}). {remedy}, "
                "or move the cache with GEOGEN_CACHE."
            ) from error


def read_only_uri(path: os.PathLike[str]) -> str:
    """With no host part, which SQLite refuses, and which `Path.as_uri` makes of a network share."""
    return f"file:{quote(os.fsencode(path), safe='')}?mode=ro&immutable=1"


def features_of(rows: list[tuple[object, ...]]) -> Features:
    table = np.array(rows, object).reshape(-1, len(_COLUMN_TYPES))
    columns: list[NDArray] = [table[:, index].astype(dtype) for index, dtype in enumerate(_COLUMN_TYPES)]
    return Features(shapely.from_wkb(columns[0]), *columns[1:])


def _build(database: sqlite3.Connection, shapes: Iterable[Shape], notes: Notes) -> None:
    database.executescript(_SCHEMA)
    coastlines: list[NDArray[np.object_]] = []
    for features in in_batches(shapes):
        is_coast = features.kinds == COASTLINE
        coastlines.extend(features.geometries[is_coast])
        _insert(database, features[~is_coast])
    if coastlines:
        buildings = shapely.points(np.reshape(database.execute(_SOME_BUILDINGS).fetchall(), (-1, 2)))
        seas = sea_polygons(np.array(coastlines), notes.coast_box or envelope(notes.coverage), buildings)
        for features in in_batches((SEA, sea, "") for sea in seas):
            _insert(database, features)
    summary = Summary(notes.coverage, notes.remarks, notes.credits)
    database.execute("INSERT INTO summary VALUES (?)", [json.dumps(summary)])
    database.commit()


def _insert(database: sqlite3.Connection, features: Features) -> None:
    (first,) = database.execute("SELECT coalesce(max(id) + 1, 0) FROM features").fetchone()
    ids = range(first, first + len(features))
    _, *columns = (column.tolist() for column in vars(features).values())
    rows = zip(ids, shapely.to_wkb(features.geometries), *columns, strict=True)
    database.executemany(f"INSERT INTO features VALUES (?{', ?' * len(_COLUMN_TYPES)})", rows)
    west, south, east, north = shapely.bounds(features.geometries).T.tolist()
    database.executemany(
        "INSERT INTO boxes VALUES (?, ?, ?, ?, ?)", zip(ids, west, east, south, north, strict=True)
    )
