"""From what a user names as imagery (a file, a folder, tiles, an address or a catalogue) to its sheets."""

import os
from dataclasses import dataclass
from pathlib import Path

import mercantile
from odc.geo.geobox import GeoBox

from geogen.aoi.area import Area
from geogen.core import web
from geogen.errors import InputError
from geogen.imagery.reference.sheets import RASTERS, Sheet, find_sheets, lattice_over, sheet_of
from geogen.imagery.remote import WebFile, WebSource
from geogen.imagery.stac.dates import Dates
from geogen.imagery.tiles.reader import is_tile_source, open_store, open_tiles

Location = str | os.PathLike[str]
CATALOG_NAMES = ("naip", "earth-search", "planetary-computer")


@dataclass(frozen=True)
class Imagery:
    sheets: list[Sheet]
    description: str
    """With no folder and no secret in it."""


def local_path(given: Location) -> Path | None:
    """The file or folder that is meant, if it is not an address or a catalogue's name."""
    text = os.fspath(given).strip()
    if not text:
        raise InputError("An empty path was given. Name a file or a folder.")
    if "://" in text or (text.lower() in CATALOG_NAMES and not Path(text).exists()):
        return None
    return Path(given).expanduser()


def open_imagery(
    given: Location,
    area: Area | None,
    res: float,
    keep_unplaced: bool,
    collection: str | None = None,
    near: Dates | None = None,
) -> Imagery:
    """`area` is needed for what has no end, a tile server or a catalogue; `near` chooses among its years."""
    path, text = local_path(given), os.fspath(given).strip()
    is_raster = web.redacted(text).lower().endswith(RASTERS)
    if collection and (path or is_raster or is_tile_source(text)):
        raise InputError(
            "--collection chooses among a STAC catalogue's imagery. Leave it out, or give a catalogue."
        )
    if is_tile_source(text):
        return _tiles(path or text, area, res)
    if path:
        return Imagery(find_sheets(path, keep_unplaced), Path(os.path.abspath(path)).name)  # noqa: PTH100
    if is_raster:
        source = WebSource(WebFile(text))
        return Imagery([sheet_of(source, source.name)], f"{source.name} at {web.host(text)}")
    from geogen.imagery.reference.catalogs import catalog_sheets

    return Imagery(*catalog_sheets(text, collection, _needed(area, "A catalogue"), near))


def _tiles(given: str | Path, area: Area | None, res: float) -> Imagery:
    store = open_store(given)
    bounds = store.bounds() or _needed(area, "A tile server").degrees
    tiles = open_tiles(given, lattice_over(area.degrees if area else bounds, res))
    corners = (*mercantile.xy(*bounds[:2]), *mercantile.xy(*bounds[2:]))
    grid = GeoBox.from_bbox(corners, "EPSG:3857", resolution=mercantile.CE / 256 / 2**tiles.zoom)
    sheet = Sheet(
        tiles,
        store.description,
        f"{store.fingerprint} {tiles.zoom}",
        grid,
        credit=store.credit,
        generated=store.generated,
    )
    return Imagery([sheet], store.description)


def _needed(area: Area | None, what: str) -> Area:
    if area is None:
        raise InputError(f"{what} needs an area. Name one with --bbox, --aoi, --place or --like.")
    return area
