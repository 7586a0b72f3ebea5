"""The `render` job: each window of the map, drawn."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from odc.geo.geobox import GeoBox

from geogen import __version__
from geogen.aoi import area as areas
from geogen.jobs.drawing import building_tags, counted_buildings
from geogen.jobs.maps import touches
from geogen.mosaic.job import RGB, Job, Patch, Raster, Window
from geogen.mosaic.joins import paste
from geogen.mosaic.windows import split
from geogen.osm.source import MapSource

TILE_MARGIN = 1000
"""Web tiles show the map this many Mercator metres past the area, and are clear beyond."""


class RenderJob(Job[Patch]):
    stage = "Drawing"

    def __init__(
        self, area: areas.Area, grid: GeoBox, source: MapSource, style: str, infill: int | None
    ) -> None:
        self._area, self._source, self._style, self._infill = area, source, style, infill
        self._outline = replace(area, masks=True)
        tags = {
            "TIFFTAG_SOFTWARE": f"geogen {__version__}",
            "SETTINGS": json.dumps({"style": style, "infill": infill is not None}),
            "SOURCES": source.description,
            "CREDITS": source.credit,
        } | ({} if infill is None else {"SEED": str(infill)})
        self.rasters = (Raster(grid, "uint8", RGB, masked=True, tags=tags),)
        self.fingerprint = source.fingerprint + area.geometry.wkt

    def read(self, window: Window) -> Patch | None:
        return self._draw(window.on(self.rasters[0].grid))

    def run(self, conditions: Patch, window: Window) -> list[Patch]:
        return [conditions]

    def count(self, conditions: Patch | None, window: Window) -> Mapping[str, float]:
        part = window.on(self.rasters[0].grid)
        return counted_buildings(
            self._source.vectors(part, infill=self._infill), part, self._outline.mask(part)
        )

    def closing_tags(self, totals: Mapping[str, float]) -> Mapping[str, str]:
        return building_tags(totals)

    def counted_raster(self) -> Raster:
        """With all its tags, for web tiles, which need them first."""
        raster, totals = self.rasters[0], Counter[str]()
        for window in split(raster.whole, 2048).values():
            totals.update(self.count(None, window))
        return replace(raster, tags={**raster.tags, **self.closing_tags(totals)})

    def draw_tiles(self, sheet: GeoBox) -> Patch | None:
        """Only near the area, since a tile of a low level spans continents."""
        assert sheet.crs is not None
        whole = Window(0, 0, sheet.height, sheet.width)
        left, bottom, right, top = self._area.in_crs(sheet.crs).boundingbox.buffered(TILE_MARGIN)
        (x0, y0), (x1, y1) = sheet.wld2pix(left, top), sheet.wld2pix(right, bottom)
        near = Window(int(y0), int(x0), int(y1) - int(y0) + 1, int(x1) - int(x0) + 1).clipped(whole)
        patch = self._draw(near.on(sheet)) if near.height and near.width else None
        return patch and paste(self.rasters[0], whole, [(near, patch)])

    def _draw(self, part: GeoBox) -> Patch | None:
        if not touches(self._area, part):
            return None
        valid = self._source.covered(part) & self._area.mask(part)
        return (
            Patch(self._source.picture(part, self._style, infill=self._infill).transpose(2, 0, 1), valid)
            if valid.any()
            else None
        )
