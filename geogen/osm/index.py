"""A map read once into an SQLite R-tree in the cache, so that a window loads only what it shows."""

import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from filelock import FileLock

from geogen.osm.features import Features
from geogen.osm.view import Bounds

_COLUMN_TYPES = (object, object, np.int64, np.float64, np.int64, np.int64, np.float64)
_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE features (id INTEGER PRIMARY KEY, wkb, kind, cover, width, level, key, area);
CREATE VIRTUAL TABLE boxes USING rtree(id, west, east, south, north);
"""


@dataclass(frozen=True)
class Index:
    path: Path

    def ensure(self, read: Callable[[], Iterable[Features]]) -> None:
        if self.path.exists():
            return
        with FileLock(self.path.with_suffix(".lock")):
            if self.path.exists():
                return
            partial = self.path.with_suffix(".partial")
            partial.unlink(missing_ok=True)
            with closing(sqlite3.connect(partial)) as database:
                database.executescript(_SCHEMA)
                count = 0
                for features in read():
                    ids = range(count, count := count + len(features))
                    _, *columns = (column.tolist() for column in vars(features).values())
                    rows = zip(ids, shapely.to_wkb(features.geometries), *columns, strict=True)
                    database.executemany("INSERT INTO features VALUES (?,?,?,?,?,?,?,?)", rows)
                    boxes = zip(
                        ids, *shapely.bounds(features.geometries).T[[0, 2, 1, 3]].tolist(), strict=True
                    )
                    database.executemany("INSERT INTO boxes VALUES (?,?,?,?,?)", boxes)
                database.commit()
            partial.replace(self.path)

    def features(self, boxes: list[Bounds]) -> Features:
        with closing(sqlite3.connect(self.path)) as database:
            query = "SELECT features.* FROM boxes JOIN features USING (id) WHERE east >= ? AND north >= ? AND west <= ? AND south <= ?"
            rows = [row[1:] for box in boxes for row in database.execute(query, box)]
        table = np.array(rows, object).reshape(-1, len(_COLUMN_TYPES))
        wkb, *columns = (column.astype(dtype) for column, dtype in zip(table.T, _COLUMN_TYPES, strict=True))
        return Features(shapely.from_wkb(wkb), *columns)
