"""What the ground is made of, as the renderer draws it and the synthesis model reads it."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

SUPERSAMPLING = 2
"""A layout has this many samples along a pixel's side; averaging them anti-aliases the map."""


class Cover(NamedTuple):
    name: str
    kind: Literal["ground", "water", "paved", "road", "path", "building"]
    colour: tuple[int, int, int]
    nearest: str
    """What stands in for this cover when a model was not trained on it."""


# Datasets store positions in this table, so it only ever grows at the end.
# Covers that often touch differ in grey too, because the wavelet branch sees only grey.
COVERS = (
    Cover("open", "ground", (170, 170, 110), "grass"),
    Cover("unmapped", "ground", (200, 200, 60), "farmland"),
    Cover("residential", "ground", (200, 150, 150), "open"),
    Cover("commercial", "ground", (230, 110, 170), "industrial"),
    Cover("industrial", "ground", (150, 100, 200), "residential"),
    Cover("farmland", "ground", (240, 220, 0), "grass"),
    Cover("grass", "ground", (100, 230, 60), "open"),
    Cover("orchard", "ground", (160, 150, 0), "grass"),
    Cover("park", "ground", (40, 190, 130), "grass"),
    Cover("cemetery", "ground", (90, 120, 130), "park"),
    Cover("pitch", "ground", (0, 255, 230), "grass"),
    Cover("scrub", "ground", (90, 130, 30), "forest"),
    Cover("forest", "ground", (0, 100, 0), "park"),
    Cover("bare", "ground", (255, 190, 110), "farmland"),
    Cover("water", "water", (0, 40, 255), "open"),
    Cover("sea", "water", (0, 0, 150), "water"),
    Cover("parking", "paved", (130, 190, 255), "apron"),
    Cover("apron", "paved", (210, 210, 255), "minor_road"),
    Cover("railway", "paved", (90, 0, 110), "track"),
    Cover("major_road", "road", (0, 0, 0), "minor_road"),
    Cover("minor_road", "road", (70, 60, 70), "service_road"),
    Cover("service_road", "road", (255, 255, 255), "minor_road"),
    Cover("track", "path", (130, 70, 0), "footway"),
    Cover("footway", "path", (255, 255, 170), "service_road"),
    Cover("building", "building", (255, 0, 0), "residential"),
    Cover("hedge", "ground", (0, 60, 70), "forest"),
)
COVER_INDEX = {cover.name: index for index, cover in enumerate(COVERS)}


class Roof(IntEnum):
    UNKNOWN = 0
    FLAT = 1
    GABLED = 2
    """With its ridge along the building's heading."""
    HIPPED = 3


def _unknown() -> NDArray:
    return np.empty(0)


@dataclass(frozen=True)
class Layout:
    """A map as regions: which feature lies at each sample, and what is known about each feature.

    Colours come later, by look-up, so one layout serves the class map, the tints and the labels.
    """

    regions: NDArray[np.int32]
    """Row in the tables below, shaped (height, width) × `SUPERSAMPLING`."""
    covers: NDArray[np.uint8]
    """Position in `COVERS`."""
    keys: NDArray[np.uint64]
    """The feature's identity, the same in every window and run; 0 for lines and filler, which have none."""
    areas: NDArray[np.float32]
    """The whole feature's area in m², however little of it is in view; 0 where the key is 0."""
    headings: NDArray[np.float32]
    """The direction of its longest side, in radians anticlockwise from grid east; 0 for lines and filler."""
    heights: NDArray[np.float32] = field(default_factory=_unknown)
    """A building's, in metres; 0 where its size must tell."""
    roofs: NDArray[np.uint8] = field(default_factory=_unknown)
    """A building's `Roof`."""
    colours: NDArray[np.float32] = field(default_factory=_unknown)
    """Red, green and blue, from 0 to 255, where tags or the cover state them; NaN leaves it to the style."""
    invented: NDArray[np.bool_] = field(default_factory=_unknown)
    """Whether geogen made the feature up, as it does infill, and fields and hedges on unmapped land."""

    def __post_init__(self) -> None:
        count = len(self.covers)
        blanks = {
            "heights": np.zeros(count, np.float32),
            "roofs": np.zeros(count, np.uint8),
            "colours": np.full((count, 3), np.nan, np.float32),
            "invented": np.zeros(count, bool),
        }
        for name, blank in blanks.items():
            if not len(getattr(self, name)):
                object.__setattr__(self, name, blank)

    @property
    def shape(self) -> tuple[int, int]:
        height, width = self.regions.shape
        return height // SUPERSAMPLING, width // SUPERSAMPLING

    def pixel_regions(self) -> NDArray[np.int32]:
        """One region a pixel."""
        return self.regions[::SUPERSAMPLING, ::SUPERSAMPLING]

    def paint(self, colours: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """An anti-aliased (height, width, channels) picture from one row of colours a region."""
        return paint(self.regions, colours)


def paint(regions: NDArray[np.int32], colours: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The mean colour of each pixel's samples."""
    steps = range(SUPERSAMPLING)
    first, *others = (regions[row::SUPERSAMPLING, column::SUPERSAMPLING] for row in steps for column in steps)
    picture = colours.take(first, axis=0)
    # Only the few pixels on an edge need averaging.
    mixed = np.nonzero(np.logical_or.reduce([samples != first for samples in others]))
    total = picture[mixed].astype(np.uint16) + SUPERSAMPLING**2 // 2
    for samples in others:
        total += colours.take(samples[mixed], axis=0)
    picture[mixed] = total // SUPERSAMPLING**2
    return picture
