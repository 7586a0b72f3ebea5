"""The true colours of a training map's polygons, and the palette that is learned from them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import avg_pool2d, interpolate

from geogen.core.landcover import COVER_INDEX, COVERS, SUPERSAMPLING, Layout
from geogen.datasets.folder import MAP_MARGIN, Chip, unit_range
from geogen.errors import InputError
from geogen.networks.compact.furrows import is_field
from geogen.networks.compact.palette import IS_WATER, MOTTLE_CELL, MOTTLED, Palette, has_own_colour, is_clean
from geogen.networks.compact.relief import IS_BUILDING, RoofPixels
from geogen.training.data.synth.sunlight import measure_sunlight, usual_sun

_FEWEST_COVER_PIXELS = 4000
_FEWEST_FEATURE_PIXELS = 12
_MOST_FEATURES = 700
_STRONGEST_MOTTLE = 7.0
_FAINTEST_BLEMISH = 8
_RIM = 6


def inner_layout(chip: Chip) -> Layout:
    """The chip's layout without its margin."""
    if chip.layout is None:
        raise InputError(
            "This dataset has pictures of maps but no map features, which `compact` models need. "
            "Use --preset sd21, or build the dataset from OpenStreetMap."
        )
    margin, layout = MAP_MARGIN * SUPERSAMPLING, chip.layout
    return replace(layout, regions=layout.regions[margin:-margin, margin:-margin])


def true_colour(chip: Chip) -> NDArray[np.float32]:
    return unit_range(chip.image[..., :3]).clip(0, 1) * 255


def sampling_weight(chip: Chip) -> float:
    """Open country is soon learned, so a chip counts once more for each building a hectare."""
    layout = inner_layout(chip)
    in_view = np.bincount(layout.regions[::8, ::8].ravel(), minlength=len(layout.covers)) > 0
    return 1 + (IS_BUILDING[layout.covers] & in_view).sum() / (chip.valid.size / 10_000)


@dataclass(frozen=True)
class TrueTints:
    """One style's palette, and the mean colour of each of its polygons, by key."""

    palette: Palette
    keys: NDArray[np.uint64]
    colours: NDArray[np.float32]

    def guide(self, chip: Chip) -> NDArray[np.uint8]:
        """The map and the true tint, with its true mottle and blemishes, as (height, width, 6)."""
        layout, image = inner_layout(chip), true_colour(chip)
        colours = self.palette.plain_colours(layout)[:, :6]
        if len(self.keys):
            rows = np.searchsorted(self.keys, layout.keys).clip(max=len(self.keys) - 1)
            seen = has_own_colour(layout) & (self.keys[rows] == layout.keys)
            colours[seen, 3:] = self.colours[rows[seen]]
        guide = layout.paint(colours.round().astype(np.uint8))
        mottled = MOTTLED[self.palette.stand_ins[layout.covers]][layout.pixel_regions()]
        mottle = _smoothed(image - guide[..., 3:], mottled & chip.valid)
        tint = guide[..., 3:] + mottle * mottled[..., None]
        guide[..., 3:] = (tint + _blemishes(layout, image, tint) * chip.valid[..., None]).round().clip(0, 255)
        return guide


def _blemishes(
    layout: Layout, image: NDArray[np.float32], tint: NDArray[np.floating]
) -> NDArray[np.floating]:
    """What stands out within fields and water, unmapped. Unless the tint shows it, a model invents blotches.

    Their rims are left out, so that hedgerows and banks are still learned.
    """
    regions = layout.pixel_regions()
    is_even = is_field(layout) | IS_WATER[layout.covers] | (layout.covers == COVER_INDEX["unmapped"])
    square = np.ones((2 * _RIM + 1,) * 2, np.uint8)
    within = cv2.morphologyEx(regions.astype(np.float32), cv2.MORPH_GRADIENT, square) == 0
    excess = cv2.medianBlur(image, 5) - tint
    strength = (np.abs(excess).max(2) / _FAINTEST_BLEMISH - 1).clip(0, 1)
    return excess * (strength * (is_even[regions] & within))[..., None]


def _smoothed(values: NDArray[np.float32], where: NDArray[np.bool_]) -> NDArray[np.float32]:
    """The local mean of (height, width, channels) values, over about 30 pixels, counting only `where`."""
    stack = torch.from_numpy(np.dstack([values, np.ones_like(where)]) * where[..., None]).permute(2, 0, 1)[
        None
    ]
    cells = avg_pool2d(stack.float(), MOTTLE_CELL, ceil_mode=True)
    for _ in range(3):
        cells = avg_pool2d(cells, 3, 1, 1)
    fine = interpolate(cells[:, :-1] / (cells[:, -1:] + 0.05), scale_factor=MOTTLE_CELL, mode="bilinear")
    return fine[0, :, : where.shape[0], : where.shape[1]].permute(1, 2, 0).numpy()


def learn_tints(chips: Iterable[Chip], base: Palette | None, res: float = 1.0) -> TrueTints:
    """Measure a style on its training chips. What they show too little of is taken from `base`."""
    tables, keys, strengths, houses = [], [], [], []
    for chip in chips:
        layout, image = inner_layout(chip), true_colour(chip)
        regions, count = layout.pixel_regions(), len(layout.keys)
        pixels = np.bincount(regions[chip.valid], minlength=count)
        sums = np.stack([np.bincount(regions[chip.valid], band, count) for band in image[chip.valid].T], 1)
        tables.append(np.column_stack([layout.covers, np.log2(1 + layout.areas), sums, pixels]))
        keys.append(np.where(has_own_colour(layout), layout.keys, 0))
        houses.append(measure_sunlight(layout, RoofPixels(layout), image).houses)
        covers = layout.covers[regions]
        mottled = MOTTLED[covers] & chip.valid
        means = (sums / pixels.clip(1)[:, None]).astype(np.float32)
        mottle = _smoothed((image - means[regions]).mean(2, keepdims=True), mottled)[..., 0]
        strengths.append(np.stack([covers, abs(mottle)], -1)[::8, ::8][mottled[::8, ::8]])
    table, strength = np.concatenate(tables), np.concatenate(strengths)

    unique, first, row = np.unique(np.concatenate(keys), return_index=True, return_inverse=True)
    totals = _sums_by(row, table[:, 2:], len(unique))
    measured = (unique != 0) & (totals[:, 3] > 0)
    polygons = np.hstack([table[first, :2], totals[:, :3] / totals[:, 3:].clip(1)]).astype(np.float32)
    examples = polygons[measured & (totals[:, 3] >= _FEWEST_FEATURE_PIXELS) & is_clean(polygons)]

    by_cover = _sums_by(table[:, 0].astype(int), table[:, 2:], len(COVERS))
    cover_rows, features = np.full((len(COVERS), 4), np.nan, np.float32), []
    for cover, (*colour, seen) in enumerate(by_cover):
        if seen >= min(_FEWEST_COVER_PIXELS, by_cover[:, 3].max()):
            samples = strength[strength[:, 0] == cover, 1]
            # The median ignores the unmapped field boundaries and clearings within a polygon.
            typical = min(1.48 * np.median(samples), _STRONGEST_MOTTLE) if len(samples) else 0.0
            cover_rows[cover] = [*np.divide(colour, seen), typical]
            own = examples[examples[:, 0] == cover]
            features.append(own[own[:, 1].argsort(kind="stable")][:: len(own) // _MOST_FEATURES + 1])
        elif base is not None:
            cover_rows[cover] = base.covers[cover]
            features.append(base.features[base.features[:, 0] == cover])
    palette = Palette(
        cover_rows, np.concatenate(features), usual_sun(houses, res, base.sun if base else None)
    )
    return TrueTints(palette, unique[measured], polygons[measured, 2:])


def _sums_by(groups: NDArray[np.intp], values: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    return np.stack([np.bincount(groups, column, count) for column in values.T], 1)
