"""The `synth` job: what each window reads, what the model makes of it, and its labels."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox

from geogen.aoi import area as areas
from geogen.aoi.grid import lattice_origin
from geogen.aoi.projections import projected
from geogen.core.footprints import Footprints
from geogen.core.landcover import COVER_INDEX, COVERS, SUPERSAMPLING, Layout
from geogen.core.masks import Mask
from geogen.jobs.drawing import Drawer, Drawing, building_tags
from geogen.jobs.labels.raster import NO_LABEL, label_raster, label_tags, pixel_labels
from geogen.jobs.maps import RenderedMap, touches
from geogen.jobs.model import ModelJob, generated_tags
from geogen.mosaic.compose import Composer
from geogen.mosaic.job import RGB, Patch, Raster, Window
from geogen.mosaic.warp import Warp
from geogen.networks.card import ModelFolder
from geogen.networks.interface import SCENE_CELL, Sampling
from geogen.networks.loading import load_synthesizer

if TYPE_CHECKING:
    from geogen.jobs.labels.vectors import Columns

_IS_GROUND = np.array([cover.kind == "ground" for cover in COVERS])
_INVENTED = np.uint8(128)
"""Marks a label on its way from the lattice to another grid."""

log = logging.getLogger("geogen")


class Conditions(NamedTuple):
    shown: Layout | NDArray[np.uint8]
    """The map as the model reads it, with the context."""
    covered: Mask | None
    """Which of the window's own pixels are known. None means all."""
    drawing: Drawing | None


class SynthJob(ModelJob[Conditions]):
    endless = True

    def __init__(
        self,
        area: areas.Area,
        grid: GeoBox,
        lattice: GeoBox,
        source: Drawer | RenderedMap,
        folder: ModelFolder,
        sampling: Sampling,
        device: str | None,
        labels: Literal["raster", "features"] | None = None,
    ) -> None:
        super().__init__(load_synthesizer, folder, sampling, device)
        self._area, self._ground, self._source = area, lattice, source
        self._outline = replace(area, masks=True)
        drawer = source if isinstance(source, Drawer) else None
        the_map = source.source if isinstance(source, Drawer) else source
        self._scene = scene = drawer.scene.scene if drawer and drawer.scene else None
        tags = generated_tags(
            folder,
            sampling,
            "trainedAlgorithmicMedia",
            sources=[the_map.description, *([scene.name] if scene else ())],
            credits=[the_map.credit, *(scene.credits if scene else ())],
            model_res=folder.card.res,
            infill=drawer and drawer.infill is not None,
        )
        self.fingerprint += the_map.fingerprint + area.geometry.wkt
        if scene:
            tags |= {"SCENE": scene.name} | ({"SCENE_DATE": scene.date.isoformat()} if scene.date else {})
            self.fingerprint += repr([(b.source.stamp, b.index, b.id) for b in scene.bands])
        self.rasters = (Raster(grid, "uint8", RGB, masked=True, tags=tags),)
        if labels == "raster":
            self.rasters += (label_raster(grid, tags),)
        # Windows that ran here need not look for their buildings again.
        self._found: dict[Window, Footprints | None] | None = {} if labels == "features" else None
        self.origin = lattice_origin(lattice)
        offset = ~lattice.affine @ grid.affine
        on_lattice = (
            grid.crs == lattice.crs
            and grid.shape == lattice.shape
            and offset.almost_equals(offset.identity(), 1e-7)
        )
        self.lattice = None if on_lattice else lattice
        self._reach = 0 if on_lattice else Warp(lattice, grid).reach

    def read(self, window: Window) -> Conditions | None:
        if not self._is_wanted(window):
            return None
        wide, source = window.padded(self.tiling.context), self._source
        geobox = wide.on(self._ground)
        if isinstance(source, RenderedMap):
            picture, valid = source.picture(geobox)
            return (
                Conditions(picture, valid[window.within(wide)], None)
                if valid[window.within(wide)].any()
                else None
            )
        covered = None if self._scene else source.source.covered(window.on(self._ground))
        if covered is not None and not covered.any():
            return None
        drawing = source.draw(geobox, self.model)
        if self._found is not None:
            self._found[window] = drawing.found
        if self.card.map_style == "geogen":
            return Conditions(drawing.layout, covered, drawing)
        return Conditions(source.source.picture(geobox, "carto", infill=source.infill), covered, drawing)

    def run(self, conditions: Conditions, window: Window) -> list[Patch]:
        shown, covered, drawing = conditions
        corner = window.padded(self.tiling.context)
        origin = (self.origin[0] + corner.row, self.origin[1] + corner.column)
        colours = drawing.sight.colours if drawing and drawing.sight else None
        patches = [Patch(self.model()(shown, origin, colours), covered)]
        if drawing and self.rasters[1:]:
            patches.append(Patch(self._labels(drawing)[None], covered))
        return patches

    def inside(self, part: GeoBox) -> Mask | None:
        return self._area.mask(part) if self._area.masks else None

    def redraw(self, index: int, part: GeoBox, composed: Patch) -> Patch:
        """Off the lattice, labels are drawn afresh on the output's grid, to be as exact as `render`."""
        if not index or not self.lattice or not isinstance(drawer := self._source, Drawer):
            return composed
        if not self._scene:
            labels = pixel_labels(drawer.source.layout(part, fields=True, infill=drawer.infill))
        else:  # what is invented depends on the scene, and exists only on the lattice
            labels, resampled = pixel_labels(drawer.source.layout(part)), composed.pixels[0]
            invented = (resampled >= _INVENTED) & (resampled != NO_LABEL) & _IS_GROUND[labels]
            labels[invented] = resampled[invented] - _INVENTED
        return composed._replace(pixels=labels[None])

    def count(self, conditions: Conditions, window: Window) -> Mapping[str, float]:
        if (drawing := conditions.drawing) is None:
            return {}
        # An edge window reaches past the area, and one that is blended shares its rim.
        wide, own = window.padded(self.tiling.context), window.padded(-self.tiling.overlap)
        counted = np.zeros((wide.height, wide.width), bool)
        counted[own.within(wide)] = self._outline.mask(own.on(self._ground))
        mapped, invented = drawing.layout.count_buildings(counted)
        counts: dict[str, float] = {"mapped": mapped, "invented": invented}
        if drawing.sight:
            cells = counted[::SCENE_CELL, ::SCENE_CELL]
            counts |= {"cells": int(cells.sum()), "unseen": int((cells & ~drawing.sight.seen).sum())}
        return counts

    def closing_tags(self, totals: Mapping[str, float]) -> Mapping[str, str]:
        if isinstance(self._source, RenderedMap):
            return {}
        if not self._scene:
            return building_tags(totals)
        share = totals.get("unseen", 0) / max(totals.get("cells", 0), 1)
        if partly := share >= 0.0005:
            km2 = share * self._area.km2
            log.log(
                logging.WARNING if share > 0.5 else logging.INFO,
                f"{self._scene.name} shows no clear ground in {km2:,.{3 if km2 < 1 else 1}f} km² "
                f"({share:.1%} of the area), for cloud, shadow or missing data. "
                "It is drawn from the map alone.",
            )
        how = "invented from the scene" + (" or along streets" if partly else "")
        return building_tags(totals, how) | {"SCENE_UNSEEN_PERCENT": f"{100 * share:.1f}"}

    def write_features(self, path: Path) -> None:
        from geogen.jobs.labels.vectors import write_features

        grid, crs = self.rasters[0].grid, self._ground.crs
        assert grid.crs and crs
        outline = (self._area.in_crs(crs) if self._area.masks else projected(grid.extent, crs)).geom
        write_features(path, self._features(), outline, (crs, grid.crs), label_tags(self.rasters[0].tags))

    def _features(self) -> Iterator[Columns]:
        from geogen.jobs.labels.vectors import columns_of, found_columns, meeting

        drawer = self._source
        assert isinstance(drawer, Drawer) and self._found is not None
        windows = Composer(self, self.tiling).lattice
        for window in filter(self._is_wanted, map(windows.window, windows.cells(windows.extent))):
            core, wide = window.on(self._ground), window.padded(self.tiling.context).on(self._ground)
            infill, seen = drawer.street_infill(drawer.scene.read(wide) if drawer.scene else None)
            vectors = drawer.source.vectors(wide, infill=infill, seen=seen)
            yield meeting(columns_of(vectors), core.extent.geom)
            if drawer.scene and drawer.infill is not None:
                found = (
                    self._found.pop(window) if window in self._found else drawer.draw(wide, self.model).found
                )
                if found and len(found.keys):
                    yield meeting(found_columns(found, wide, vectors), core.extent.geom)

    def _labels(self, drawing: Drawing) -> NDArray[np.uint8]:
        context = self.tiling.context
        core = np.s_[context * SUPERSAMPLING : -context * SUPERSAMPLING or None]
        layout = replace(drawing.layout, regions=drawing.layout.regions[core, core])
        if drawing.sight is None:
            return pixel_labels(layout)
        labels = pixel_labels(layout, layout.covers + _INVENTED * layout.invented)
        # Where the scene is clear, it takes the place of invented fields, hedges and gardens.
        cells = np.s_[context // SCENE_CELL : -context // SCENE_CELL or None]
        clear = (drawing.sight.colours.clear[cells, cells] > 0.5).repeat(SCENE_CELL, 0).repeat(SCENE_CELL, 1)
        guessed = np.zeros(256, bool)
        guessed[_INVENTED : _INVENTED + len(COVERS)] = _IS_GROUND
        labels[clear & guessed[labels]] = COVER_INDEX["unmapped"]
        return labels if self.lattice else labels % _INVENTED

    def _is_wanted(self, window: Window) -> bool:
        return touches(self._area, window.padded(self._reach).on(self._ground))
