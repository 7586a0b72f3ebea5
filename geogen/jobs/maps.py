"""What `synth`, `render` and `edit` share: an area's limits, and its map, drawn here or already rendered."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox

from geogen.aoi.area import LIMIT_KM2, OVERPASS_LIMIT_KM2, Area, required
from geogen.errors import InputError
from geogen.mosaic.job import PerProcess, Window
from geogen.mosaic.windows import split
from geogen.osm.data import MapData
from geogen.osm.given import Additions, Osm, Removals, additions, listed, map_files, uses_overpass
from geogen.osm.opening import map_area, open_map
from geogen.osm.source import MapSource

if TYPE_CHECKING:
    from geogen.imagery.reference.reader import SheetReader
    from geogen.imagery.reference.sheets import Sheet

type Picture = tuple[NDArray[np.uint8], NDArray[np.bool_]]
"""(height, width, 3) RGB, and where it is valid."""

PIXELS_PER_KM2 = 4e6
"""An output may have as many pixels as the largest area allowed has at half a metre."""
BARE_LAND = (0xF2, 0xEF, 0xE9)
"""What a model sees where a rendered map has nothing: the standard map's background."""


class MapRequest:
    """The options that say which map to draw."""

    def __init__(
        self,
        osm: Osm | None,
        overpass_url: str | None,
        no_map: bool,
        add: Additions | None,
        remove: Removals | None,
    ) -> None:
        self.osm, self.overpass_url, self.no_map = listed(osm), overpass_url, no_map
        self.add, self.remove = additions(add), listed(remove)

    def files(self) -> list[Path]:
        return map_files(self.osm, self.add, self.remove)

    def area(self) -> Area:
        """For a run that names none."""
        return required(map_area(self.osm, self.add))

    def check_size(self, area: Area, max_area: float | None, *, rendered: bool = False) -> None:
        overpass = uses_overpass(self.osm, self.no_map) and not rendered
        area.check_size((OVERPASS_LIMIT_KM2 if overpass else LIMIT_KM2) if max_area is None else max_area)

    def open(self, grid: GeoBox, label: str, *, allow_empty: bool = False, whole: bool = False) -> MapSource:
        """With `whole`, other imagery shows the ground, so the map may be empty or end anywhere."""
        if self.no_map and not (whole or allow_empty or self.add or self.osm or self.overpass_url):
            raise InputError("--no-map leaves nothing to draw. Give a scene, or layers with --add.")
        return open_map(grid, **vars(self), allow_empty=allow_empty or whole, masks=not whole, label=label)

    def changes(self, grid: GeoBox) -> MapData:
        """Without the map, which may be dear to get."""
        return open_map(grid, no_map=True, add=self.add, remove=self.remove, quiet=True).data


def check_pixels(count: int, max_area: float | None, remedy: str) -> None:
    limit = PIXELS_PER_KM2 * max(max_area or 0, LIMIT_KM2)
    if count > limit:
        raise InputError(f"The output would have {count:.2g} pixels, and the limit is {limit:.2g}. {remedy}.")


def check_present(source: str | PathLike[str] | None) -> None:
    """For a dry run, which opens no rendered map but should not pass a mistyped path."""
    if source is not None and "://" not in str(source) and not Path(source).expanduser().exists():
        raise InputError(f"There is no file {source}. Check the path.")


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
