"""What is to be done with each band of a scene, and where a window lies. No torch is needed to say so."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geogen.networks.bands.measured import Measured
from geogen.networks.interface import SCALE, Metadata, Origin


@dataclass(frozen=True)
class BandPlan:
    """Bands are known by their index in the scene."""

    wanted: Sequence[int]
    slots: Sequence[int | None]
    """The band for each of the model's `SLOTS`."""
    fine: Sequence[int]
    """Measurements on the scene's own grid."""
    copied: Collection[int]
    """Classes and quality, which are enlarged by nearest neighbour."""
    levels: Sequence[tuple[float, float]]
    """The stored values of black and white."""
    dtype: np.dtype[Any]
    nodata: float | None
    metadata: Metadata
    bounds: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    """The least and greatest stored value of bands whose quantity has limits, such as an index."""

    @cached_property
    def passes(self) -> list[Sequence[int | None]]:
        """The slots of each call of the model. The first call's bands guide the rest."""
        if all(index in self.copied for index in self.wanted):
            return []
        named = [index for index in self.slots if index is not None]
        if len(named) > 1:
            return [self.slots]
        alone = named or [index for index in self.fine if index in self.wanted]
        if not named and any(index not in (*self.fine, *self.copied) for index in self.wanted):
            alone = list(dict.fromkeys([self.fine[0], *alone]))
        return [(None, index, None, None) for index in alone]

    @cached_property
    def guided(self) -> list[int]:
        made = {index for slots in self.passes for index in slots}
        return [index for index in self.wanted if index not in made and index not in self.copied]

    @cached_property
    def needed(self) -> list[int]:
        """The bands to read."""
        return sorted({*self.wanted, *(i for slots in self.passes for i in slots if i is not None)})


class Side(NamedTuple):
    """One axis of a window's work, in scene pixels from the first one that was read."""

    read: int
    start: int
    """Of the canvas: the ground that the model enlarges. It may reach past the scene."""
    length: int
    first_kept: int
    kept: int


@dataclass(frozen=True)
class Frame:
    sides: tuple[Side, Side]
    context: int
    origin: Origin
    """Of the canvas with its context, on the ground's lattice."""

    @property
    def padding(self) -> list[tuple[int, int]]:
        """What the pixels read lack of the canvas and its context."""
        return [(self.context - s.start, s.start + s.length + self.context - s.read) for s in self.sides]

    @property
    def kept(self) -> tuple[slice, ...]:
        """The result's place in the enlarged canvas."""
        edges = [(s.first_kept - s.start, s.first_kept - s.start + s.kept) for s in self.sides]
        return tuple(slice(SCALE * near, SCALE * far) for near, far in edges)

    def nearest(self, band: Measured, image: NDArray[Any]) -> NDArray[Any]:
        """An image on a band's pixels, enlarged to the result's by nearest neighbour."""
        rows, columns = self.sides
        across = image.take(band.columns.under(columns.first_kept, columns.kept, SCALE), 1)
        return across.take(band.rows.under(rows.first_kept, rows.kept, SCALE), 0)
