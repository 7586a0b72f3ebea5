"""What a job needs to know of a model, whatever its preset. Arrays in, arrays out, and no torch."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from geogen.core.footprints import Footprints
from geogen.core.landcover import Layout

type Task = Literal["synth", "superres"]
type Origin = tuple[int, int]
"""Row and column of an array's first pixel on the absolute lattice; either may be negative."""

SCALE = 4
"""How many times `superres` enlarges."""
BRANCH_WEIGHTS = {"map": 0.5, "wavelet": 1.0}
"""The two ControlNets of `synth`, with the paper's weights."""
SLOTS = ("red", "green", "blue", "nir")
"""The bands that an `Enlarger` reads and writes, in order."""


@dataclass(frozen=True)
class Tiling:
    """How a model wants its windows, in pixels of its input."""

    window: int
    """The lattice's spacing."""
    context: int
    """Read on every side, and cut from the result by the model."""
    align: int
    """Origins and sizes are multiples of this. Below `window`, an edge window may shrink to the area."""
    overlap: int = 0
    """Added on every side of a lattice cell, and blended with its neighbours. 0 for exact joins."""


@dataclass(frozen=True)
class Sampling:
    """The settings of one run. None means the model's own default."""

    seed: int = 0
    steps: int | None = None
    map_weight: float | None = None
    wavelet_weight: float | None = None
    style: str | None = None
    prompt: str | None = None
    guidance: float | None = None
    backbone: str | None = None
    """The Stable Diffusion folder or hub id under an `sd21` model, in place of the one on its card."""


@dataclass(frozen=True)
class Metadata:
    """What is known of a scene. Any field may be missing."""

    longitude: float | None = None
    latitude: float | None = None
    pixel_size: float | None = None
    """Of the low-resolution input, in ground metres."""
    cloud_cover: float | None = None
    """Per cent."""
    year: int | None = None
    month: int | None = None
    day: int | None = None

    def as_array(self) -> NDArray[np.float32]:
        """The fields in order, with NaN for the missing."""
        return np.array(astuple(self), np.float32)


SCENE_CELL = 4
"""`SceneColours` has one value for this many of the model's pixels a side."""


@dataclass(frozen=True)
class SceneColours:
    """What a satellite saw of a window and its context, on the model's lattice of `SCENE_CELL` pixels."""

    colour: NDArray[np.float32]
    """(3, rows, columns) display colour from 0 to 255. Where it is not `clear`, the land around continues."""
    clear: NDArray[np.float32]
    """1 where the ground was seen, falling smoothly to 0 before cloud, shadow or the scene's edge."""
    near: NDArray[np.float32]
    """How far `colour` can be trusted as that of the land around: 1 near clear ground, 0 far from any."""
    infrared: NDArray[np.float32] | None = None
    """Near infrared in the units of `colour`, where the scene has it. It is continued in the same way."""


class Synthesizer(Protocol):
    """A map-to-imagery model, loaded with one run's settings. Safe to call from several threads."""

    tiling: Tiling
    sun: tuple[float, float] | None
    """The shadow of one metre's height, in pixels down and right, where the model draws by heights."""

    def __call__(
        self, drawn: Layout | NDArray[np.uint8], origin: Origin, scene: SceneColours | None = None
    ) -> NDArray[np.uint8]:
        """(3, height, width) RGB, less the context, for a map that includes the context.

        The map is a `Layout` where the card's `map_style` is "geogen", else a (height, width, 3) picture.
        Only a model whose card `takes_scene` is given one.
        """

    def find_buildings(self, layout: Layout, origin: Origin, scene: SceneColours) -> Footprints:
        """Those that the scene shows and the map lacks. They are complete within the context."""


type Draw = Callable[[int | None], NDArray[np.float32]]
"""For a sample's number, or None for the mean: the `SLOTS` at `SCALE` times the resolution, less the context.

They are not yet projected, so the smooth surface beneath the detail may be left out.
"""


class Enlarger(Protocol):
    """A super-resolution model, loaded with one run's settings. Safe to call from several threads."""

    tiling: Tiling
    has_mean: bool
    """Whether it can give the posterior mean."""

    def __call__(
        self, low: NDArray[np.float32], present: tuple[bool, ...], origin: Origin, metadata: Metadata
    ) -> Draw:
        """Does the work that all draws of one window share.

        `low` is (4, height, width) with the context, finite everywhere, and scaled so that 0 is about black
        and 1 about white (0.3 reflectance, or 255). Absent slots are ignored, and their result is undefined.
        """
