"""One acquisition's bands, whatever they were stored in, read by windows of the finest band's grid."""

import datetime
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox

from geogen.errors import InputError
from geogen.imagery.sentinel2.bands import VISIBLE, band_id, split_names
from geogen.imagery.sentinel2.product import CREDIT, find_date, find_metadata
from geogen.imagery.sources import Source
from geogen.mosaic.job import Band, Display, Window
from geogen.networks.bands.measured import LARGEST_VALUE, Cells, Measured
from geogen.networks.interface import Metadata

WHITE_REFLECTANCE = 0.3
WHITE_COLOUR = 255.0


@dataclass(frozen=True)
class Meaning:
    """Of a band's stored values."""

    levels: tuple[float, float] = (0, 1)
    """Black and white."""
    bounds: tuple[float, float] | None = None
    """The least and the greatest, if it is not reflectance or colour."""
    fills: tuple[float, ...] = ()
    """Values that stand for no measurement, though no tag says so."""
    possible: tuple[float, float] = (-math.inf, math.inf)
    """Any value at or beyond these is a fill too."""

    def gaps(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        found = (values <= self.possible[0]) | (values >= self.possible[1])
        for fill in self.fills:
            found |= values == fill
        return found


class Repeat(NamedTuple):
    factor: int
    row: int
    column: int
    """Where one of the band's own pixels starts, in its source's pixels."""


@dataclass(frozen=True)
class SceneBand:
    source: Source
    index: int
    info: Band
    """What the output says of the band."""
    nodata: float | None
    id: str | None = None
    """The Sentinel-2 band that it is, is assumed to be, or is most like."""
    meaning: Meaning = field(default_factory=Meaning)
    repeat: Repeat | None = None
    """If its source holds each of its own pixels several times."""
    stepped: bool = False
    """If it does so on no regular grid."""


@dataclass(frozen=True)
class Scene:
    """Safe to read from several threads, and to pickle. Close it to let go of its files."""

    name: str
    """For messages and tags, with no folder and no secret in it."""
    beside: Path | None
    """Where it lies, less any suffix, which is what an output is named after. None for an array."""
    bands: tuple[SceneBand, ...]
    tags: Mapping[str, str]
    step: str = ""
    """Its date or number, if it is one of a series in one file or array."""
    is_sentinel2: bool = False
    remarks: tuple[str, ...] = ()
    """What was concluded about its bands, for the user to check."""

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

    @property
    def names(self) -> list[str]:
        """Those that may hold its date or its sensor."""
        first = self.sources[0]
        # A folder's name speaks for its band files, but not for any stack that was saved into it.
        return [first.name, first.folder, self.name] if len(self.sources) > 1 else [first.name]

    @cached_property
    def metadata(self) -> Metadata:
        return find_metadata(self.grid, self.tags, self.names)

    @cached_property
    def slots(self) -> tuple[int | None, ...]:
        """For red, green, blue and near infrared, the index of the band that holds it on the finest grid."""
        fine = {band.id: i for i, band in reversed(list(enumerate(self.bands))) if self.is_fine(i)}
        return (*map(fine.get, VISIBLE), fine.get("B08", fine.get("B8A")))

    @cached_property
    def levels(self) -> tuple[tuple[float, float], ...]:
        """For each band, the stored values of zero reflectance and of about white."""
        return tuple(band.meaning.levels for band in self.bands)

    @property
    def is_display(self) -> bool:
        """Whether the values are colours already, and not reflectance."""
        return self._is_colour(next((index for index in self.slots if index is not None), 0))

    @cached_property
    def is_top_of_atmosphere(self) -> bool:
        """Whether it is Level-1C, by its name or by the cirrus band, which Level-2A lacks."""
        levels = set(re.findall(r"L(1C|2A)", " ".join(self.names).upper()))
        return levels == {"1C"} if levels else any(band.id == "B10" for band in self.bands)

    @cached_property
    def date(self) -> datetime.date | None:
        return find_date(self.tags, self.names)

    @property
    def credits(self) -> list[str]:
        """Only those that the input supports."""
        given = [*self.tags.get("CREDITS", "").split("; "), self.tags.get("TIFFTAG_COPYRIGHT", "")]
        if self.is_sentinel2 and not any("Copernicus" in credit for credit in given):
            given.append(f"{CREDIT} {self.date.year if self.date else ''}".strip())
        return list(filter(None, given))

    def display(self, wanted: Sequence[int]) -> Display | None:
        """How a raster of these bands becomes true colour or, if there is just one, grey."""
        shown = (
            list(wanted) if len(wanted) == 1 else [i for i in self.slots[:3] if i is not None and i in wanted]
        )
        if len(shown) != (1 if len(wanted) == 1 else 3) or self.bands[shown[0]].info.categorical:
            return None
        reflectance = not (self._is_colour(shown[0]) or self.bands[shown[0]].meaning.bounds)
        levels = [self.levels[index] for index in shown]
        scales = tuple((WHITE_REFLECTANCE if reflectance else 1) / (white - black) for black, white in levels)
        offsets = tuple(-black * scale for (black, _), scale in zip(levels, scales, strict=True))
        return Display(tuple(map(list(wanted).index, shown)), scales, offsets, reflectance)

    def is_fine(self, index: int) -> bool:
        """Whether the band is a measurement on the scene's own grid."""
        on_grid = self.cells(index, Window(0, 0, 1, 1))[1:] == (Cells(0, 1, 1), Cells(0, 1, 1))
        return on_grid and not self.bands[index].info.categorical

    def pick(self, only: str | Sequence[str | int] | None) -> list[int]:
        """The indexes of the bands with these names, or numbers from 1."""
        if only is None:
            return list(range(len(self.bands)))
        known: dict[str, int] = {}
        for keys in ([band.id for band in self.bands], [band.info.name for band in self.bands]):
            known |= {key.lower(): index for index, key in reversed(list(enumerate(keys))) if key}
        known |= {str(index + 1): index for index in range(len(self.bands))}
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
            # In a picture, dark ground may have one band at 0, but only a gap has all of them.
            colours = {i: values for i, values in zip(wanted, stored, strict=True) if self._is_colour(i)}
            blank = np.all([self.bands[i].meaning.gaps(values) for i, values in colours.items()], 0)
            for index, values in zip(wanted, stored, strict=True):
                measured = Measured(values, shown, shown, rows, columns)
                found[index] = self._measured(
                    self.bands[index], measured, blank if index in colours else None
                )
        return found

    def close(self) -> None:
        for source in self.sources:
            source.close()

    @property
    def _leading(self) -> Sequence[SceneBand]:
        return [band for band in self.bands if not band.info.categorical] or self.bands

    def _is_colour(self, index: int) -> bool:
        black, white = self.levels[index]
        return white - black == WHITE_COLOUR and not self.bands[index].info.categorical

    def _measured(self, band: SceneBand, stored: Measured, blank: NDArray[np.bool_] | None) -> Measured:
        values, valid = stored.values, stored.valid
        floating = self.dtype.kind == "f"
        if band.nodata is not None:
            valid = valid & (values != np.array(band.nodata, self.dtype if floating else None))
        if not valid.all():
            values[~valid] = self.nodata if self.nodata is not None else np.nan if floating else 0
        if floating:
            valid = valid & (np.abs(values) < LARGEST_VALUE)
        usable = valid & ~(band.meaning.gaps(values) if blank is None else blank)
        return replace(stored, valid=valid, usable=usable)
