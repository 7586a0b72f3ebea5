"""The `synth` job: which map each window reads, and what the model makes of it."""

import numpy as np
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox

from geogen.aoi import area as areas
from geogen.aoi.grid import lattice_origin
from geogen.core.landcover import Layout
from geogen.jobs.maps import (
    RenderedMap,
    touches,
)
from geogen.jobs.model import ModelJob, generated_tags
from geogen.mosaic.job import RGB, Patch, Raster, Window
from geogen.mosaic.warp import Warp
from geogen.networks.card import ModelFolder
from geogen.networks.interface import Sampling
from geogen.networks.loading import load_synthesizer
from geogen.osm.source import MapSource

type Drawn = tuple[Layout | NDArray[np.uint8], NDArray[np.bool_]]
"""A window's map with its context, and which of the window's own pixels the map covers."""


class SynthJob(ModelJob[Drawn]):
    endless = True

    def __init__(
        self,
        area: areas.Area,
        grid: GeoBox,
        lattice: GeoBox,
        source: MapSource | RenderedMap,
        folder: ModelFolder,
        sampling: Sampling,
        device: str | None,
    ) -> None:
        super().__init__(load_synthesizer, folder, sampling, device)
        self._area, self._ground, self._source = area, lattice, source
        tags = generated_tags(
            folder,
            sampling,
            "trainedAlgorithmicMedia",
            sources=[source.description],
            credits=[source.credit],
            model_res=folder.card.res,
        )
        self.rasters = (Raster(grid, "uint8", RGB, masked=True, tags=tags),)
        self.fingerprint += source.fingerprint + (area.geometry.wkt if area.masks else "")
        self.origin = lattice_origin(lattice)
        offset = ~lattice.affine @ grid.affine
        on_lattice = (
            grid.crs == lattice.crs
            and grid.shape == lattice.shape
            and offset.almost_equals(offset.identity(), 1e-7)
        )
        self.lattice = None if on_lattice else lattice
        self._reach = 0 if on_lattice else Warp(lattice, grid).reach

    def read(self, window: Window) -> Drawn | None:
        if not touches(self._area, window.padded(self._reach).on(self._ground)):
            return None
        wide = window.padded(self.tiling.context)
        if isinstance(self._source, RenderedMap):
            picture, valid = self._source.picture(wide.on(self._ground))
            covered = valid[window.within(wide)]
            return (picture, covered) if covered.any() else None
        covered = self._source.covered(window.on(self._ground))
        if not covered.any():
            return None
        if self.card.map_style == "geogen":
            return self._source.layout(wide.on(self._ground), fields=True), covered
        return self._source.picture(wide.on(self._ground), "carto"), covered

    def run(self, conditions: Drawn, window: Window) -> list[Patch]:
        drawn, covered = conditions
        corner = window.padded(self.tiling.context)
        origin = (self.origin[0] + corner.row, self.origin[1] + corner.column)
        return [Patch(self.model()(drawn, origin), covered)]

    def inside(self, part: GeoBox) -> NDArray[np.bool_] | None:
        return self._area.mask(part) if self._area.masks else None
