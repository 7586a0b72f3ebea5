"""One acquisition's bands, whatever they were stored in, read by windows of the finest band's grid."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from odc.geo.geobox import GeoBox

from geogen.errors import InputError
from geogen.imagery.sentinel2.bands import SPECTRAL, VISIBLE, band_id, split_names
from geogen.imagery.sentinel2.product import OFFSET_TAGS, find_metadata
from geogen.imagery.sources import Source
from geogen.mosaic.job import Band, Window
from geogen.networks.bands.measured import LARGEST_VALUE, SATURATED, Cells, Measured
from geogen.networks.interface import Metadata

WHITE_REFLECTANCE = 0.3
WHITE_DN = 3000.0


@dataclass(frozen=True)
class SceneBand:
    source: Source
    index: int
    info: Band
    """What the output says of the band."""
    id: str | None
    """The Sentinel-2 band that it is, or is assumed to be."""
    nodata: float | None


@dataclass(frozen=True)
class Scene:
    """Safe to read from several threads, and to pickle. Close it to let go of its files."""

    name: str
    """For messages and tags, with no folder and no secret in it."""
    beside: Path | None
    """Where it lies, less any suffix, which is what an output is named after. None for an array."""
    bands: tuple[SceneBand, ...]
    tags: Mapping[str, str]
    names_assumed: bool = False

    @cached_property
    def sources(self) -> list[Source]:
        return list(dict.fromkeys(band.source for band in self.bands))

    @cached_property
    def grid(self) -> GeoBox:
        return min((band.source.grid for band in self._leading), key=lambda g: abs(g.affine.determinant))

    @property
    def whole(self) -> Window:
        return Window(0, 0, *self.grid.shape.yx)

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(*(band.source.dtypes[band.index] for band in self.bands))

    @cached_property
    def nodata(self) -> float | None:
        return next((band.nodata for band in self._leading if band.nodata is not None), None)

    @property
    def masked(self) -> bool:
        return any(source.masked for source in self.sources)

    @cached_property
    def metadata(self) -> Metadata:
        first = self.sources[0]
        # A folder's date speaks for its band files, but not for any stack that was saved into it.
        names = [first.name, first.folder, self.name] if len(self.sources) > 1 else [first.name]
        return find_metadata(self.grid, self.tags, names)

    @cached_property
    def slots(self) -> tuple[int | None, ...]:
        """For red, green, blue and near infrared, the index of the band that holds it on the finest grid."""
        fine = {band.id: i for i, band in reversed(list(enumerate(self.bands))) if self.is_fine(i)}
        return (*map(fine.get, VISIBLE), fine.get("B08", fine.get("B8A")))

    @cached_property
    def levels(self) -> tuple[tuple[float, float], ...]:
        """For each band, the stored values of zero reflectance and of about white."""
        return tuple(map(self._levels, range(len(self.bands))))

    @property
    def is_sentinel2(self) -> bool:
        if self.names_assumed:
            return len(self.bands) >= 10
        return any(band.id in SPECTRAL and not str(band.info.name).isalpha() for band in self.bands)

    def is_fine(self, index: int) -> bool:
        """Whether the band is a measurement on the scene's own grid."""
        on_grid = self.cells(index, Window(0, 0, 1, 1))[1:] == (Cells(0, 1, 1), Cells(0, 1, 1))
        return on_grid and not self.bands[index].info.categorical

    def pick(self, only: str | Sequence[str | int] | None) -> list[int]:
        """The indexes of the bands with these names, or numbers from 1."""
        if only is None:
            return list(range(len(self.bands)))
        known: dict[str, int] = {}
        for index, band in reversed(list(enumerate(self.bands))):
            known |= {key.lower(): index for key in (band.id, band.info.name, str(index + 1)) if key}
        picked = []
        for name in split_names(only, "--only"):
            found = known.get(name.lower(), known.get((band_id(name) or "").lower()))
            if found is None:
                has = ", ".join(b.id or b.info.name or str(i + 1) for i, b in enumerate(self.bands))
                raise InputError(
                    f"{self.name} has no band {name}. Give --only some of {has}, or name them with --bands."
                )
            picked.append(found)
        return list(dict.fromkeys(picked))

    def cells(self, index: int, window: Window) -> tuple[Window, Cells, Cells]:
        """The band's own pixels that meet a window of the grid, and how their rows and columns lie in it."""
        own = self.bands[index].source.grid
        if own is self.grid:
            step_y, step_x, top, left = 1.0, 1.0, 0.0, 0.0
        else:
            relative = ~self.grid.affine @ own.affine
            step_x, _, left, _, step_y, top = (round(value, 5) for value in relative[:6])
        row, rows = Cells.meeting(window.row, window.height, top, step_y)
        column, columns = Cells.meeting(window.column, window.width, left, step_x)
        return Window(row, column, rows.size, columns.size), rows, columns

    def read(self, window: Window, indexes: Sequence[int]) -> dict[int, Measured]:
        """These bands, each on its own pixels. Whatever lies beyond a band's edge is invalid."""
        found = {}
        for source in self.sources:
            if not (wanted := [index for index in indexes if self.bands[index].source is source]):
                continue
            own, rows, columns = self.cells(wanted[0], window)
            stored = np.zeros((len(wanted), own.height, own.width), self.dtype)
            shown = np.zeros(stored.shape[1:], bool)
            part = own.clipped(Window(0, 0, *source.grid.shape.yx))
            if part.height and part.width:
                inside = part.within(own)
                stored[:, *inside] = source.read([self.bands[index].index for index in wanted], part)
                shown[inside] = source.read_mask(part) if source.masked else True
            for index, values in zip(wanted, stored, strict=True):
                found[index] = self._measured(
                    self.bands[index], Measured(values, shown, shown, rows, columns)
                )
        return found

    def close(self) -> None:
        for source in self.sources:
            source.close()

    @property
    def _leading(self) -> Sequence[SceneBand]:
        return [band for band in self.bands if not band.info.categorical] or self.bands

    def _measured(self, band: SceneBand, stored: Measured) -> Measured:
        values, valid = stored.values, stored.valid
        floating = self.dtype.kind == "f"
        if band.nodata is not None:
            valid = valid & (values != np.array(band.nodata, self.dtype if floating else None))
        if not valid.all():
            values[~valid] = self.nodata if self.nodata is not None else np.nan if floating else 0
        if floating:
            valid = valid & (np.abs(values) < LARGEST_VALUE)
        usable = valid & (values != SATURATED) if self.dtype == np.uint16 else valid
        if band.nodata is None and not band.source.masked:
            usable = usable & (values != 0)  # Sentinel-2's nodata, whose tag many files have lost
        return replace(stored, valid=valid, usable=usable)

    def _levels(self, index: int) -> tuple[float, float]:
        band = self.bands[index]
        scale, offset = (band.info.scale, band.info.offset) if band.info.scale > 0 else (1, 0)
        black = round(-offset / scale, 3) or _tagged_black({**self.tags, **band.info.tags})
        dtype = np.dtype(band.source.dtypes[band.index])
        if dtype.kind == "f" and not band.info.categorical:
            typical = self._spectral_magnitude if band.id in SPECTRAL else self._typical(index)
            span = WHITE_DN if typical > 2 else WHITE_REFLECTANCE
            if typical and not 1e-4 < typical / span < 20:  # neither reflectance nor digital numbers
                span = 3 * typical
        elif dtype.itemsize == 1:
            span = 255.0
        else:
            span = WHITE_REFLECTANCE / scale if scale < 0.005 else WHITE_DN
        return black, black + span

    @cached_property
    def _spectral_magnitude(self) -> float:
        """These bands share a unit, which one that is black over water would not show."""
        return max(self._typical(index) for index, band in enumerate(self.bands) if band.id in SPECTRAL)

    def _typical(self, index: int) -> float:
        """A band's magnitude, from a few fixed spots, so that no crop changes it and little is read."""
        height, width = self.grid.shape.yx
        for down, across in product((0.5, 0.25, 0.75, 0, 1), repeat=2):
            spot = Window(math.floor(down * height), math.floor(across * width), 0, 0).padded(32)
            sample = self.read(spot, [index])[index]
            if sample.usable.any():
                return float(np.median(np.abs(sample.values[sample.usable])))
        return 0


def _tagged_black(tags: Mapping[str, str]) -> float:
    """GDAL's Sentinel-2 driver leaves the offset in a tag."""
    offset = next((tags[key] for key in OFFSET_TAGS if key in tags), "")
    return -float(offset) if offset.removeprefix("-").replace(".", "", 1).isdecimal() else 0.0
