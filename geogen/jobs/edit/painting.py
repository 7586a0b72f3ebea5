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
from geogen.jobs.edit.grain import TEXTURE_REACH, texture, white_noise
from geogen.jobs.edit.photo import Photo
from geogen.jobs.edit.shadows import swept
from geogen.jobs.edit.survey import IS_OPEN, IS_WOODS, KINDS, Survey, is_green
from geogen.mosaic.job import Window
from geogen.networks.interface import SCENE_CELL, SceneColours, Synthesizer
from geogen.osm.source import MapSource

_LEAN = 2.5
"""By so much a real roof may miss its footprint."""
_FEATHER = 4.0
_LONGEST_SHADOW = 36
_USUAL_HEIGHT, _TREE_HEIGHT = 7.0, 12.0
_HEIGHT_BY_AREA = ((15, 60, 250, 1000), (3.0, 6.0, 7.5, 9.0))
_SURROUNDINGS = 96
"""Read beyond the model's context, for the colours that continue into a change."""
_SENSOR_BLUR = 5.0
_SHARPENING = 0.7


class Painting(NamedTuple):
    colour: NDArray[np.float32]
    """(rows, columns, 3)."""
    share: NDArray[np.float32]
    """How much of the photo the colour replaces, on open ground."""
    hard: NDArray[np.float32]
    """The share of each pixel under a new roof, road or water, whose outline is sharp."""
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
        return math.radians(5 * round(math.degrees(self.survey.sun.direction - math.atan2(-down, right)) / 5))

    @property
    def stretch(self) -> float:
        """The factor on heights at which the model's shadows are as long as the photo's.

        It never shortens them: roofs that lean over their shadows make those measure short.
        """
        usual = _USUAL_HEIGHT * math.hypot(*self.sun)
        return float(np.clip((self.survey.sun.length or usual) / usual, 1.0, 2.5))

    @property
    def lattice(self) -> GeoBox:
        """Its pixel (0, 0) is the absolute one."""
        affine = Affine.rotation(math.degrees(self.turn)) @ Affine.scale(self.res, -self.res)
        return GeoBox((1, 1), affine, self.changes.added.crs)

    def paint(self, wanted: Window) -> Painting:
        align, context = self.model.tiling.align, self.model.tiling.context
        core = wanted.padded(TEXTURE_REACH + 4).coarsened(align).scaled(align)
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
        layout = replace(layout, heights=layout.heights * np.float32(self.stretch))
        heights = np.where(IS_WOODS[layout.covers], _TREE_HEIGHT * self.stretch, layout.heights) * is_new
        lengths = (
            (heights * math.hypot(*self.sun) + 1.5 * (heights > 0))
            .clip(0, _LONGEST_SHADOW)
            .astype(np.float32)
        )
        shadows = swept(lengths[regions], self.sun)
        is_hard = is_new & (KINDS != "ground")[layout.covers]
        soft = erased | (added & (is_new & ~is_hard)[regions])
        # Ragged, so that no outline shows, and kept off the roofs and roads that stay.
        ragged = distance_to(soft) + 1.2 * _noise(wide, 2) * ~soft
        kept = standing | ((KINDS != "ground")[covers] & ~added & ~erased)
        share = np.maximum(smoothstep(1.2 - ragged / _FEATHER) * _softened(~kept), added & soft)
        hard = layout.paint(255 * is_hard[:, None].astype(np.uint8))[..., 0] / np.float32(255)

        known = present & ~added & ~erased
        land = self._land(colour, known, covers)
        scene = self._scene(np.where(known[..., None], colour, land), added | shadows, is_new[regions])
        inner = drawn.scaled(SUPERSAMPLING).within(wide.scaled(SUPERSAMPLING))
        cells = drawn.coarsened(SCENE_CELL).within(wide.coarsened(SCENE_CELL))
        image = self.model(
            replace(layout, regions=layout.regions[inner], headings=layout.headings - np.float32(self.turn)),
            (drawn.row, drawn.column),
            SceneColours(
                *(np.ascontiguousarray(part[..., *cells]) for part in (scene.colour, scene.clear, scene.near))
            ),
        )
        at = core.within(wide)
        painted = np.ascontiguousarray(image.transpose(1, 2, 0), np.float32)
        if self.survey.grain:  # enlarging will soften it
            painted += _SHARPENING * (painted - cv2.GaussianBlur(painted, (5, 5), 0.8))
        cleared = (
            (distance_to(erased) < 2 * _FEATHER) & (KINDS == "ground")[covers] & ~(added & is_new[regions])
        )
        patchy = 1 + 0.05 * _noise(wide, 4)[..., None]
        painted += (self._calmed(painted, (land * patchy)[at]) - painted) * _softened(cleared)[at][..., None]
        # An edge pixel gets the roof's or road's own colour, and the photo supplies what lies beside it.
        weights = hard[at][..., None] ** 4 + 1e-6
        inward = _softened(painted * weights) / _softened(weights)[..., None]
        painted += (inward - painted) * ((1 - hard[at]) * grown(hard > 0, 1)[at] * (1 - share[at]))[..., None]
        roughness = np.select([KINDS == "ground", KINDS == "water"], [1, 0.2], 0.55)[covers] * (
            1 - 0.4 * cleared
        )
        planes = (share, hard, _softened(shadows & ~standing), _softened(roughness))
        return Painting(painted[wanted.within(core)], *np.array(planes, np.float32)[:, *wanted.within(wide)])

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

    def _land(
        self, colour: NDArray[np.float32], known: Mask, covers: NDArray[np.uint8]
    ) -> NDArray[np.float32]:
        """At each pixel, the colour of the sunlit open land around it."""
        usual = self.survey.ground
        lit = smoothstep((colour.mean(2) / usual.mean() - 0.6) / 0.3)
        # Sheds, cars and terraces are not on the map, but differ from the land.
        alike = 0.1 + np.exp(-np.square((colour - usual) / 35).mean(2))
        alike *= 1 + 2 * is_green(colour)
        suits = np.where(IS_OPEN, 1, np.where(KINDS == "paved", 0.5, 0)).astype(np.float32)[covers]
        weights = lit * alike * suits * (known & ~grown((KINDS == "building")[covers], 2))
        sums = _cells(np.dstack([(colour - usual) * weights[..., None], weights]))
        offsets = continued(sums[..., :3] / np.maximum(sums[..., 3:], 1e-6), sums[..., 3], (1, 3, 8), 0)
        return np.asarray(cv2.resize(offsets + usual, colour.shape[1::-1]), np.float32)

    def _scene(self, ground: NDArray[np.float32], planned: Mask, new: Mask) -> SceneColours:
        """The ground as the satellite would see it, but for what is `planned`, where the map decides."""
        seen = _cells(cv2.GaussianBlur(ground, (0, 0), _SENSOR_BLUR / self.res)).clip(0, 255)
        clear = _cells(smoothstep((distance_to(planned) - 2) / 12))
        return SceneColours(seen.transpose(2, 0, 1), clear, 1 - _cells(new))

    def _calmed(self, painted: NDArray[np.float32], land: NDArray[np.float32]) -> NDArray[np.float32]:
        """Cleared ground has the land's colour, and no more texture than the land has."""
        detail, size = texture(painted)
        return land + detail * np.minimum(1, self.survey.texture / size.clip(0.1))[..., None]


def _noise(window: Window, sigma: float) -> NDArray[np.float32]:
    """Smooth, and of about unit size."""
    white = white_noise(window, int(sigma))
    return np.asarray(cv2.GaussianBlur(white, (0, 0), sigma) * (3.5 * sigma), np.float32)


def _softened(picture: NDArray[np.generic]) -> NDArray[np.float32]:
    return np.asarray(cv2.GaussianBlur(picture.astype(np.float32), (3, 3), 0.6), np.float32)


def _cells(picture: NDArray[np.generic]) -> NDArray[np.float32]:
    size = (picture.shape[1] // SCENE_CELL, picture.shape[0] // SCENE_CELL)
    return np.asarray(cv2.resize(picture.astype(np.float32), size, interpolation=cv2.INTER_AREA), np.float32)
