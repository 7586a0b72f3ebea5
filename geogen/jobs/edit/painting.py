"""The changed ground as the model draws it, and how much of each pixel it replaces.

Every step is local, so a pixel is the same in any window. Lengths are in the model's pixels.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
from affine import Affine
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox

from geogen.core.hashing import mix, uniform
from geogen.core.landcover import SUPERSAMPLING, Layout
from geogen.core.masks import Mask, grown
from geogen.imagery.colours.filters import continued, distance_to, smoothstep
from geogen.jobs.edit.changes import Changes
from geogen.jobs.edit.photo import Photo
from geogen.jobs.edit.shadows import swept
from geogen.jobs.edit.survey import IS_OPEN, IS_WOODS, KINDS, Survey
from geogen.mosaic.job import Window
from geogen.networks.interface import SCENE_CELL, SceneColours, Synthesizer
from geogen.osm.source import MapSource

_LEAN = 2.5
"""By so much a real roof may miss its footprint."""
_FEATHER = 4.0
_LONGEST_SHADOW = 36
_TREE_HEIGHT = 12.0
_HEIGHT_BY_AREA = ((15, 60, 250, 1000), (3.0, 6.0, 7.5, 9.0))
_SURROUNDINGS = 96
"""Read beyond the model's context, for the colours that continue into a change."""
_SENSOR_BLUR = 5.0


class Painting(NamedTuple):
    colour: NDArray[np.float32]
    """(rows, columns, 3)."""
    share: NDArray[np.float32]
    """How much of the photo the colour replaces."""
    shade: NDArray[np.float32]
    """How much of the photo around falls into a new shadow."""
    roughness: NDArray[np.float32]
    """The share of the photo's usual grain that suits the surface."""


@dataclass(frozen=True)
class Painter:
    """Of one site."""

    photo: Photo
    after: MapSource
    before: MapSource
    changes: Changes
    survey: Survey
    model: Synthesizer
    res: float
    seed: int
    infill: int | None

    @property
    def sun(self) -> tuple[float, float]:
        return self.model.sun or (-0.7, 0.0)

    @property
    def turn(self) -> float:
        """The angle of the lattice's rows, at which the model's shadows fall as the photo's do."""
        down, right = self.sun
        return math.radians(5 * round(math.degrees(self.survey.shadows - math.atan2(-down, right)) / 5))

    @property
    def lattice(self) -> GeoBox:
        """Its pixel (0, 0) is the absolute one."""
        affine = Affine.rotation(math.degrees(self.turn)) @ Affine.scale(self.res, -self.res)
        return GeoBox((1, 1), affine, self.changes.added.crs)

    def paint(self, wanted: Window) -> Painting:
        align, context = self.model.tiling.align, self.model.tiling.context
        core = wanted.coarsened(align).scaled(align)
        drawn = core.padded(context)
        wide = drawn.padded(_SURROUNDINGS)
        geobox = wide.on(self.lattice)
        values, present = self.photo.on(geobox)
        colour = values[..., self.photo.rgb] * np.float32(self.survey.gain)
        added, removed = self.changes.added.mask(geobox), self.changes.removed.mask(geobox)
        layout = self.after.layout(geobox, infill=self.infill if added.any() else None, seen=~added)
        layout, is_new = self._dressed(layout, added)
        regions = layout.pixel_regions()
        covers = layout.covers[regions]
        standing = (KINDS == "building")[covers] & ~added

        erased = self._erased(geobox, colour, removed, standing)
        heights = np.where(IS_WOODS[layout.covers], _TREE_HEIGHT, layout.heights) * is_new
        lengths = (heights * math.hypot(*self.sun)).clip(0, _LONGEST_SHADOW).astype(np.float32)
        shadows = swept(lengths[regions], self.sun)
        is_hard = is_new & (KINDS != "ground")[layout.covers]
        soft = erased | (added & ~is_hard[regions])
        # Ragged, so that no outline shows, and kept off the roofs and roads that stay.
        ragged = distance_to(soft) + 1.2 * self._noise(wide) * ~soft
        kept = standing | ((KINDS != "ground")[covers] & ~added & ~erased)
        share = np.maximum(smoothstep(1.2 - ragged / _FEATHER) * _softened(~kept), added)
        hard = layout.paint(255 * is_hard[:, None].astype(np.uint8))[..., 0] / np.float32(255)
        share = np.maximum(share, (2.2 * _softened(hard)).clip(0, 1))

        scene = self._scene(
            colour, present & ~added & ~erased, covers, added | erased | shadows, is_new[regions]
        )
        inner = drawn.scaled(SUPERSAMPLING).within(wide.scaled(SUPERSAMPLING))
        cells = drawn.coarsened(SCENE_CELL).within(wide.coarsened(SCENE_CELL))
        image = self.model(
            replace(layout, regions=layout.regions[inner], headings=layout.headings - np.float32(self.turn)),
            (drawn.row, drawn.column),
            SceneColours(*(np.ascontiguousarray(part[..., *cells]) for part in vars(scene).values())),
        )
        at = wanted.within(wide)
        return Painting(
            image.transpose(1, 2, 0)[wanted.within(core)].astype(np.float32),
            share[at],
            _softened(shadows & ~standing)[at],
            _softened(
                np.where((KINDS == "ground")[covers], 1, np.where(KINDS[covers] == "water", 0.2, 0.55))
            )[at],
        )

    def _dressed(self, layout: Layout, added: Mask) -> tuple[Layout, Mask]:
        """With colours from the photo and a height for what is new, and which regions that is."""
        regions, count, survey = layout.pixel_regions(), len(layout.covers), self.survey
        is_new = np.bincount(regions[added], minlength=count) > 0.6 * np.bincount(
            regions.ravel(), minlength=count
        )
        is_roof = (KINDS == "building")[layout.covers]
        keys = mix(layout.keys, self.seed % 2**63)
        own = survey.covers[layout.covers]
        own[is_roof] = np.nan
        if len(survey.roofs):
            own[is_roof] = survey.roofs[(uniform(keys[is_roof], 0) * len(survey.roofs)).astype(int)]
        unstated = is_new & np.isnan(layout.colours[:, 0])
        guessed = is_new & is_roof & (layout.heights == 0) & (layout.keys != 0)
        return replace(
            layout,
            colours=np.where(unstated[:, None], own, layout.colours),
            heights=np.where(guessed, np.interp(layout.areas, *_HEIGHT_BY_AREA), layout.heights).astype(
                np.float32
            ),
        ), is_new

    def _erased(self, geobox: GeoBox, colour: NDArray[np.float32], removed: Mask, standing: Mask) -> Mask:
        """What was removed, with its eaves and its shadow."""
        if not removed.any():
            return removed
        before = self.before.layout(geobox)
        heights = np.where(before.heights > 0, before.heights, 2 * np.interp(before.areas, *_HEIGHT_BY_AREA))
        heights = np.where(IS_WOODS[before.covers], 2 * _TREE_HEIGHT, heights)
        heights = np.where(
            (KINDS == "building")[before.covers] | IS_WOODS[before.covers], heights, _TREE_HEIGHT
        )
        body = distance_to(removed) <= _LEAN
        lengths = cv2.dilate((heights[before.pixel_regions()] * removed).astype(np.float32), np.ones((5, 5)))
        dark = _softened(colour.mean(2)) < self.survey.black.mean() * 0.4 + self.survey.ground.mean() * 0.6
        shadow = swept(
            np.asarray(lengths, np.float32).clip(0, _LONGEST_SHADOW), self.sun, (dark | body) & ~standing
        )
        return (body | grown(shadow & dark, 1)) & ~standing

    def _scene(
        self, colour: NDArray[np.float32], known: Mask, covers: NDArray[np.uint8], changed: Mask, new: Mask
    ) -> SceneColours:
        """The photo as the satellite would see it, with the open land around continued into the change."""
        lit = smoothstep((colour.mean(2) / self.survey.ground.mean() - 0.6) / 0.3)
        suits = np.where(IS_OPEN, 1, np.where(KINDS == "paved", 0.3, 0)).astype(np.float32)
        weights = lit * suits[covers] * (known & ~grown((KINDS == "building")[covers], 2))
        sums = _cells(np.dstack([(colour - self.survey.ground) * weights[..., None], weights]))
        offsets = continued(sums[..., :3] / np.maximum(sums[..., 3:], 1e-6), sums[..., 3], (1, 3, 8), 0)
        land = cv2.resize(offsets + self.survey.ground, colour.shape[1::-1], interpolation=cv2.INTER_LINEAR)
        whole = np.where(known[..., None], colour, land).astype(np.float32)
        seen = _cells(cv2.GaussianBlur(whole, (0, 0), _SENSOR_BLUR / self.res))
        clear = _cells(smoothstep((distance_to(changed | ~known) - 2) / 12))
        shown = np.where(_cells(known)[..., None] < 0.5, offsets + self.survey.ground, seen)
        return SceneColours(shown.clip(0, 255).astype(np.float32).transpose(2, 0, 1), clear, 1 - _cells(new))

    def _noise(self, window: Window) -> NDArray[np.float32]:
        """Smooth, and of about unit size."""
        rows, columns = np.ogrid[: window.height, : window.width]
        white = uniform(mix(rows + window.row, columns + window.column), 0, -12, 12).astype(np.float32)
        return np.asarray(cv2.GaussianBlur(white, (13, 13), 2.0), np.float32)


def _softened(picture: NDArray[np.generic]) -> NDArray[np.float32]:
    return np.asarray(cv2.GaussianBlur(picture.astype(np.float32), (3, 3), 0.6), np.float32)


def _cells(picture: NDArray[np.generic]) -> NDArray[np.float32]:
    size = (picture.shape[1] // SCENE_CELL, picture.shape[0] // SCENE_CELL)
    return np.asarray(cv2.resize(picture.astype(np.float32), size, interpolation=cv2.INTER_AREA), np.float32)
