"""What a raster looks like: true colour, false colour, NDVI, classes, or a plain stretch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from geogen.core.progress import Progress
from geogen.imagery.scene import WHITE_REFLECTANCE, Scene
from geogen.jobs.view.reading import Reduced, TileArchive, read_scene, tile_credits
from geogen.mosaic.colours import BRIGHTEST_REFLECTANCE, colours_of, scaled
from geogen.mosaic.job import Display, Window

TRUE_COLOUR, FALSE_COLOUR, NDVI = "True colour", "False colour", "NDVI"
NDVI_COLOURS = {
    -0.2: (60, 100, 160),
    0.0: (190, 165, 135),
    0.3: (240, 230, 150),
    0.6: (110, 180, 80),
    0.9: (0, 80, 40),
}
_ROWS = 256

type Paint = Callable[[NDArray[np.float32]], NDArray[np.uint8]]
"""From some rows of the reduced bands to their (3, rows, width) colours."""


@dataclass(frozen=True)
class Layer:
    name: str
    reduced: Reduced
    paints: Mapping[str, Paint]
    """By the name of each way to show it."""
    tags: Mapping[str, str]
    credits: list[str]
    legend: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """The colour of each class that it shows."""
    classes: bool = False
    note: str = ""

    def picture(self, view: str) -> NDArray[np.uint8]:
        """(4, height, width), black and clear in the gaps."""
        values = self.reduced.values
        rgba = np.empty((4, *values.shape[1:]), np.uint8)
        for row in range(0, values.shape[1], _ROWS):
            rows = values[:, row : row + _ROWS]
            valid = np.isfinite(rows).any(0)
            rgba[:3, row : row + _ROWS] = self.paints[view](rows) * valid
            rgba[3, row : row + _ROWS] = valid * np.uint8(255)
        return rgba


def read_layer(raster: Scene | TileArchive, part: Window, pixels: float, progress: Progress) -> Layer:
    """That part of the raster, so reduced that all its pictures together have at most so many pixels."""
    if isinstance(raster, TileArchive):
        paint = _painter(Display((0, 1, 2), (1 / 255,) * 3, (0.0,) * 3, reflectance=False))
        return Layer(
            raster.name, raster.read(part, pixels), {TRUE_COLOUR: paint}, raster.tags, raster.credits
        )
    credits = raster.credits or tile_credits(raster.tags)
    measured = [index for index, band in enumerate(raster.bands) if not band.info.categorical]
    if raster.bands[0].info.palette or not measured:
        return _classes(raster, read_scene(raster, [0], part, pixels, progress), credits)

    views = _views(raster) if len(measured) > 1 else {}
    plain = views.get(TRUE_COLOUR) or measured[: 3 if len(measured) >= 3 else 1]
    indexes = sorted({*plain, *(index for bands in views.values() for index in bands)})
    reduced = read_scene(raster, indexes, part, pixels / max(len(views), 1), progress)

    levels, note = {index: raster.levels[index] for index in indexes}, ""
    low, bright, high = _percentiles(reduced.values)
    black, white = levels[plain[0]]
    spread = raster.tags.get("TIFFTAG_IMAGEDESCRIPTION", "").startswith("Spread of")
    plausible = (bright - black) / (white - black) * WHITE_REFLECTANCE < BRIGHTEST_REFLECTANCE
    reflectance = bool(views) and plausible and not (spread or raster.is_display)
    if spread or not (reflectance or raster.is_display):
        views, levels = {}, dict.fromkeys(indexes, (low, high if high > low else low + 1))
        note = f"{raster.name} is shown from {low:.4g} (black) to {high:.4g} (white)."
    paints = {}
    for name, bands in (views or {TRUE_COLOUR: plain}).items():
        blacks, whites = np.array([levels[index] for index in bands]).T
        scales = (WHITE_REFLECTANCE if reflectance else 1) / (whites - blacks)
        display = Display(
            tuple(map(indexes.index, bands)), tuple(scales), tuple(-blacks * scales), reflectance
        )
        paints[name] = _ndvi_painter(display) if name == NDVI else _painter(display)
    return Layer(raster.name, reduced, paints, raster.tags, credits, note=note)


def _views(scene: Scene) -> dict[str, list[int]]:
    """The bands for each way of showing that the scene allows."""
    red, green, blue, infrared = scene.slots
    views: dict[str, tuple[int | None, ...]] = {
        TRUE_COLOUR: (red, green, blue),
        FALSE_COLOUR: (infrared, red, green),
    }
    if not scene.is_display:  # display colours are not in proportion to the light
        views[NDVI] = (infrared, red)
    return {name: [i for i in bands if i is not None] for name, bands in views.items() if None not in bands}


def _percentiles(values: NDArray[np.float32]) -> list[float]:
    sample = values.ravel()[:: values.size // 500_000 + 1]
    known = sample[np.isfinite(sample)]
    return np.percentile(known, (2, 90, 98)).tolist() if known.size else [0.0, 0.0, 0.0]


def _painter(display: Display) -> Paint:
    return lambda rows: colours_of(rows[list(display.bands)], display)


def _ndvi_painter(display: Display) -> Paint:
    def paint(rows: NDArray[np.float32]) -> NDArray[np.uint8]:
        infrared, red = scaled(rows[list(display.bands)], display).clip(0)
        index = np.nan_to_num((infrared - red) / np.maximum(infrared + red, 1e-6))
        ramps = zip(*NDVI_COLOURS.values(), strict=True)
        return np.array([np.interp(index, list(NDVI_COLOURS), ramp).round() for ramp in ramps], np.uint8)

    return paint


def _classes(scene: Scene, reduced: Reduced, credits: list[str]) -> Layer:
    found = np.unique(reduced.values[np.isfinite(reduced.values)])
    band = scene.bands[0].info
    colours = np.random.default_rng(0).integers(40, 240, (len(found) + 1, 3), np.uint8)
    for place, value in enumerate(found):
        colours[place] = band.palette.get(int(value), colours[place])[:3]
    names = (band.classes.get(int(value)) or scene.tags.get(f"CLASS_{value:.0f}") for value in found)
    legend = {name: tuple(colour) for name, colour in zip(names, colours.tolist(), strict=False) if name}

    def paint(rows: NDArray[np.float32]) -> NDArray[np.uint8]:
        return colours.T[:, np.searchsorted(found, rows[0])]

    return Layer(scene.name, reduced, {TRUE_COLOUR: paint}, scene.tags, credits, legend, classes=True)
