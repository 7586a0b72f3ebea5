"""What a band's values are: classes, a bounded index, or reflectance in some unit."""

import math
from collections.abc import Sequence

import numpy as np

from geogen.imagery.recognition.samples import USUAL_FILLS, Sample
from geogen.imagery.scene import WHITE_COLOUR, WHITE_REFLECTANCE, Meaning, Scene, SceneBand
from geogen.imagery.sentinel2.bands import SPECTRAL, has_code, is_index, is_signed
from geogen.imagery.sentinel2.product import FIRST_BASELINE_WITH_OFFSET, OFFSET_TAGS, find_baseline

WHITE_DN = 3000.0
ESA_OFFSET = 1000.0
_INDEX_UNITS = (1, 100, 1000, 10_000)
_POSSIBLE_REFLECTANCE = (-0.0998, 6.5)
_LANDSAT_LEVELS = (0.2 / 2.75e-5, (0.2 + WHITE_REFLECTANCE) / 2.75e-5)
"""Collection 2 keeps its scale and offset in a text file."""


def looks_like_classes(sample: Sample, repeat: int) -> bool:
    """Few values, each used often, which are small or have gaps between them as noise would not."""
    distinct = sample.distinct
    if not 0 < distinct.size <= min(100, sample.values.size / repeat**2 / 6):
        return False
    if (distinct % 1).any():  # scaled along with the reflectances
        return distinct.size <= 12
    if distinct[0] >= 0 and distinct[-1] <= 20:
        return True
    if (np.unique_counts(sample.values).counts <= repeat**2).mean() > 0.25:  # pixels that mix two grounds
        return False
    steps = np.concatenate([np.diff(pixels[:, ::repeat]).ravel() for _, pixels in sample.patches])
    patchy = (steps == 0).sum() > (np.abs(steps) > 0).sum()
    return distinct.size == 1 or bool(np.median(np.diff(distinct)) > 1 and (distinct.size <= 12 or patchy))


def find_bounds(name: str | None, band: SceneBand, sample: Sample, alone: bool) -> tuple[float, float] | None:
    """Those of a band that is not named as reflectance, or None if it may still be that."""
    dtype, (scale, offset) = np.dtype(band.source.dtypes[band.index]), _scaling(band)
    reach = max(abs(sample.quantile(0.01)), abs(sample.quantile(0.99)))
    if is_index(name) and scale != 1:
        return (-1 - offset) / scale, (1 - offset) / scale
    if is_index(name):
        units = _INDEX_UNITS if dtype.kind == "f" or dtype.itemsize == 1 else _INDEX_UNITS[1:]
        unit = next((unit for unit in units if reach <= unit), math.inf)
        return (0, WHITE_COLOUR) if dtype == np.uint8 and unit > 100 else (-unit, unit)
    if is_signed(name):
        return -math.inf, math.inf
    peak = max(abs(sample.quantile(0)), abs(sample.quantile(1)))
    # Reflectance strays a little below zero over water, but no further.
    negative = (sample.distinct < -0.1 * (1 if reach <= 2 else 10_000 if reach > 1000 else reach)).sum() > 3
    if negative:
        unit = 1 if peak <= 1 else 10_000 if dtype.kind == "i" and 1000 < peak <= 10_000 else math.inf
        return -unit, unit
    if alone and dtype.kind == "f" and peak <= 1 and sample.quantile(0.99) > 0.6:
        return -1 if sample.quantile(0) < 0 else 0, 1
    return None


def bounded_meaning(bounds: tuple[float, float], sample: Sample, certain: bool) -> Meaning:
    """`certain` says that the bounds come from the band's name, so that a value beyond them is a fill."""
    low, high = bounds
    fills = tuple({*sample.fills, *(fill for fill in USUAL_FILLS if not low < fill < high or fill < -5000)})
    if math.isinf(high):
        dark, bright = sample.quantile(0.01), sample.quantile(0.99)
        return Meaning((dark, bright if bright > dark else dark + 1), bounds, fills)
    possible = (low - (high - low) / 2, high + (high - low) / 2) if certain else (-math.inf, math.inf)
    return Meaning((max(low, 0), high), bounds, fills, possible)


class Light:
    """The unit of a scene's bands of reflectance or colour. They share it, and one may be all dark."""

    def __init__(self, scene: Scene, samples: Sequence[Sample], landsat: bool) -> None:
        self._scene, self._landsat = scene, landsat
        pairs = zip(scene.bands, samples, strict=True)
        self._spectral = {str(band.id): sample for band, sample in pairs if band.id in SPECTRAL}
        self._darkest = {band: _darkest(s) for band, s in self._spectral.items() if s.quantile(1) > 0}
        self.found_offset = False
        """Whether a band was taken to carry ESA's offset, though nothing states it."""

    def meaning(self, band: SceneBand, sample: Sample) -> Meaning:
        black, white = self._levels(band, sample)
        declared = band.nodata is not None or band.source.masked
        if white - black == WHITE_COLOUR:
            return Meaning((black, white), fills=() if declared else sample.fills)
        # Zero is Sentinel-2's nodata, whose tag many files have lost.
        fills = {*sample.fills, *USUAL_FILLS[-2:], *([] if declared else [0])}
        one = (white - black) / WHITE_REFLECTANCE
        lowest, highest = (one * limit for limit in _POSSIBLE_REFLECTANCE)
        if band.id not in SPECTRAL:
            return Meaning((black, white), fills=tuple(fills), possible=(lowest, math.inf))
        return Meaning((black, white), fills=tuple(fills), possible=(lowest, black + highest))

    def _levels(self, band: SceneBand, sample: Sample) -> tuple[float, float]:
        alike = list(self._spectral.values()) if band.id in SPECTRAL else [sample]
        typical = max(abs(each.quantile(0.5)) or abs(each.quantile(0.99)) for each in alike)
        dtype, (scale, offset) = np.dtype(band.source.dtypes[band.index]), _scaling(band)
        if dtype.kind == "f" and scale < 0.02 and 0 < typical < 2:  # the tags outlived their use
            scale, offset = 1, 0
        if scale < 0.02 and (dtype.itemsize > 1 or has_code(band.info.name)):
            span = round(WHITE_REFLECTANCE / scale, 6)
        elif dtype.kind == "u" and "(raw)" in band.source.name.lower():  # Copernicus Browser fills the type
            return 0, WHITE_REFLECTANCE * np.iinfo(dtype).max
        elif dtype.itemsize == 1 or self._is_picture():
            return 0, WHITE_COLOUR
        elif self._landsat and min(self._darkest.values(), default=0) > 5000:
            return _LANDSAT_LEVELS
        elif dtype.kind == "f":
            span = WHITE_DN if typical > 2 else WHITE_REFLECTANCE
            if typical and not 1e-4 < typical / span < 20:  # neither reflectance nor digital numbers
                span = 3 * typical
        else:
            span = WHITE_DN
        black = round(-offset / scale, 6) or self._unstated_offset(band, span / WHITE_DN)
        if black > 0 and any(0 < each.quantile(0.25) < 0.7 * black for each in alike):
            black = 0  # it has been taken off already
        return black, black + span

    def _is_picture(self) -> bool:
        """Eight-bit colour that was saved in a wider type."""
        peak = max((sample.quantile(1) for sample in self._spectral.values()), default=0)
        named = any(has_code(band.info.name) for band in self._scene.bands)
        return len(self._spectral) == 3 and not named and 200 <= peak <= WHITE_COLOUR

    def _unstated_offset(self, band: SceneBand, unit: float) -> float:
        """From the tag that GDAL's Sentinel-2 driver leaves, or else from the darkest ground."""
        tags = {**self._scene.tags, **band.info.tags}
        text = next((tags[key] for key in OFFSET_TAGS if key in tags), "")
        if text.removeprefix("-").replace(".", "", 1).isdecimal():
            return -float(text) * unit
        dark = {name: value / unit for name, value in self._darkest.items()}
        if band.id not in SPECTRAL or self._landsat or min(dark.values(), default=0) < 0.95 * ESA_OFFSET:
            return 0
        # Haze lifts neither the cirrus band nor shortwave infrared, and ground that is bright in blue is
        # brighter still in red.
        found = (
            (find_baseline(tags, self._scene.names) or 0) >= FIRST_BASELINE_WITH_OFFSET
            or dark.get("B10", math.inf) < 1100
            or (dark.get("B12", dark.get("B11", math.inf)) < 1300 and dark.get("B04", math.inf) < 1400)
        )
        self.found_offset |= found
        return ESA_OFFSET * unit * found


def _scaling(band: SceneBand) -> tuple[float, float]:
    return (band.info.scale, band.info.offset) if band.info.scale > 0 else (1, 0)


def _darkest(sample: Sample) -> float:
    return float(np.quantile(sample.values[sample.values > 0], 0.002))
