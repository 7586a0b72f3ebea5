"""The `superres` job: what its outputs are, and which ground each window reads."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from odc.geo.geobox import GeoBox
from rasterio import Affine

from geogen.aoi.area import Area
from geogen.aoi.projections import position
from geogen.errors import InputError
from geogen.imagery.own_grids import OwnGrids
from geogen.imagery.scene import Scene
from geogen.imagery.sources import is_generated, kept_tags
from geogen.jobs.model import ModelJob, generated_tags
from geogen.mosaic.job import Band, Patch, Raster, Window
from geogen.mosaic.joins import paste
from geogen.networks.bands.measured import Cells, Measured
from geogen.networks.bands.plan import Frame, Side
from geogen.networks.card import ModelFolder
from geogen.networks.interface import SCALE, Sampling, Tiling
from geogen.networks.loading import load_enlarger

type Conditions = tuple[Frame, Window, dict[int, Measured]]

MARGIN = 4
"""Scene pixels enlarged around a window and then dropped, so that the projection has no edge at its own."""
COARSE_MARGIN = 2
"""The same in the pixels of a coarser band."""


class SuperresJob(ModelJob[Conditions]):
    scale = SCALE
    endless = True

    def __init__(
        self,
        scene: Scene,
        crop: Window,
        wanted: Sequence[int],
        samples: int,
        folder: ModelFolder,
        sampling: Sampling,
        device: str | None,
    ) -> None:
        super().__init__(load_enlarger, folder, sampling, device)
        self.scene, self._samples = scene, samples
        self._bands = OwnGrids(scene, wanted)
        self._plan = self._bands.plan
        self.origin = (crop.row, crop.column)
        self.inputs = [source.path for source in scene.sources if source.path]
        tags = _tags(scene, folder, sampling, samples)
        bands = tuple(scene.bands[index].info for index in wanted)
        grid, display = enlarged(crop.on(scene.grid)), scene.display(wanted)
        image = Raster(grid, scene.dtype.name, bands, scene.nodata, scene.masked, tags, display)
        self.rasters = (image,) if samples == 1 else (image, _spread(image, samples))
        self.fingerprint += repr(self._plan)

    @property
    def tiling(self) -> Tiling:
        return replace(self.model().tiling, align=1)  # `read` does the aligning

    @property
    def rgb(self) -> list[int] | None:
        """The output's band numbers of red, green and blue, named or assumed."""
        display = self.rasters[0].display
        return [index + 1 for index in display.bands] if display and len(display.bands) > 1 else None

    @property
    def remarks(self) -> list[str]:
        found = self._bands.remarks
        if is_generated(self.scene.tags):
            found.append("it is itself generated, so its enlargement holds nothing more that was observed.")
        if self.scene.grid.crs is None:
            found.append("no coordinate system can be read from it, so the result has none.")
        return found

    def check_size(self, limit_km2: float) -> None:
        if self.scene.metadata.pixel_size is not None:
            Area(self.rasters[0].grid.extent, self.scene.name).check_size(limit_km2)

    def read(self, window: Window) -> Conditions | None:
        tiling, whole = self.model().tiling, self.scene.whole
        kept = _moved(window, *self.origin)
        # A crop's windows are the whole scene's, however little of them is kept, and so are its pixels.
        cell = kept.padded(-tiling.overlap).coarsened(tiling.window).scaled(tiling.window)
        if 0 in cell.clipped(whole)[2:]:
            return None
        margin = tiling.overlap or self._margin()
        canvas = cell.padded(margin).clipped(whole).coarsened(tiling.align).scaled(tiling.align)
        seen = canvas.padded(tiling.context).clipped(whole)
        inside = _moved(kept.clipped(whole), -seen.row, -seen.column)
        rows = Side(seen.height, canvas.row - seen.row, canvas.height, inside.row, inside.height)
        columns = Side(seen.width, canvas.column - seen.column, canvas.width, inside.column, inside.width)
        on_ground = _moved(canvas, *_ground_position(self.scene.grid, tiling.align))
        frame = Frame((rows, columns), tiling.context, on_ground.padded(tiling.context)[:2])
        return frame, seen, self._bands.read(seen)

    def run(self, conditions: Conditions, window: Window) -> list[Patch]:
        from geogen.networks.bands.window import enlarge_bands

        frame, seen, stored = conditions
        measured = self._bands.measured(stored, seen)
        made = enlarge_bands(self.model(), self._plan, frame, measured, self._samples)
        self._bands.restore_gaps(made, frame, stored, measured)
        valid = None
        if self.scene.masked:
            bands = [stored[index] for index in self._plan.wanted]
            valid = np.logical_or.reduce([frame.nearest(band, band.valid) for band in bands])
        asked = _moved(window, *self.origin)
        patches = (
            Patch(pixels, valid if r.masked else None) for r, pixels in zip(self.rasters, made, strict=True)
        )
        part = asked.clipped(self.scene.whole).scaled(SCALE)
        return [
            paste(r, asked.scaled(SCALE), [(part, patch)])
            for r, patch in zip(self.rasters, patches, strict=True)
        ]

    def _margin(self) -> int:
        return max([MARGIN, *(math.ceil(COARSE_MARGIN * self._bands.step(i)) for i in self._plan.guided)])


def enlarged(grid: GeoBox) -> GeoBox:
    return GeoBox((SCALE * grid.height, SCALE * grid.width), grid.affine @ Affine.scale(1 / SCALE), grid.crs)


def crop_window(scene: Scene, area: Area | None) -> Window:
    """The scene's pixels under the area's bounding box."""
    if area is None:
        return scene.whole
    longitude, latitude = scene.metadata.longitude, scene.metadata.latitude
    if scene.grid.crs is None or longitude is None or latitude is None:
        raise InputError(f"{scene.name} is not placed on Earth, so no area can crop it. Leave the area out.")
    outline = area.in_crs(scene.grid.crs).transform(lambda x, y: scene.grid.wld2pix(np.array(x), np.array(y)))
    shared = shapely.clip_by_rect(outline.geom, 0, 0, scene.grid.width, scene.grid.height)
    if not shared.area:
        raise InputError(
            f"{scene.name} lies around {position(longitude, latitude)}, and {area.label} is outside it. "
            "Boxes are west,south,east,north: longitude first."
        )
    left, top, right, bottom = shared.bounds
    (row, rows), (column, columns) = (
        Cells.meeting(top, bottom - top, 0, 1),
        Cells.meeting(left, right - left, 0, 1),
    )
    return Window(row, column, rows.size, columns.size)


def _ground_position(grid: GeoBox, align: int) -> tuple[int, int]:
    """The first pixel's row and column counted from the CRS's origin, so that texture stays on its ground."""
    column, row = ~grid.affine @ (0, 0)
    # Grids often lie whole or half pixels from the origin, where rounding would be a matter of chance.
    return math.floor(0.37 - row) // align * align, math.floor(0.37 - column) // align * align


def _moved(window: Window, rows: int, columns: int) -> Window:
    return window._replace(row=window.row + rows, column=window.column + columns)


def _tags(scene: Scene, folder: ModelFolder, sampling: Sampling, samples: int) -> dict[str, str]:
    facts, given = scene.metadata, scene.tags
    tags = kept_tags(given) | generated_tags(
        folder,
        sampling,
        "compositeWithTrainedAlgorithmicMedia",
        sources=dict.fromkeys(filter(None, [scene.name, given.get("SOURCES")])),
        credits=scene.credits,
        samples=samples if samples > 1 else None,
    )
    if scene.date:
        tags["ACQUISITION_DATE"] = scene.date.isoformat()
    if facts.cloud_cover is not None:
        tags["CLOUD_COVER"] = f"{facts.cloud_cover:g}"
    return tags


def _spread(image: Raster, samples: int) -> Raster:
    """A difference has the bands' scale and units, but none of their offsets."""
    bands = tuple(Band(band.name, abs(band.scale), units=band.units) for band in image.bands)
    tags = {key: value for key, value in image.tags.items() if "OFFSET" not in key.upper()}
    tags["TIFFTAG_IMAGEDESCRIPTION"] = (
        f"Spread of {samples} generated samples. It ranks the errors, and does not bound them."
    )
    return replace(
        image, dtype="float32", bands=bands, nodata=math.nan, masked=False, tags=tags, display=None
    )
