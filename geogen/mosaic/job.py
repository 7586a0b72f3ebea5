"""What a job supplies to the window engine: the rasters to make, and how to read and run one window."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox

from geogen.networks.interface import Origin, Tiling


@dataclass(frozen=True)
class Band:
    name: str | None = None
    scale: float = 1.0
    offset: float = 0.0
    units: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    colour: str = "undefined"
    """The name of a rasterio `ColorInterp`."""
    categorical: bool = False
    """Classes or flags, which overviews must not average."""
    palette: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    """The colour table: red, green, blue and perhaps alpha for each value."""
    classes: Mapping[int, str] = field(default_factory=dict)
    """The name of each value."""

    def colour_table(self) -> list[tuple[int, ...]]:
        """Red, green, blue and alpha for every value up to the palette's last."""
        return [(*self.palette.get(value, (0, 0, 0, 0)), 255)[:4] for value in range(max(self.palette) + 1)]

    def class_tags(self) -> dict[str, str]:
        return {f"CLASS_{value}": name for value, name in self.classes.items()}


class Display(NamedTuple):
    """How a raster becomes a picture."""

    bands: tuple[int, ...]
    """The indexes of red, green and blue, or of one band to show in grey."""
    scales: tuple[float, ...]
    offsets: tuple[float, ...]
    """`value * scale + offset` is reflectance or, where that is False, display colour with white at 1."""
    reflectance: bool = True


RGB = tuple(Band(colour, colour=colour) for colour in ("red", "green", "blue"))


@dataclass(frozen=True)
class Raster:
    """Everything about one output but its pixels."""

    grid: GeoBox
    dtype: str
    bands: tuple[Band, ...]
    nodata: float | None = None
    masked: bool = False
    """Whether the file carries a mask, made of each `Patch.valid`."""
    tags: Mapping[str, str] = field(default_factory=dict)
    """Of the default domain. DIGITAL_SOURCE_TYPE, where present, is also written as XMP."""
    display: Display | None = None
    """For the formats that hold pictures. 8-bit colour and a band with a palette need none."""

    @property
    def whole(self) -> Window:
        return Window(0, 0, self.grid.height, self.grid.width)

    def blank(self, height: int, width: int) -> NDArray[Any]:
        """Pixels that say nothing: the nodata value, or else zeros."""
        shape = (len(self.bands), height, width)
        return np.full(shape, self.nodata, self.dtype) if self.nodata else np.zeros(shape, self.dtype)


class Patch(NamedTuple):
    pixels: NDArray[Any]
    """(bands, height, width) in the raster's dtype, with its nodata value already in place."""
    valid: NDArray[np.bool_] | None = None
    """(height, width). None means everywhere."""


class Window(NamedTuple):
    """A rectangle of a grid's pixels. It may reach past the grid's edges."""

    row: int
    column: int
    height: int
    width: int

    def padded(self, margin: int) -> Window:
        return Window(
            self.row - margin, self.column - margin, self.height + 2 * margin, self.width + 2 * margin
        )

    def scaled(self, factor: int) -> Window:
        return Window(*(factor * value for value in self))

    def coarsened(self, factor: int) -> Window:
        """The pixels that cover this window on a grid `factor` times as coarse."""
        row, column = self.row // factor, self.column // factor
        bottom, right = -(-(self.row + self.height) // factor), -(-(self.column + self.width) // factor)
        return Window(row, column, bottom - row, right - column)

    def clipped(self, other: Window) -> Window:
        """The part that is also in `other`, with a height or width of 0 if there is none."""
        row, column = max(self.row, other.row), max(self.column, other.column)
        bottom = min(self.row + self.height, other.row + other.height)
        right = min(self.column + self.width, other.column + other.width)
        return Window(row, column, max(bottom - row, 0), max(right - column, 0))

    def within(self, outer: Window) -> tuple[slice, slice]:
        """Where this window lies in an array that holds `outer`."""
        row, column = self.row - outer.row, self.column - outer.column
        return slice(row, row + self.height), slice(column, column + self.width)

    @property
    def ranges(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """The window as rasterio takes it."""
        return (self.row, self.row + self.height), (self.column, self.column + self.width)

    def on(self, grid: GeoBox) -> GeoBox:
        return GeoBox((self.height, self.width), grid.translate_pix(self.column, self.row).affine, grid.crs)


class Job[T](ABC):
    """One raster product, made window by window. `T` is whatever `read` hands to `run`.

    A job is called from several threads at once, and is pickled for a cluster's workers.
    """

    rasters: tuple[Raster, ...]
    """The outputs, all on one grid."""
    fingerprint: str = ""
    """Changes with any input or setting that `rasters` and their tags do not already show."""
    inputs: Sequence[object] = ()
    """What the run reads, as the user gave it. No output replaces or removes any of it."""

    scale: int = 1
    """Output pixels along one pixel of a window. Windows, `tiling` and `origin` count the coarser pixels."""
    origin: Origin = (0, 0)
    """Where window pixel (0, 0) lies on the absolute lattice."""
    lattice: GeoBox | None = None
    """The grid of the windows, if they must be resampled to the outputs' grid."""
    endless: bool = False
    """Whether there is ground beyond the grid, so that overlapping windows out there are blended in too."""
    keeps_masked: bool = False
    """Whether the values under the mask stay as `run` made them, and are not blanked."""

    stage: str = "Generating"
    """What the progress bar calls the work."""

    @property
    def tiling(self) -> Tiling:
        """Asked for only when the run starts, so it may load a model. The job reads its own context."""
        return Tiling(window=1024, context=0, align=1)

    def workers(self, cores: int) -> int:
        """How many windows to run at once on this machine."""
        return cores

    @abstractmethod
    def read(self, window: Window) -> T | None:
        """The conditions for a window, or None to leave all of it masked or nodata."""

    @abstractmethod
    def run(self, conditions: T, window: Window) -> Sequence[Patch]:
        """One patch for each raster, `scale` times the window's size."""

    def redraw(self, index: int, part: GeoBox, composed: Patch) -> Patch:
        """The last word on a part of one raster, once it is on the outputs' grid."""
        return composed

    def count(self, conditions: T, window: Window) -> Mapping[str, float]:
        """Figures to add up over all windows, asked for after `run`."""
        return {}

    def closing_tags(self, totals: Mapping[str, float]) -> Mapping[str, str]:
        """Further tags for every raster, from the sums of `count`."""
        return {}

    def inside(self, part: GeoBox) -> NDArray[np.bool_] | None:
        """Which pixels of this part of the outputs' grid are wanted. None means all."""
        return None

    def running(self, threads: int, windows: int) -> AbstractContextManager[object]:
        """Surrounds a local run of this many windows, each of which may use this many threads."""
        return nullcontext()


class PerProcess[T]:
    """A value such as a model: made on first use, shared between threads, and left out of a pickle."""

    def __init__(self, make: Callable[..., T], *arguments: object) -> None:
        self._recipe = (make, *arguments)
        self._make = lambda: make(*arguments)
        self._made: list[T] = []
        self._lock = threading.Lock()

    def __call__(self) -> T:
        with self._lock:
            if not self._made:
                self._made.append(self._make())
            return self._made[0]

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return PerProcess, self._recipe
