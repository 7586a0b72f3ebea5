"""A picture of the ground as Web Mercator tiles in an MBTiles or PMTiles file."""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from html import escape
from pathlib import Path
from tempfile import TemporaryFile

import mercantile
import numpy as np
from affine import Affine
from odc.geo.geobox import GeoBox
from pmtiles.convert import mbtiles_to_header_json
from pmtiles.tile import zxy_to_tileid
from pmtiles.writer import Writer

from geogen.core.formats import format_of
from geogen.core.progress import Progress
from geogen.errors import InputError, OutputError
from geogen.mosaic.job import Patch, Window
from geogen.mosaic.windows import split
from geogen.mosaic.workers import cores, raster_threads

type Tile = tuple[int, int, int, bytes]
"""Zoom, column, row from the north, and the PNG file."""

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
            raise InputError("Web tiles reach neither the poles nor across 180°. Give --out the ending .tif.")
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


def write_tiles(
    path: Path,
    levels: Sequence[Level],
    draw: Callable[[GeoBox], Patch | None],
    tags: Mapping[str, str],
    progress: Progress,
    degrees: tuple[float, float, float, float] | None = None,
) -> None:
    """PNG tiles of what `draw` gives, clear where it is not valid. Wholly clear tiles are left out.

    The bounds are `degrees`, or else those of the finest level's tiles.
    """
    left, bottom, right, top = levels[-1].grid.boundingbox
    bounds = degrees or (*mercantile.lnglat(left, bottom), *mercantile.lnglat(right, top))
    notice = "Generated imagery" if tags.get("GENERATED") == "yes" else None
    metadata = {
        **{key: value for key, value in tags.items() if key.isupper()},
        "name": escape(path.stem, quote=False),
        "format": "png",
        "bounds": ",".join(map(str, bounds)),
        "minzoom": str(levels[0].zoom),
        "maxzoom": str(levels[-1].zoom),
        # Web maps show these as HTML.
        "attribution": escape("; ".join(filter(None, [notice, tags.get("CREDITS")])), quote=False),
        "description": escape(tags.get("TIFFTAG_IMAGEDESCRIPTION") or tags.get("SOURCES", ""), quote=False),
    }
    sheets = [(level, sheet) for level in levels for sheet in split(level.pixels, _SHEET).values()]
    write = _write_pmtiles if format_of(path) == "PMTiles" else _write_mbtiles

    def drawn(pool: Executor) -> Iterator[Tile]:
        made = pool.map(lambda item: list(_tiles(draw, *item)), sheets, buffersize=2 * cores())
        empty = True
        for done, tiles in enumerate(made, 1):
            yield from tiles
            empty &= not tiles
            progress("Drawing tiles", done, len(sheets))
        if empty:
            raise InputError(
                "The result has no valid pixel, so it has no tiles. Check the area and the input."
            )

    # A sheet is a square of PMTiles' Hilbert curve, so this puts all tiles in that curve's order.
    sheets.sort(key=lambda item: zxy_to_tileid(item[0].zoom, item[1].column // TILE, item[1].row // TILE))
    with raster_threads(cores()) as pool:
        write(path, drawn(pool), metadata)


def _write_mbtiles(path: Path, tiles: Iterable[Tile], metadata: Mapping[str, str]) -> None:
    rows = ((zoom, x, (1 << zoom) - 1 - y, png) for zoom, x, y, png in tiles)  # rows count from the south
    try:
        with closing(sqlite3.connect(path)) as database:
            database.executescript(_SCHEMA)
            database.executemany("INSERT INTO metadata VALUES (?, ?)", metadata.items())
            database.executemany("INSERT INTO tiles VALUES (?, ?, ?, ?)", rows)
            database.commit()
    except sqlite3.OperationalError as error:
        raise OutputError(
            f"Cannot write {path.name}: {error}. Check the disk, and run the command again."
        ) from error


def _write_pmtiles(path: Path, tiles: Iterable[Tile], metadata: Mapping[str, str]) -> None:
    with path.open("wb") as file, TemporaryFile(dir=path.parent) as waiting:
        writer = Writer(file)
        writer.tile_f.close()
        writer.tile_f = waiting  # the system's temporary folder may be small, or in memory
        for zoom, x, y, png in tiles:
            writer.write_tile(zxy_to_tileid(zoom, x, y), png)
        writer.finalize(*mbtiles_to_header_json(dict(metadata)))


def _tiles(draw: Callable[[GeoBox], Patch | None], level: Level, sheet: Window) -> Iterator[Tile]:
    import cv2  # it would slow the start of every run

    patch = draw(sheet.on(level.world))
    if patch is None:
        return
    valid = np.ones(sheet[2:], bool) if patch.valid is None else patch.valid
    bgra = cv2.merge([*(patch.pixels[::-1] * valid), valid * np.uint8(255)])
    tiles = split(sheet, TILE)
    for row, column in sorted(tiles, key=lambda cell: zxy_to_tileid(level.zoom, cell[1], cell[0])):
        place = tiles[row, column].within(sheet)
        if valid[place].any():
            channels = bgra[place][..., : 3 if valid[place].all() else 4]
            yield level.zoom, column, row, cv2.imencode(".png", channels)[1].tobytes()
