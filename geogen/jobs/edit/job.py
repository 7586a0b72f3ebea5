"""The `edit` job: each window of the photo is copied, and painted where a change comes near it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from numpy.typing import NDArray
from odc.geo import Geometry

from geogen.core.masks import Mask
from geogen.jobs.drawing import building_tags, counted_buildings
from geogen.jobs.edit.changes import Changes
from geogen.jobs.edit.grain import grain
from geogen.jobs.edit.painting import Painter
from geogen.jobs.edit.photo import Photo, as_stored, planes_on
from geogen.jobs.edit.survey import survey
from geogen.jobs.labels.raster import label_raster, label_tags, pixel_labels
from geogen.jobs.model import ModelJob, generated_tags
from geogen.mosaic.job import Band, Patch, PerProcess, Raster, Window
from geogen.mosaic.warp import Warp
from geogen.mosaic.windows import split
from geogen.networks.card import ModelFolder
from geogen.networks.interface import Sampling, Tiling
from geogen.networks.loading import load_synthesizer
from geogen.osm.source import MapSource

if TYPE_CHECKING:
    from geogen.jobs.labels.vectors import Columns

UNCHANGED, CHANGED, MARGIN = range(3)
CHANGE_BAND = Band("changed", categorical=True, classes=dict(enumerate(("unchanged", "changed", "margin"))))
_LONGEST_PIECE = 640.0
"""In metres, of the ground that the model paints at once."""
_INFILL_MARGIN = 48.0
_SHADOW_DEPTH = 0.8


def edited_raster(photo: Photo, tags: Mapping[str, str]) -> Raster:
    scene = photo.scene
    bands = tuple(band.info for band in scene.bands)
    has_mask = scene.masked and all(band.colour != "alpha" for band in bands)
    display = scene.display(range(len(bands)))
    return Raster(photo.grid, scene.dtype.name, bands, scene.nodata, has_mask, tags, display)


class EditJob(ModelJob[Patch]):
    stage = "Editing"
    keeps_masked = True

    def __init__(
        self,
        photo: Photo,
        source: MapSource,
        changes: Changes,
        folder: ModelFolder,
        sampling: Sampling,
        device: str | None,
        *,
        infill: bool,
        labels: bool,
    ) -> None:
        super().__init__(load_synthesizer, folder, sampling, device)
        self._photo, self._after, self._changes, scene = photo, source, changes, photo.scene
        self._before = replace(source, data=source.data.unchanged())
        self._infill = sampling.seed if infill else None
        self._outline = photo.grid.footprint(changes.added.crs).geom
        self._sites = changes.sites(self._outline)
        self._painters = PerProcess(cache, self._painter)
        tags = generated_tags(
            folder,
            sampling,
            "compositeWithTrainedAlgorithmicMedia",
            sources=[scene.name, source.description],
            credits=[*scene.credits, source.credit],
            model_res=folder.card.res,
            infill=infill,
        )
        tags |= {
            "COMPOSITE": "yes",
            "TIFFTAG_IMAGEDESCRIPTION": "A real photo with changes that a generative model painted in.",
            "CHANGED_M2": f"{(shapely.union_all(changes.polygons) & self._outline).area:.0f}",
        }
        self.rasters = (edited_raster(photo, tags), *[label_raster(photo.grid, tags, CHANGE_BAND)][:labels])
        self.fingerprint += source.fingerprint + repr([(b.source.stamp, b.index, b.id) for b in scene.bands])

    @property
    def tiling(self) -> Tiling:
        return Tiling(window=1024 if self._photo.metres > 0.4 else 2048, context=0, align=1)

    def read(self, window: Window) -> Patch:
        return self._photo.stored(window)

    def run(self, conditions: Patch, window: Window) -> list[Patch]:
        pixels, geobox = conditions.pixels.copy(), window.on(self._photo.grid)
        for site in self._sites.meeting(geobox).tolist():
            for piece in self._pieces(site, window):
                inside = piece.within(window)
                stored = Patch(
                    pixels[:, *inside], None if conditions.valid is None else conditions.valid[inside]
                )
                self._paint(site, piece, stored)
        image = conditions._replace(pixels=pixels)
        return [image, self._labels(window, conditions, pixels)] if self.rasters[1:] else [image]

    def count(self, conditions: Patch, window: Window) -> Mapping[str, float]:
        geobox = window.on(self._photo.grid)
        if not len(self._changes.added.meeting(geobox)):
            return {}
        wide, seen = self._with_infill(window)
        vectors = self._after.vectors(wide.on(self._photo.grid), infill=self._infill, seen=seen)
        return counted_buildings(
            vectors[vectors.added | vectors.invented], geobox, ~seen[window.within(wide)]
        )

    def closing_tags(self, totals: Mapping[str, float]) -> Mapping[str, str]:
        if not any(totals.values()):
            return {"BUILDINGS_MAPPED": "0", "BUILDINGS_INVENTED": "0"}
        return building_tags(totals, subject="New buildings")

    def write_features(self, path: Path) -> None:
        from geogen.jobs.labels.vectors import write_features

        grid = self._photo.grid
        assert grid.crs is not None
        tags = label_tags(self.rasters[0].tags)
        write_features(path, self._features(), grid.extent.geom, (grid.crs, grid.crs), tags, ["change"])

    def _painter(self, site: int) -> Painter:
        photo, changes, res = self._photo, self._changes, self.card.res
        found = survey(photo, self._before, changes, self._sites.polygons[site], res)
        seed = self.sampling.seed
        return Painter(
            photo, self._after, self._before, changes, found, self.model(), res, seed, self._infill
        )

    def _pieces(self, site: int, window: Window) -> Iterator[Window]:
        """The parts of a window that a site reaches into, each cut down to the site."""
        grid, crs = self._photo.grid, self._sites.crs
        assert grid.crs is not None
        side = min(self.tiling.window, 2 ** math.ceil(math.log2(_LONGEST_PIECE / self._photo.metres) - 0.5))
        for part in split(window, side).values():
            shared = self._sites.polygons[site] & part.on(grid).pad(1).footprint(crs).geom
            if shared.area:
                corners = shapely.get_coordinates(Geometry(shared, crs).to_crs(grid.crs).geom)
                (left, right), (top, bottom) = ((min(axis), max(axis)) for axis in grid.wld2pix(*corners.T))
                box = Window(int(top), int(left), int(bottom - top), int(right - left)).padded(2)
                if min((piece := box.clipped(part))[2:]):
                    yield piece

    def _paint(self, site: int, piece: Window, stored: Patch) -> None:
        """Changes `stored` in place."""
        photo, geobox = self._photo, piece.on(self._photo.grid)
        allowed = self._sites.mask(geobox, site) & photo.present(stored)
        if not allowed.any():
            return
        painter = self._painters()(site)
        found, warp = painter.survey, Warp(painter.lattice, photo.grid)
        wanted = warp.footprint(piece)
        planes = np.dstack(painter.paint(wanted)).transpose(2, 0, 1)
        warped: NDArray[np.float32] = warp.resample(
            piece,
            planes_on(geobox, len(planes)),
            lambda part: Patch(np.ascontiguousarray(planes[:, *part.within(wanted)])),
        ).pixels
        fineness = self.card.res / photo.metres
        warped[3] = np.maximum(warped[3], (warped[4] - 0.45) * max(fineness, 1.2) + 0.5)
        touched = allowed & (np.maximum(warped[3], warped[5]) > 0.02)
        colour, (share, _, shade, roughness) = warped[:3, touched].T, warped[3:, touched, None].clip(0, 1)

        old = stored.pixels[:, touched][photo.painted].T.astype(np.float32)
        weights, offsets = found.to_bands[:3], found.to_bands[3]
        black, new = found.black @ weights + offsets, colour @ weights + offsets
        if found.grain:
            noise = grain(piece, fineness, self.sampling.seed)[touched, None]
            new += noise * roughness * (found.grain * found.gain * weights.sum(0))
        # What lies in shadow already gets no darker.
        lit = (old[:, photo.rgb].mean(1, keepdims=True) * found.gain - found.black.mean()) / max(
            float(found.ground.mean() - found.black.mean()), 1
        )
        old -= (old - black) * shade * _SHADOW_DEPTH * (3 * lit - 0.3).clip(0, 1)
        mixed = as_stored(old + (new - old) * share, photo.scene.dtype, photo.scene.nodata)
        for index, values in zip(photo.painted, mixed.T, strict=True):
            stored.pixels[index][touched] = values

    def _labels(self, window: Window, stored: Patch, pixels: NDArray[Any]) -> Patch:
        grid, changes = self._photo.grid, self._changes
        geobox = window.on(grid)
        if len(changes.added.meeting(geobox)):
            wide, seen = self._with_infill(window)
            covers = pixel_labels(self._after.layout(wide.on(grid), infill=self._infill, seen=seen))
            covers = covers[window.within(wide)]
        else:
            covers = pixel_labels(self._after.layout(geobox))
        differs = ((pixels != stored.pixels) & (pixels == pixels)).any(0)
        marks = np.where(changes.added.mask(geobox) | changes.removed.mask(geobox), CHANGED, MARGIN * differs)
        labels = np.stack([covers, marks.astype(np.uint8)])
        labels[:, ~self._photo.present(stored)] = self.rasters[1].blank(1, 1)[:, 0]
        return Patch(labels)

    def _with_infill(self, window: Window) -> tuple[Window, Mask]:
        """A window within which infill agrees, and where the photo leaves it nothing to invent."""
        wide = window.padded(math.ceil(_INFILL_MARGIN / self._photo.metres))
        return wide, ~self._changes.added.mask(wide.on(self._photo.grid))

    def _features(self) -> Iterator[Columns]:
        from geogen.jobs.labels.vectors import columns_of, meeting, rows

        grid, changes = self._photo.grid, self._changes
        for window in split(self.rasters[0].whole, 2048).values():
            (wide, seen), extent = self._with_infill(window), window.on(grid).extent.geom
            infill = None if seen.all() else self._infill
            yield meeting(columns_of(self._after.vectors(wide.on(grid), infill=infill, seen=seen)), extent)
            if not len(changes.removed.meeting(wide.on(grid))):
                continue
            before = meeting(columns_of(self._before.vectors(wide.on(grid))), extent)
            before["geometry"] = changes.removed.parts_of(before["geometry"], grid)
            gone = rows(before, shapely.area(before["geometry"]) > 0)
            yield gone | {"serial": ~gone["serial"], "change": np.full(len(gone["serial"]), "removed")}
