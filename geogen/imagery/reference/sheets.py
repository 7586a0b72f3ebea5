"""Finding the sheets of a user's high-resolution imagery, and what each one holds."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path, PurePosixPath

import numpy as np
import shapely
from odc.geo.geobox import GeoBox
from pyproj.exceptions import ProjError

from geogen.aoi.grid import lattice_grid
from geogen.aoi.projections import ELLIPSOID, WGS84, read_crs
from geogen.errors import InputError
from geogen.imagery.sentinel2.bands import VISIBLE, band_id
from geogen.imagery.sentinel2.product import find_date
from geogen.imagery.sources import FileSource, is_generated
from geogen.imagery.tiles.reader import Tiles

log = logging.getLogger("geogen")

RASTERS = (".tif", ".tiff", ".jp2", ".img")
PICTURES = (".jpg", ".jpeg", ".png", ".webp", ".bmp")
_YEAR = re.compile(r"(?<![\d.])(?:199|20\d)\d(?!\d)")

type Day = tuple[int | None, int | None, int | None]
"""Year, month and day, as far as they are known."""
UNDATED: Day = (None, None, None)


@dataclass(frozen=True)
class Sheet:
    source: FileSource | Tiles
    name: str
    """Relative to the imagery's folder, so fit for messages and manifests."""
    stamp: str
    """Changes when the pixels do."""
    grid: GeoBox
    bands: tuple[int, ...] = (1, 2, 3)
    """The bands, counted from 1, that hold red, green, blue and, if there is any, near infrared."""
    dtype: str = "uint8"
    day: Day = UNDATED
    credit: str = ""
    generated: bool = False

    @cached_property
    def footprint(self) -> shapely.Polygon:
        try:
            outline = footprint(self.grid)
        except ProjError:
            outline = shapely.Polygon()
        west, south, east, north = outline.bounds
        if not -90 <= south < north <= 90:
            raise InputError(f"{self.name} is not on Earth in the CRS that it names. Assign the right one.")
        if east - west > 180:
            raise InputError(
                f"{self.name} crosses the 180th meridian or spans the world. Cut it to one side."
            )
        return outline

    @cached_property
    def pixel_metres(self) -> list[float]:
        """A pixel's two sides on the ground."""
        row, column = self.grid.height // 2, self.grid.width // 2
        pixel = self.grid[row : row + 1, column : column + 1].extent.to_crs(WGS84)
        return list(ELLIPSOID.line_lengths(*np.array(pixel.exterior.points[:3]).T))


def footprint(grid: GeoBox) -> shapely.Polygon:
    """A grid's outline in longitude and latitude."""
    assert grid.crs
    outline = grid.extent.geom
    corners = shapely.get_coordinates(outline.segmentize(outline.length / 16))
    return shapely.Polygon(np.column_stack(grid.crs.transformer_to_crs(WGS84)(*corners.T)))


def lattice_over(degrees: tuple[float, float, float, float], res: float) -> GeoBox:
    return lattice_grid(GeoBox.from_bbox(degrees, WGS84, shape=(1, 1), tight=True), res)


def sheet_of(source: FileSource, name: str) -> Sheet:
    grid = source.grid
    # GDAL reads a picture's world file, but not the .prj that comes with it.
    if grid.crs is None and source.path and (prj := source.path.with_suffix(".prj")).is_file():
        grid = GeoBox(grid.shape, grid.transform, read_crs(prj.read_text("utf-8-sig", "replace"), prj.name))
    if grid.crs and (grid.transform.is_identity or not (grid.crs.projected or grid.crs.geographic)):
        grid = GeoBox(grid.shape, grid.transform, None)
    day = find_date(source.tags, [PurePosixPath(name).stem])
    return Sheet(
        source,
        name,
        f"{source.stamp} {grid.transform[:6]} {grid.crs}",
        grid,
        _band_order(source),
        source.dtypes[0],
        day.timetuple()[:3] if day else UNDATED,
        source.tags.get("TIFFTAG_COPYRIGHT", ""),
        _holds_generated(source),
    )


def _holds_generated(source: FileSource) -> bool:
    """A VRT has none of the tags of the files that it joins."""
    joined = source.parts[1:] if source.name.lower().endswith(".vrt") else []
    rasters = (
        part for part in joined if part.suffix.lower() in (*RASTERS, *PICTURES, ".vrt") and part.is_file()
    )
    return is_generated(source.tags) or any(_holds_generated(FileSource(part)) for part in rasters)


def find_sheets(path: Path, keep_unplaced: bool) -> list[Sheet]:
    """The raster at `path`, or the imagery in and below that folder.

    `keep_unplaced` keeps subfolders of plain pictures, which otherwise count as previews.
    """
    if not path.exists():
        raise InputError(f"There is no imagery at {path}. Check the path.")
    if path.is_file():
        return _with_years([sheet_of(FileSource(path), path.name)])
    sheets = [sheet_of(FileSource(file), file.relative_to(path).as_posix()) for file in _raster_files(path)]
    if not sheets:
        kinds = ", ".join(RASTERS + PICTURES)
        raise InputError(f"{path} holds no imagery ({kinds}). Name the folder that holds the sheets.")
    stray = _strays(sheets, keep_unplaced)
    if stray:
        names = ", ".join(sorted(stray)[:5]) + (f" and {len(stray) - 5} more" if len(stray) > 5 else "")
        log.warning("Left out as previews, single bands or generated pictures: %s.", names)
    return _with_years([sheet for sheet in sheets if sheet.name not in stray])


def _raster_files(folder: Path) -> Iterator[Path]:
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith((".", "__MACOSX")) or any(entry.glob("train/*.npz")):  # a dataset
            continue
        if entry.is_dir():
            yield from _raster_files(entry)
        elif entry.suffix.lower() in RASTERS + PICTURES:
            yield entry


def _strays(sheets: list[Sheet], keep_unplaced: bool) -> set[str]:
    """What lies among imagery without being any. A sheet that has only lost its sidecar is no stray."""
    placed = [PurePosixPath(sheet.name) for sheet in sheets if sheet.grid.crs]
    previews = set(PICTURES) - {name.suffix.lower() for name in placed}
    folders = {name.parent for name in placed}
    any_colour = any(map(_is_colour, sheets))

    def is_stray(sheet: Sheet) -> bool:
        name = PurePosixPath(sheet.name)
        among_placed = name.parent in folders if keep_unplaced else bool(folders)
        return (
            (not sheet.grid.crs and among_placed and name.suffix.lower() in previews)
            or (any_colour and not _is_colour(sheet))
            or sheet.generated
        )

    stray = {sheet.name for sheet in sheets if is_stray(sheet)}
    return stray if len(stray) < len(sheets) else set()


def _is_colour(sheet: Sheet) -> bool:
    assert isinstance(sheet.source, FileSource)
    return len(set(sheet.bands)) > 1 or sheet.source.bands[0].categorical


def _band_order(source: FileSource) -> tuple[int, ...]:
    """By the bands' names, else their colour interpretation, else as they come."""
    bands = {number: band for number, band in enumerate(source.bands, 1) if band.colour != "alpha"}
    if len(bands) < 3:
        return (1, 1, 1)
    # Only words count: outside Sentinel-2, "B2" is just the second band.
    named = {
        band_id(band.name): number for number, band in bands.items() if not re.search(r"\d", band.name or "")
    }
    coloured = {band_id(band.colour): number for number, band in bands.items()}
    roles = next((found for found in (named, coloured) if set(VISIBLE) <= set(found)), None)
    visible = [roles[band] for band in VISIBLE] if roles else list(bands)[:3]
    rest = [number for number, band in bands.items() if number not in visible and not band.categorical]
    if named.get("B08") in rest:
        rest = [named["B08"]]
    return (*visible, *(rest if len(rest) == 1 else []))


def _with_years(sheets: list[Sheet]) -> list[Sheet]:
    """Trust the years in a folder's names only if each has one, as sheet numbers can look like years."""
    names = [PurePosixPath(sheet.name) for sheet in sheets]
    years = [
        next((int(year) for year in _YEAR.findall(name.stem) if int(year) <= date.today().year), None)
        for name in names
    ]
    untrusted = {name.parent for name, year in zip(names, years, strict=True) if year is None}
    return [
        sheet if sheet.day != UNDATED or name.parent in untrusted else replace(sheet, day=(year, None, None))
        for sheet, name, year in zip(sheets, names, years, strict=True)
    ]
