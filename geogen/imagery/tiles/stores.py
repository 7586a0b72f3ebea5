"""Where tiles come from. A store gives a tile's bytes, or None where it has none."""

import hashlib
import re
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self
from urllib.parse import urlsplit

import mercantile

from geogen.core import web
from geogen.core.files import file_stamp
from geogen.errors import InputError, SourceError
from geogen.imagery.sources import is_generated

_PLACEHOLDER = re.compile(r"(?:\{|%7B)(.*?)(?:\}|%7D)", re.IGNORECASE)
_OSM_HOSTS = re.compile(r"(.*\.)?tile\.(openstreetmap|osm)\.org\.?")
_session = cache(web.session)


@dataclass(frozen=True)
class MBTiles:
    path: Path
    zooms: tuple[int, ...]
    credit: str
    generated: bool

    @classmethod
    def open(cls, path: Path) -> Self:
        if not path.is_file():
            raise InputError(
                f"There is no file {path}. Give an MBTiles file, or an XYZ template with https://."
            )
        path = path.resolve()
        zooms = tuple(zoom for (zoom,) in _query(path, "SELECT DISTINCT zoom_level FROM tiles ORDER BY 1"))
        if not zooms:
            raise InputError(f"{path} holds no tiles. Export it again.")
        metadata = dict(_query(path, "SELECT name, value FROM metadata"))
        return cls(path, zooms, metadata.get("attribution") or "", is_generated(metadata))

    @property
    def description(self) -> str:
        return self.path.name

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(file_stamp(self.path).encode()).hexdigest()

    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north of the finest tiles, in degrees."""
        zoom = self.zooms[-1]
        columns = "min(tile_column), min(tile_row), max(tile_column), max(tile_row)"
        [(left, bottom, right, top)] = _query(
            self.path, f"SELECT {columns} FROM tiles WHERE zoom_level = ?", zoom
        )
        west, south, _, _ = mercantile.bounds(left, _flipped(bottom, zoom), zoom)
        _, _, east, north = mercantile.bounds(right, _flipped(top, zoom), zoom)
        return west, south, east, north

    def get(self, tile: mercantile.Tile) -> bytes | None:
        query = "SELECT tile_data FROM tiles WHERE zoom_level = ? AND tile_column = ? AND tile_row = ?"
        rows = _query(self.path, query, tile.z, tile.x, _flipped(tile.y, tile.z))
        return rows[0][0] if rows else None


@dataclass(frozen=True)
class TileServer:
    template: str = field(repr=False)
    zooms: ClassVar[tuple[int, ...]] = tuple(range(25))
    credit: ClassVar[str] = ""
    generated: ClassVar[bool] = False

    @classmethod
    def open(cls, template: str) -> Self:
        server = cls(_PLACEHOLDER.sub(lambda match: f"{{{match[1].lower()}}}", template.strip()))
        try:
            parts = urlsplit(server.template)
        except ValueError as error:
            raise InputError("The tile template is not a valid address. Check its host name.") from error
        if _OSM_HOSTS.fullmatch(parts.hostname or ""):
            raise InputError(
                "The usage policy of tile.openstreetmap.org bans bulk downloads. "
                "Draw the map with `geogen render`, or use a tile server of your own."
            )
        names = set(_PLACEHOLDER.findall(server.template))
        if parts.scheme not in ("http", "https") or names not in ({"z", "x", "y"}, {"z", "x", "-y"}, {"q"}):
            raise InputError(
                f"{server.description} is not a tile template. Give an http(s) address with {{z}}, {{x}} and "
                "{y} (or {-y}, or {q} alone), and fill in any other placeholder."
            )
        return server

    @property
    def description(self) -> str:
        """The host alone, since providers put keys in the path too."""
        return f"the tiles at {web.host(self.template)}"

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.template.encode()).hexdigest()

    def bounds(self) -> None:
        """A template does not tell what it covers."""

    def get(self, tile: mercantile.Tile) -> bytes | None:
        values = {**tile._asdict(), "-y": _flipped(tile.y, tile.z), "q": mercantile.quadkey(tile)}
        with web.reaching("The tile server", self.template):
            reply = _session().get(_PLACEHOLDER.sub(lambda match: str(values[match[1]]), self.template))
        if reply.status_code in (204, 404, 410):
            return None
        if not reply.ok:
            raise SourceError(
                f"Could not get tile {tile.z}/{tile.x}/{tile.y} from {self.description} "
                f"({self._without_keys(web.reason(reply))}). Check the template and its key, then run again."
            )
        return reply.content

    def _without_keys(self, message: str) -> str:
        """A server's refusal may quote the key that it refused."""
        for word in re.findall(r"[\w.~%-]{12,}", self.template.split("/", 3)[-1]):
            message = message.replace(word, "(hidden)")
        return message


def _flipped(row: int, zoom: int) -> int:
    """MBTiles and TMS count rows from the south."""
    return (1 << zoom) - 1 - row


def _query(path: Path, query: str, *values: int) -> list[Any]:
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            return database.execute(query, values).fetchall()
    except sqlite3.Error as error:
        raise InputError(f"{path} is not a readable MBTiles file ({error}). Export it again.") from error
