"""A picture of the ground as Web Mercator tiles in an MBTiles file."""

import io
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import mercantile
import numpy as np
from affine import Affine
from odc.geo.geobox import GeoBox
from PIL import Image

from geogen.core.progress import Progress
from geogen.errors import InputError, OutputError
from geogen.mosaic.job import Patch, Window
from geogen.mosaic.windows import split
from geogen.mosaic.workers import cores, raster_threads

TILE = 256
MAX_ZOOM = 22
_SHEET = 4 * TILE
"""Tiles are drawn sixteen at a time, which reads the features around them once."""
_SCHEMA = """
    PRAGMA journal_mode = OFF;
    PRAGMA application_id = 0x4d504258;
    CREATE TABLE metadata (name TEXT PRIMARY KEY, value TEXT);
    CREATE TABLE tiles (zoom_level INTEGER, tile_column INTEGER, tile_row INTEGER, tile_data BLOB);
    CREATE UNIQUE INDEX tile_index ON tiles (zoom_level, tile_column, tile_row);
"""


def read_zooms(zoom: int | str | Iterable[int]) -> list[int]:
    """Levels from a number, several, or text such as "17", "14-17" or "12,14-16"."""
    text = str(zoom) if isinstance(zoom, int | str) else ",".join(map(str, zoom))
    levels: set[int] = set()
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d\d?)\s*(?:(?:[-–:]|\.\.)\s*(\d\d?)\s*)?", part)
        ends = sorted(int(end) for end in match.groups(match[1])) if match else []
        if not ends or ends[1] > MAX_ZOOM:
            raise InputError(f"--zoom is '{text}'. Give levels from 0 to {MAX_ZOOM}, such as 17 or 14-17.")
        levels.update(range(ends[0], ends[1] + 1))
    return sorted(levels)


@dataclass(frozen=True)
class Level:
    zoom: int
    pixels: Window
    """The whole tiles over an area, in pixels of `world`."""

    @classmethod
    def over(cls, degrees: tuple[float, float, float, float], zoom: int) -> Level:
        west, south, east, north = degrees
        if not (0 < east - west < 180 and max(-west, east) <= 180 and max(-south, north) < 85.06):
            raise InputError(
                "Web tiles reach neither the poles nor across 180°. Write a GeoTIFF, without --zoom."
            )
        first = mercantile.tile(west + mercantile.LL_EPSILON, north - mercantile.LL_EPSILON, zoom)
        last = mercantile.tile(east - mercantile.LL_EPSILON, south + mercantile.LL_EPSILON, zoom)
        return cls(zoom, Window(first.y, first.x, last.y - first.y + 1, last.x - first.x + 1).scaled(TILE))

    @property
    def world(self) -> GeoBox:
        side, edge = TILE << self.zoom, mercantile.CE / 2
        size = mercantile.CE / side
        return GeoBox((side, side), Affine(size, 0, -edge, 0, -size, edge), "EPSG:3857")

    @property
    def grid(self) -> GeoBox:
        return self.pixels.on(self.world)


def write_mbtiles(
    path: Path,
    levels: list[Level],
    draw: Callable[[GeoBox], Patch | None],
    metadata: Mapping[str, str],
    progress: Progress,
) -> None:
    """PNG tiles of what `draw` gives, clear where it is not valid. Wholly clear tiles are left out."""
    left, bottom, right, top = levels[-1].grid.boundingbox
    bounds = (*mercantile.lnglat(left, bottom), *mercantile.lnglat(right, top))
    facts = {"format": "png", "bounds": ",".join(map(repr, bounds)), "minzoom": levels[0].zoom}
    facts |= {"maxzoom": levels[-1].zoom, **metadata}
    sheets = [(level, sheet) for level in levels for sheet in split(level.pixels, _SHEET).values()]
    waiting, done = iter(sheets), 0
    try:
        with closing(sqlite3.connect(path)) as database, raster_threads(cores()) as pool:
            database.executescript(_SCHEMA)
            database.executemany("INSERT INTO metadata VALUES (?, ?)", facts.items())
            while batch := list(islice(waiting, 4 * cores())):
                for rows in pool.map(lambda item: list(_tiles(draw, *item)), batch):
                    database.executemany("INSERT INTO tiles VALUES (?, ?, ?, ?)", rows)
                    done += 1
                    progress("Drawing", done, len(sheets))
            database.commit()
    except sqlite3.OperationalError as error:
        raise OutputError(
            f"Cannot write {path.name}: {error}. Check the disk, and run the command again."
        ) from error


def _tiles(
    draw: Callable[[GeoBox], Patch | None], level: Level, sheet: Window
) -> Iterator[tuple[int, int, int, bytes]]:
    patch = draw(sheet.on(level.world))
    if patch is None:
        return
    valid = np.ones(sheet[2:], bool) if patch.valid is None else patch.valid
    rgba = np.dstack([*(patch.pixels * valid), valid * np.uint8(255)])
    for (row, column), tile in split(sheet, TILE).items():
        shown = valid[tile.within(sheet)]
        if shown.any():
            png = io.BytesIO()
            picture = Image.fromarray(rgba[tile.within(sheet)])
            (picture.convert("RGB") if shown.all() else picture).save(png, "PNG", compress_level=3)
            yield level.zoom, column, (1 << level.zoom) - 1 - row, png.getvalue()  # rows count from the south
