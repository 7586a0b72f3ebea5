"""Web Mercator tiles, from an MBTiles file or the user's XYZ template, warped onto any grid."""

import io
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import mercantile
import numpy as np
from affine import Affine
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from PIL import Image
from rasterio.enums import Resampling
from rasterio.warp import reproject, transform_bounds

from geogen.errors import InputError, SourceError
from geogen.imagery.tiles.stores import MBTiles, TileServer

MAX_TILES = 2048
"""For one read, which holds them all in memory."""
_DOWNLOADS = 4
_NOMINAL_SIZE = 256
_WORLD = mercantile.CE
_MERCATOR = "EPSG:3857"
_PACIFIC_MERCATOR = "+proj=webmerc +datum=WGS84 +lon_0=180"


def is_tile_source(source: object) -> bool:
    """Whether `source` names an MBTiles file or an XYZ template, as opposed to a raster or a catalogue."""
    text = str(source).strip().lower()
    return text.endswith(".mbtiles") or ("://" in text and ("{" in text or "%7b" in text))


def open_store(source: str | Path) -> MBTiles | TileServer:
    return (
        TileServer.open(source) if isinstance(source, str) and "://" in source else MBTiles.open(Path(source))
    )


def open_tiles(source: str | Path, grid: GeoBox, zoom: int | None = None) -> Tiles:
    """Tiles for windows on or near `grid`; by default, of the first zoom level that is as fine as it."""
    store = open_store(source)
    if zoom is None:
        needed = zoom_for(grid)
        zoom = min((level for level in store.zooms if level >= needed), default=max(store.zooms))
    elif zoom not in store.zooms:
        raise InputError(
            f"There is no zoom level {zoom} in {store.description}. "
            f"Choose from {min(store.zooms)} to {max(store.zooms)}."
        )
    return Tiles(store, zoom)


def zoom_for(grid: GeoBox) -> int:
    """The first zoom level whose pixels are as fine as the grid's, give or take a tenth."""
    row, column = (side // 2 for side in grid.shape)
    pixel = grid[row : row + 1, column : column + 1].extent.to_crs(_MERCATOR)
    return max(0, math.ceil(math.log2(_WORLD / _NOMINAL_SIZE / math.sqrt(pixel.area) / 1.1)))


@dataclass(frozen=True)
class Tiles:
    """One zoom level of a store. Cheap to pickle, and safe to read from several threads."""

    store: MBTiles | TileServer
    zoom: int

    def read(self, geobox: GeoBox) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
        """(height, width, 3) RGB, and where it is valid: not under a missing tile or a transparent pixel."""
        rows, columns = self._span(geobox)
        count = 1 << self.zoom
        tiles = [mercantile.Tile(x % count, y, self.zoom) for y in rows for x in columns]
        with ThreadPoolExecutor(_DOWNLOADS) as pool:
            pictures = list(pool.map(self._picture, tiles))
        warped = np.zeros((4, *geobox.shape), np.uint8)
        if size := max((picture.width for picture in pictures if picture), default=0):
            sheet = Image.new("RGBA", (size * len(columns), size * len(rows)))
            for index, picture in enumerate(pictures):
                if picture:
                    row, column = divmod(index, len(columns))
                    sheet.paste(picture.resize((size, size)), (column * size, row * size))
            corner = mercantile.xy_bounds(tiles[0])
            crosses_antimeridian = columns[-1] >= count
            left = corner.left - _WORLD / 2 if crosses_antimeridian else corner.left
            pixel = _WORLD / count / size
            reproject(
                np.ascontiguousarray(np.asarray(sheet).transpose(2, 0, 1)),
                warped,
                src_transform=Affine(pixel, 0, left, 0, -pixel, corner.top),
                src_crs=_PACIFIC_MERCATOR if crosses_antimeridian else _MERCATOR,
                dst_transform=geobox.transform,
                dst_crs=str(geobox.crs),
                src_alpha=4,
                dst_alpha=4,
                resampling=Resampling.cubic,
            )
        return np.ascontiguousarray(warped[:3].transpose(1, 2, 0)), warped[3] > 127

    def _span(self, geobox: GeoBox) -> tuple[range, range]:
        """Tile rows and columns; columns count on past the antimeridian."""
        reach = geobox.pad(2).boundingbox
        west, south, east, north = transform_bounds(str(geobox.crs), "EPSG:4326", *reach)
        first = mercantile.tile(west, min(north, 85.06), self.zoom, truncate=True)
        last = mercantile.tile(east, max(south, -85.06), self.zoom, truncate=True)
        rows = range(first.y, last.y + 1)
        columns = range(first.x, last.x + 1 + ((1 << self.zoom) if west > east else 0))
        if len(rows) * len(columns) > MAX_TILES:
            raise InputError(
                f"One window would take {len(rows) * len(columns):,} tiles at zoom {self.zoom}, and the "
                f"limit is {MAX_TILES:,}. Ask for smaller pixels, or add coarser zoom levels to the tiles."
            )
        return rows, columns

    def _picture(self, tile: mercantile.Tile) -> Image.Image | None:
        data = self.store.get(tile)
        if not data:
            return None
        try:
            return Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "WEBP")).convert("RGBA")
        except (OSError, SyntaxError, Image.DecompressionBombError) as error:
            raise SourceError(
                f"Tile {tile.z}/{tile.x}/{tile.y} of {self.store.description} is not a whole PNG, JPEG or "
                "WebP picture. Check that the source has raster tiles, not vector tiles or a login page."
            ) from error
