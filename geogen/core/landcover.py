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
    natural: tuple[int, int, int]
    """Its usual colour from the air, for a style that has not seen it."""


# Datasets store positions in this table, so it only ever grows at the end.
# Covers that often touch differ in grey too, because the wavelet branch sees only grey.
COVERS = (
    Cover("open", "ground", (170, 170, 110), "grass", (112, 118, 88)),
    Cover("unmapped", "ground", (200, 200, 60), "farmland", (128, 128, 92)),
    Cover("residential", "ground", (200, 150, 150), "open", (104, 112, 88)),
    Cover("commercial", "ground", (230, 110, 170), "industrial", (138, 136, 130)),
    Cover("industrial", "ground", (150, 100, 200), "residential", (140, 136, 128)),
    Cover("farmland", "ground", (240, 220, 0), "grass", (138, 134, 96)),
    Cover("grass", "ground", (100, 230, 60), "open", (98, 122, 76)),
    Cover("orchard", "ground", (160, 150, 0), "grass", (92, 110, 72)),
    Cover("park", "ground", (40, 190, 130), "grass", (84, 110, 70)),
    Cover("cemetery", "ground", (90, 120, 130), "park", (102, 112, 92)),
    Cover("pitch", "ground", (0, 255, 230), "grass", (84, 114, 72)),
    Cover("scrub", "ground", (90, 130, 30), "forest", (84, 100, 68)),
    Cover("forest", "ground", (0, 100, 0), "park", (54, 78, 54)),
    Cover("bare", "ground", (255, 190, 110), "farmland", (172, 156, 130)),
    Cover("water", "water", (0, 40, 255), "open", (58, 82, 84)),
    Cover("sea", "water", (0, 0, 150), "water", (32, 76, 104)),
    Cover("parking", "paved", (130, 190, 255), "apron", (126, 126, 126)),
    Cover("apron", "paved", (210, 210, 255), "minor_road", (164, 162, 156)),
    Cover("railway", "paved", (90, 0, 110), "track", (122, 110, 100)),
    Cover("major_road", "road", (0, 0, 0), "minor_road", (112, 113, 116)),
    Cover("minor_road", "road", (70, 60, 70), "service_road", (126, 126, 127)),
    Cover("service_road", "road", (255, 255, 255), "minor_road", (142, 141, 138)),
    Cover("track", "path", (130, 70, 0), "footway", (160, 148, 124)),
    Cover("footway", "path", (255, 255, 170), "service_road", (160, 156, 148)),
    Cover("building", "building", (255, 0, 0), "residential", (146, 128, 120)),
    Cover("hedge", "ground", (0, 60, 70), "forest", (58, 82, 54)),
    Cover("pool", "water", (0, 190, 255), "water", (72, 168, 200)),
    Cover("beach", "ground", (255, 235, 200), "bare", (216, 202, 172)),
    Cover("pier", "paved", (180, 160, 200), "major_road", (190, 188, 186)),
    Cover("solar_farm", "ground", (60, 70, 160), "grass", (112, 120, 94)),
    Cover("greenhouse", "building", (255, 130, 90), "building", (196, 206, 206)),
    Cover("glacier", "ground", (225, 250, 250), "bare", (226, 234, 240)),
    Cover("dry_bed", "ground", (170, 130, 90), "bare", (178, 164, 140)),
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

    def count_buildings(self, within: NDArray[np.bool_]) -> tuple[int, int]:
        """The mapped and the invented whose first pixel is in the mask, so that windows add up."""
        regions = self.pixel_regions()
        # A roof's decorations have no key.
        counted = np.array([cover.kind == "building" for cover in COVERS])[self.covers] & (self.keys != 0)
        places = np.flatnonzero(counted[regions])
        first = np.full(len(counted), regions.size)
        np.minimum.at(first, regions.flat[places], places)
        counted &= np.append(within, False)[first]
        return int((counted & ~self.invented).sum()), int((counted & self.invented).sum())

    def extended(self, other: Layout) -> Layout:
        """With the regions of `other`, whose rows follow these."""
        tables = {name: table for name, table in vars(other).items() if name != "regions"}
        return Layout(
            other.regions, **{name: np.append(getattr(self, name), rows, 0) for name, rows in tables.items()}
        )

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
