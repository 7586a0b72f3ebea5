"""A map read once into an SQLite R-tree in the cache, so that a window loads only what it shows."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from filelock import FileLock
from numpy.typing import NDArray

from geogen.core.cache import DAY, drop_expired, new_entry
from geogen.errors import OutputError
from geogen.osm.bounds import Bounds
from geogen.osm.features import COLUMN_TYPES, Features, Reading, in_batches
from geogen.osm.sea import sea_polygons
from geogen.osm.tags import COASTLINE, SEA, UNDRAWN

_KEPT_UNUSED = 30 * DAY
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
    coverage: Bounds | None
    """The source's declared bounds, else its features' extent; None if it has neither."""
    remarks: list[str]


@dataclass(frozen=True)
class Index:
    path: Path

    def ensure(self, read: Callable[[], Reading]) -> None:
        """Build it unless it exists. Of several runs at once, one builds and the others wait."""
        lock = self.path.with_suffix(".lock")
        with self._failing_plainly(), FileLock(lock):
            if self.path.exists():
                self.path.touch()
                return
            drop_expired(self.path.parent, _KEPT_UNUSED)
            for left_by_a_killed_run in self.path.parent.glob(f".*-{self.path.name}"):
                left_by_a_killed_run.unlink()
            with new_entry(self.path) as scratch, closing(sqlite3.connect(scratch)) as database:
                _build(database, read())

    def summary(self) -> Summary:
        with self._open() as database:
            return Summary(*json.loads(database.execute("SELECT json FROM summary").fetchone()[0]))

    def features(self, boxes: list[Bounds]) -> Features:
        """Those whose own box meets one of these."""
        with self._open() as database:
            rows = {row[0]: row[1:] for box in boxes for row in database.execute(_IN_BOX, box)}
        table = np.array(list(rows.values()), object).reshape(-1, len(_COLUMN_TYPES))
        columns: list[NDArray] = [table[:, index].astype(dtype) for index, dtype in enumerate(_COLUMN_TYPES)]
        return Features(shapely.from_wkb(columns[0]), *columns[1:])

    def has_any(self, box: Bounds) -> bool:
        ground = shapely.box(*box)
        with self._open() as database:
            return any(ground.intersects(shapely.from_wkb(row[1])) for row in database.execute(_IN_BOX, box))

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        # A connection for each query costs little, and suits any thread or process.
        address = f"{self.path.as_uri()}?mode=ro&immutable=1"
        with self._failing_plainly(), closing(sqlite3.connect(address, uri=True)) as database:
            yield database

    @contextmanager
    def _failing_plainly(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise OutputError(
                f"The map's index {self.path} cannot be used ({error}). Delete it, and see that "
                "the cache folder has room and that every worker can read it. GEOGEN_CACHE moves the folder."
            ) from error


def _build(database: sqlite3.Connection, reading: Reading) -> None:
    database.executescript(_SCHEMA)
    coastlines: list[NDArray[np.object_]] = []
    extents = []
    for features in in_batches(reading.shapes):
        extents.append(shapely.box(*shapely.total_bounds(features.geometries)))
        is_coast = features.kinds == COASTLINE
        coastlines.extend(features.geometries[is_coast])
        _insert(database, features[~is_coast & (features.kinds != UNDRAWN.kind)])
    coverage = reading.bounds or (tuple(shapely.total_bounds(extents)) if extents else None)
    if coverage and coastlines:
        buildings = shapely.points(np.reshape(database.execute(_SOME_BUILDINGS).fetchall(), (-1, 2)))
        for features in in_batches(
            (SEA, sea) for sea in sea_polygons(np.array(coastlines), coverage, buildings)
        ):
            _insert(database, features)
    database.execute("INSERT INTO summary VALUES (?)", [json.dumps(Summary(coverage, reading.remarks))])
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
