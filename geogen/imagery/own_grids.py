"""A scene's bands as `superres` enlarges them: each on the grid that it was measured on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geogen.imagery.scene import Repeat, Scene
from geogen.mosaic.job import Window
from geogen.networks.bands.measured import Cells, Measured
from geogen.networks.bands.plan import BandPlan, Frame


class OwnGrids:
    """Bands that arrive repeated go back on their own pixels.

    If that leaves none on the scene's grid, the model is given smooth copies of the finest. These stand-ins
    are numbered after the scene's bands.
    """

    def __init__(self, scene: Scene, wanted: Sequence[int]) -> None:
        self._scene, count = scene, len(scene.bands)
        self._repeats = {index: band.repeat for index, band in enumerate(scene.bands) if band.repeat}
        on_grid = [index for index in range(count) if scene.is_fine(index)]
        finest = min(map(self._factor, on_grid), default=1)
        shift = count if finest > 1 else 0
        fine = {index: index + shift for index in on_grid if self._factor(index) == finest}
        self.plan = BandPlan(
            wanted,
            [None if index is None else fine.get(index) for index in scene.slots],
            fine=list(fine.values()),
            copied={index for index, band in enumerate(scene.bands) if band.info.categorical},
            levels=scene.levels * (2 if shift else 1),
            dtype=scene.dtype,
            nodata=scene.nodata,
            metadata=scene.metadata,
            bounds={
                index: band.meaning.bounds for index, band in enumerate(scene.bands) if band.meaning.bounds
            },
        )

    @property
    def remarks(self) -> list[str]:
        bands = {
            index: self._scene.bands[index] for index in self.plan.wanted if index not in self.plan.copied
        }

        def listed(indexes: Iterable[int]) -> str:
            return ", ".join(bands[i].id or bands[i].info.name or f"band {i + 1}" for i in indexes)

        found = []
        if factors := sorted(set(map(self._factor, bands)) - {1}):
            groups = (f"{listed(i for i in bands if self._factor(i) == k)} ({k} × {k})" for k in factors)
            found.append(f"repeated from coarser pixels, and enlarged from those: {'; '.join(groups)}.")
        if stepped := listed(index for index, band in bands.items() if band.stepped):
            found.append(
                f"warped by nearest neighbour, so keeping each pixel's mean keeps the steps: {stepped}. "
                "An export in the scene's own UTM zone has none."
            )
        return found

    def step(self, index: int) -> float:
        """The side of the band's own pixels, in the scene's."""
        _, rows, columns = self._scene.cells(index, self._scene.whole)
        return max(rows.step, columns.step) * self._factor(index)

    def read(self, window: Window) -> dict[int, Measured]:
        """As stored."""
        return self._scene.read(
            window, sorted({index % len(self._scene.bands) for index in self.plan.needed})
        )

    def measured(self, stored: Mapping[int, Measured], window: Window) -> dict[int, Measured]:
        """The bands that the plan needs, from what `read` gave for the window."""
        bands, count = {}, len(self._scene.bands)
        for index in self.plan.needed:
            if index >= count:
                bands[index] = _smooth(stored[index - count], self._factor(index - count))
            elif repeat := self._repeats.get(index):
                bands[index] = _on_own_pixels(stored[index], self._scene.cells(index, window)[0], repeat)
            else:
                bands[index] = stored[index]
        return bands

    def restore_gaps(
        self,
        made: Sequence[NDArray[Any]],
        frame: Frame,
        stored: Mapping[int, Measured],
        own: Mapping[int, Measured],
    ) -> None:
        """Where a gap cuts a repeated band's own pixel, put back what was stored; and no spread there."""
        for place, index in enumerate(self.plan.wanted):
            if index in self._repeats and not own[index].usable.all():
                band, cut = stored[index], frame.nearest(own[index], ~own[index].usable)
                np.copyto(made[0][place], frame.nearest(band, band.values), where=cut)
                for spread in made[1:]:
                    spread[place][~frame.nearest(band, band.valid)] = np.nan

    def _factor(self, index: int) -> int:
        return self._repeats[index].factor if index in self._repeats else 1


def _on_own_pixels(band: Measured, place: Window, repeat: Repeat) -> Measured:
    """`place` is the band's window of its source."""
    starts, cells = [], []
    for stored, first, phase in zip((band.rows, band.columns), place, repeat[1:], strict=False):
        edges = np.arange(-((first - phase) % repeat.factor), stored.size, repeat.factor)
        starts.append(edges.clip(0))
        cells.append(
            Cells(stored.start + int(edges[0]) * stored.step, stored.step * repeat.factor, edges.size)
        )

    def pooled(how: np.ufunc, image: NDArray[Any]) -> NDArray[Any]:
        return how.reduceat(how.reduceat(image, starts[1], 1), starts[0], 0)

    values = band.values[np.ix_(*starts)]
    usable, valid = pooled(np.logical_and, band.usable), pooled(np.logical_or, band.valid)
    # Only a sample showed the repeats, and a part of a mosaic may have none.
    if (uneven := usable & (pooled(np.maximum, band.values) != pooled(np.minimum, band.values))).any():
        means = pooled(np.add, band.values.astype(float)) / pooled(np.add, np.ones(band.values.shape))
        values[uneven] = (means if values.dtype.kind == "f" else means.round())[uneven]
    return Measured(values, valid, usable, *cells)


def _smooth(band: Measured, factor: int) -> Measured:
    """A blur as wide as the repeats makes straight slopes of their steps."""
    import cv2

    kernel = np.convolve(np.ones(factor), [1] if factor % 2 else [0.5, 0.5])
    total, weight = (
        cv2.sepFilter2D(np.where(band.usable, image, 0).astype(np.float32), -1, kernel, kernel)
        for image in (band.values, 1)
    )
    return replace(band, values=total / np.maximum(weight, 1e-6))
