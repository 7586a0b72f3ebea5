"""The chosen granules, joined on the native grid of the first."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox

from geogen.aoi.area import Area
from geogen.aoi.grid import SNAP
from geogen.imagery.sentinel2.bands import CLASSES, COLOURS, SPECTRAL
from geogen.imagery.sentinel2.product import CREDIT
from geogen.imagery.stac.assets import DOWNLOADS, asset_grid, open_asset, read_asset
from geogen.imagery.stac.choice import Choice
from geogen.imagery.stac.products import REFLECTANCE_SCALE, Granule
from geogen.imagery.stac.search import in_degrees
from geogen.mosaic.job import Band, Job, Patch, Raster, Window
from geogen.networks.bands.measured import SATURATED
from geogen.networks.interface import Tiling


class SceneJob(Job[NDArray[np.uint16]]):
    stage = "Downloading"

    def __init__(self, choice: Choice, area: Area, bands: Sequence[str], catalog: str) -> None:
        self._granules, self._area, self._bands = choice.granules, area, bands
        spectral = [band for band in bands if band != CLASSES]
        # Where tiles differ, the lowest offset holds them all without loss.
        self._offset = min((g.assets[band].offset for g in choice.granules for band in spectral), default=0)
        self._grid = _native_grid(choice.granules[0], area, spectral)
        tags = _tags(choice, catalog)
        self.rasters = (Raster(self._grid, "uint16", tuple(map(self._band, bands)), nodata=0, tags=tags),)
        self.fingerprint = f"{area.masks} {area.geometry.wkt}"

    @property
    def tiling(self) -> Tiling:
        return Tiling(window=2048, context=0, align=1)

    def inside(self, part: GeoBox) -> NDArray[np.bool_] | None:
        return self._area.mask(part) if self._area.masks else None

    def read(self, window: Window) -> NDArray[np.uint16] | None:
        part = window.on(self._grid)
        wanted, region = self._area.mask(part), in_degrees(part.extent)
        pixels = np.zeros((len(self._bands), *part.shape), np.uint16)
        filled = np.zeros(part.shape.yx, np.uint8)
        with ThreadPoolExecutor(DOWNLOADS) as pool:
            for granule in self._granules:
                if granule.touches(region) and (filled[wanted] < len(self._bands)).any():
                    tile = np.stack(list(pool.map(partial(self._read_band, granule, part), self._bands)))
                    # A pixel's bands all come from one granule, so that ratios between them hold.
                    count = (tile > 0).sum(0, np.uint8)
                    np.copyto(pixels, tile, where=count > filled)
                    np.maximum(filled, count, out=filled)
        return pixels

    def run(self, conditions: NDArray[np.uint16], window: Window) -> Sequence[Patch]:
        return [Patch(conditions)]

    def _read_band(self, granule: Granule, part: GeoBox, band: str) -> NDArray[Any]:
        href, declared, scale, offset = granule.assets[band]
        stored = read_asset(href, part, declared, smooth=band != CLASSES)
        if band == CLASSES or (scale, offset, stored.dtype) == (
            REFLECTANCE_SCALE,
            self._offset,
            np.dtype(np.uint16),
        ):
            return stored.astype(np.uint16, copy=False)
        numbers = np.rint((stored * scale + offset - self._offset) / REFLECTANCE_SCALE).clip(1, SATURATED)
        return np.where((stored == 0) | (stored == SATURATED), stored, numbers).astype(np.uint16)

    def _band(self, name: str) -> Band:
        if name == CLASSES:
            return Band(name, categorical=True)
        return Band(name, REFLECTANCE_SCALE, self._offset, colour=COLOURS.get(name, "undefined"))


def _native_grid(granule: Granule, area: Area, bands: Sequence[str]) -> GeoBox:
    """The finest band's own pixels over the area, out to whole pixels of the coarsest."""
    metres = {band: SPECTRAL[band].metres for band in bands} or {CLASSES: 20}
    finest = min(metres, key=metres.__getitem__)
    asset = granule.assets[finest]
    with open_asset(asset.href, needs_crs=asset.grid is None) as dataset:
        tile = asset_grid(dataset, asset.grid)
    assert tile.crs is not None
    step = math.lcm(*metres.values()) // metres[finest]
    left, top, right, bottom = area.in_crs(tile.crs).transform(tile.wld2pix).boundingbox
    column, row = (math.floor(edge / step + SNAP) * step for edge in (left, top))
    end_column, end_row = (math.ceil(edge / step - SNAP) * step for edge in (right, bottom))
    return Window(row, column, max(end_row - row, step), max(end_column - column, step)).on(tile)


def _tags(choice: Choice, catalog: str) -> dict[str, str]:
    granules = choice.granules
    days = dict.fromkeys(str(granule.time.date()) for granule in granules)
    years = sorted({str(granule.time.year) for granule in granules})
    baselines = sorted({f"{granule.baseline:05.2f}" for granule in granules if granule.baseline})
    tags = {
        "ACQUISITION_DATE": next(iter(days)),
        "ACQUISITION_TIME": f"{granules[0].time:%Y-%m-%dT%H:%M:%SZ}",
        "FILLED_FROM_DATES": ", ".join(list(days)[1:]),
        "CLOUD_COVER": f"{100 * choice.cloud:.1f}",
        "PROCESSING_BASELINE": ", ".join(baselines),
        "SOURCES": f"{catalog}: " + ", ".join(f"{g.collection}/{g.id}".lstrip("/") for g in granules),
        "CREDITS": f"{CREDIT} {', '.join(years)}",
    }
    return {name: text for name, text in tags.items() if text}
