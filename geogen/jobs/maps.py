"""What `synth` and `render` share: the limits of an area, and its map, drawn here or already rendered."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox

from geogen.aoi.area import LIMIT_KM2, OVERPASS_LIMIT_KM2, Area
from geogen.errors import InputError
from geogen.mosaic.job import PerProcess, Window
from geogen.mosaic.windows import split

if TYPE_CHECKING:
    from geogen.imagery.reference.reader import SheetReader
    from geogen.imagery.reference.sheets import Sheet

type Picture = tuple[NDArray[np.uint8], NDArray[np.bool_]]
"""(height, width, 3) RGB, and where it is valid."""

PIXELS_PER_KM2 = 4e6
"""An output may have as many pixels as the largest area allowed has at half a metre."""
BARE_LAND = (0xF2, 0xEF, 0xE9)
"""What a model sees where a rendered map has nothing: the standard map's background."""


def check_area(area: Area, max_area: float | None, *, overpass: bool) -> None:
    area.check_size((OVERPASS_LIMIT_KM2 if overpass else LIMIT_KM2) if max_area is None else max_area)


def check_pixels(count: int, max_area: float | None, remedy: str) -> None:
    limit = PIXELS_PER_KM2 * max(max_area or 0, LIMIT_KM2)
    if count > limit:
        raise InputError(f"The output would have {count:.2g} pixels, and the limit is {limit:.2g}. {remedy}.")


def local_files(*sources: Any) -> list[Path]:
    return [
        Path(source) for source in sources if isinstance(source, str | PathLike) and "://" not in str(source)
    ]


def check_present(*sources: Any) -> None:
    """For a dry run, which opens no map but should not pass a mistyped path."""
    for path in local_files(*sources):
        if not path.expanduser().exists():
            raise InputError(f"There is no file {path}. Check the path.")


def touches(area: Area, part: GeoBox) -> bool:
    """Whether any pixel of `part` can be inside the area's mask."""
    assert part.crs is not None
    return not area.masks or area.in_crs(part.crs).intersects(part.extent)


@dataclass(frozen=True)
class RenderedMap:
    """The user's own picture of the map."""

    read: Callable[[GeoBox], Picture]
    description: str
    credit: str
    fingerprint: str

    def picture(self, geobox: GeoBox) -> Picture:
        pixels, valid = self.read(geobox)
        return np.where(valid[..., None], pixels, np.array(BARE_LAND, np.uint8)), valid


def open_rendered(source: str | PathLike[str], lattice: GeoBox, label: str) -> RenderedMap:
    """A GeoTIFF, MBTiles file or XYZ template, which must show some of `lattice`."""
    from geogen.imagery.tiles.reader import is_tile_source, open_tiles

    name = source if isinstance(source, str) and "://" in source else Path(source).expanduser()
    if is_tile_source(name) or isinstance(name, str):
        tiles = open_tiles(name, lattice)
        found = RenderedMap(tiles.read, tiles.store.description, tiles.store.credit, tiles.store.fingerprint)
    else:
        found = _open_raster(name)
    parts = split(Window(0, 0, lattice.height, lattice.width), 1024).values()
    if not any(found.read(part.on(lattice))[1].any() for part in parts):
        raise InputError(f"There is no map of {label} in {found.description}. Check the area and --map.")
    return found


def _open_raster(path: Path) -> RenderedMap:
    from geogen.imagery.reference.reader import SheetReader
    from geogen.imagery.reference.sheets import find_sheets

    sheets = find_sheets(path.resolve(), keep_unplaced=False)
    if any(sheet.grid.crs is None for sheet in sheets):
        raise InputError(f"The map {path} is not georeferenced. Give --map a GeoTIFF with a CRS.")
    # On a map, pure white is a road and not filler.
    reader = PerProcess(partial(SheetReader, filler=False), sheets)
    return RenderedMap(
        partial(_read_sheets, reader, sheets), path.name, sheets[0].credit, repr([s.stamp for s in sheets])
    )


def _read_sheets(reader: PerProcess[SheetReader], sheets: list[Sheet], geobox: GeoBox) -> Picture:
    pixels, valid = reader().read(sheets, geobox)
    return (pixels[..., :3].clip(0, 1) * 255).round().astype(np.uint8), valid
