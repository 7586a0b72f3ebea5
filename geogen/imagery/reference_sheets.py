"""Finding the sheets of a user's high-resolution imagery, and what each one holds."""

import math
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import rasterio
import shapely
from odc.geo.geobox import GeoBox
from pyproj import Geod
from rasterio.enums import ColorInterp
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.transform import from_gcps

from geogen.errors import InputError, SourceError
from geogen.mosaic.output import file_stamp

SUFFIXES = {".tif", ".tiff", ".jp2", ".jpg", ".jpeg", ".png", ".webp", ".img", ".bmp"}
_DATE_IN_NAME = re.compile(r"(?<![\d.])((?:19|20)\d\d)(?:-?(0[1-9]|1[0-2])-?(0[1-9]|[12]\d|3[01]))?(?!\d)")

Day: TypeAlias = tuple[int | None, int | None, int | None]
"""Year, month and day, as far as they are known."""
UNDATED: Day = (None, None, None)


@dataclass(frozen=True)
class Sheet:
    address: str
    name: str
    """Relative to the imagery's folder, so fit for messages and manifests."""
    version: str
    """Changes when the file does."""
    grid: GeoBox
    bands: tuple[int, ...]
    """The file's bands that hold red, green, blue and, if it has it, near infrared."""
    alpha: int | None
    dtype: str
    day: Day = UNDATED

    @cached_property
    def footprint(self) -> shapely.Polygon:
        return footprint(self.grid)

    @cached_property
    def pixel_metres(self) -> tuple[float, float]:
        """A pixel's width and height on the ground."""
        row, column = self.grid.height // 2, self.grid.width // 2
        corners = np.array(
            self.grid[row : row + 1, column : column + 1].extent.to_crs("EPSG:4326").exterior.points
        )
        height, width = Geod(ellps="WGS84").line_lengths(*corners[:3].T)
        return width, height


def footprint(grid: GeoBox) -> shapely.Polygon:
    """A grid's outline in longitude and latitude."""
    return grid.extent.to_crs("EPSG:4326", resolution=grid.extent.boundary.length / 16).geom


def find_sheets(path: Path) -> list[Sheet]:
    """The raster at `path`, or every one in and below that folder."""
    if not path.exists():
        raise InputError(f"The imagery {path} does not exist. Check the path.")
    root = path if path.is_dir() else path.parent
    files = list(_raster_files(path)) if path.is_dir() else [path]
    if not files:
        raise InputError(
            f"{path} holds no imagery ({', '.join(sorted(SUFFIXES))}). Name the folder of the sheets."
        )
    sheets = []
    for file in files:
        version = "".join(file_stamp(part) for part in (file, Path(f"{file}.msk")) if part.exists())
        sheets.append(describe(str(file), file.relative_to(root).as_posix(), version))
    return _dated_by_name(sheets)


def describe(address: str, name: str, version: str, day: Day = UNDATED) -> Sheet:
    with reading(address, name), open_raster(address) as raster:
        if not raster.count:
            raise InputError(f"{name} holds no bands of its own. Export the imagery as a GeoTIFF.")
        transform, crs = raster.transform, raster.crs
        if not crs and raster.gcps[1]:
            transform, crs = from_gcps(raster.gcps[0]), raster.gcps[1]
        if transform.is_identity or not (crs and (crs.is_projected or crs.is_geographic)):
            crs = None
        bands, alpha = _band_roles(raster)
        grid = GeoBox(raster.shape, transform, crs.to_wkt() if crs else None)
        return Sheet(address, name, version, grid, bands, alpha, raster.dtypes[0], day)


def open_raster(address: str) -> Any:
    with warnings.catch_warnings(category=NotGeoreferencedWarning, action="ignore"):
        return rasterio.open(address)


@contextmanager
def reading(address: str, name: str) -> Iterator[None]:
    """Turn GDAL's failures into plain errors, a cut-off JPEG among them, which it would fill with grey."""
    try:
        with rasterio.Env(GDAL_ERROR_ON_LIBJPEG_WARNING=True):
            yield
    except RasterioError as error:
        reason = str(error.__cause__ or error).replace(address, name)
        if "://" in address:
            raise SourceError(
                f"{name} could not be read ({reason}). Run the command again to go on."
            ) from error
        raise InputError(f"{name} cannot be read as imagery ({reason}). Replace or remove it.") from error


def overview(raster: Any, bands: Sequence[int], side: int = 256) -> Any:
    """A sample of a whole sheet's values, as a masked array."""
    step = math.ceil(max(raster.shape) / side)
    return raster.read(list(bands), out_shape=[math.ceil(size / step) for size in raster.shape], masked=True)


def _raster_files(folder: Path) -> Iterator[Path]:
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith((".", "__MACOSX")):
            continue
        if entry.is_dir():
            if not (entry / "manifest.json").exists() or not (entry / "footprints.geojson").exists():
                yield from _raster_files(entry)
        elif entry.suffix.lower() in SUFFIXES:
            yield entry


def _band_roles(raster: Any) -> tuple[tuple[int, ...], int | None]:
    kinds = dict(zip(raster.colorinterp, raster.indexes, strict=True))
    alpha = kinds.get(ColorInterp.alpha)
    if alpha == 4 and raster.driver not in ("PNG", "WEBP") and _is_a_picture(overview(raster, [4]).data):
        alpha = None  # GDAL marks the fourth of four 8-bit bands as alpha unless told otherwise
    colours = [index for index in raster.indexes if index != alpha]
    if len(colours) < 3:
        return (colours[0],) * 3, alpha
    marked = [kinds[kind] for kind in (ColorInterp.red, ColorInterp.green, ColorInterp.blue) if kind in kinds]
    visible = marked if len(marked) == 3 else colours[:3]
    rest = [index for index in colours if index not in visible]
    return (*visible, *(rest if len(rest) == 1 else [])), alpha


def _is_a_picture(values: Any) -> bool:
    """Real alpha is clear or opaque nearly everywhere."""
    return bool(np.mean((values > 0) & (values < values.max())) > 0.25)


def _dated_by_name(sheets: list[Sheet]) -> list[Sheet]:
    """Trust the dates in a folder's names only if each has one, as sheet numbers can look like years."""
    days: dict[Path, dict[str, Day]] = defaultdict(dict)
    for sheet in sheets:
        days[Path(sheet.name).parent][sheet.name] = _day_in(Path(sheet.name).stem)
    trusted = {
        name: day
        for folder in days.values()
        if UNDATED not in folder.values()
        for name, day in folder.items()
    }
    return [replace(sheet, day=trusted.get(sheet.name, UNDATED)) for sheet in sheets]


def _day_in(name: str) -> Day:
    found = [match for match in _DATE_IN_NAME.findall(name) if 1990 <= int(match[0]) <= date.today().year]
    if not found:
        return UNDATED
    year, month, day = max(found, key=lambda match: bool(match[1]))
    return int(year), int(month) if month else None, int(day) if day else None
