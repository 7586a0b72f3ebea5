"""Any part of an output, from the windows under it: pasted, blended where they overlap, or resampled."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from rasterio.enums import Resampling
from rasterio.warp import reproject

from geogen.models.interface import Tiling
from geogen.mosaic.job import Job, Patch, Raster, Window
from geogen.mosaic.windows import Cell, Lattice, split

Lookup: TypeAlias = Callable[[Cell], Patch | None]
"""A window's result for one raster; None where the job skipped it."""

_CUBIC_RADIUS = 2
_WARP_SIDE = 2048
"""Of the lattice, in one warp. It bounds the memory when the output's pixels are much the larger."""


class Composer:
    def __init__(self, job: Job, tiling: Tiling) -> None:
        self._job = job
        self._grid = job.rasters[0].grid
        self._warp = job.lattice and Warp(job.lattice, self._grid)
        extent = self._footprint(job.rasters[0].whole)
        self.lattice = Lattice(tiling, job.origin, extent.padded(tiling.overlap) if job.endless else extent)

    def cells(self, part: Window) -> list[Cell]:
        """The windows that a part of the output is made from."""
        return self.lattice.cells(self._footprint(part))

    def compose(self, raster: Raster, part: Window, lookup: Lookup) -> Patch:
        if self._warp:
            pixels, valid = self._warp.resample(
                part, raster, lambda region: self._join(raster, region, lookup)
            )
        else:
            pixels, valid = self._join(raster, part, lookup)
        inside = self._job.inside(part.on(self._grid))
        if inside is not None:
            valid = inside if valid is None else valid & inside
        if valid is None or valid.all():
            return Patch(pixels)
        return Patch(np.where(valid, pixels, raster.blank(1, 1)), valid)

    def _footprint(self, part: Window) -> Window:
        return (self._warp.footprint(part) if self._warp else part).coarsened(self._job.scale)

    def _join(self, raster: Raster, region: Window, lookup: Lookup) -> Patch:
        scale = self._job.scale

        def pieces() -> Iterator[tuple[Window, Patch]]:
            for cell in self.lattice.cells(region.coarsened(scale)):
                if patch := lookup(cell):
                    yield self.lattice.window(cell).scaled(scale), patch

        if overlap := self.lattice.tiling.overlap:
            return blend(raster, region, pieces(), 2 * overlap * scale)
        return paste(raster, region, pieces())


def paste(raster: Raster, region: Window, pieces: Iterable[tuple[Window, Patch]]) -> Patch:
    """`region`, from pieces that do not overlap."""
    pixels = raster.blank(region.height, region.width)
    valid = np.zeros(pixels.shape[1:], bool)
    for window, patch in pieces:
        if window == region:
            return patch
        shared = window.clipped(region)
        source, target = shared.within(window), shared.within(region)
        pixels[:, *target] = patch.pixels[:, *source]
        valid[target] = True if patch.valid is None else patch.valid[source]
    return Patch(pixels, valid)


def blend(raster: Raster, region: Window, pieces: Iterable[tuple[Window, Patch]], fade: int) -> Patch:
    """`region`, from pieces whose weight falls to nothing over the last `fade` pixels of each side."""
    last = raster.blank(region.height, region.width)
    mean, total = np.zeros(last.shape), np.zeros(last.shape[1:])
    for window, patch in pieces:
        shared = window.clipped(region)
        source, target = shared.within(window), shared.within(region)
        weight = np.outer(_ramp(window.height, fade)[source[0]], _ramp(window.width, fade)[source[1]])
        if patch.valid is not None:
            weight *= patch.valid[source]
        total[target] += weight
        pixels, counts = patch.pixels[:, *source], weight > 0
        # A running mean, so that values on which the windows agree, such as classes, come through exactly.
        step = (pixels - mean[:, *target]) * (weight / np.maximum(total[target], 1e-9))
        mean[:, *target] += np.where(counts, step, 0)
        np.copyto(last[:, *target], pixels, where=counts)
    blended = (mean.round() if last.dtype.kind in "iu" else mean).astype(last.dtype)
    np.copyto(blended, last, where=(blended == raster.nodata) | (total == 0))
    return Patch(blended, total > 0)


def _ramp(length: int, fade: int) -> NDArray[np.float64]:
    centres = np.arange(length) + 0.5
    return np.minimum(np.minimum(centres, length - centres), fade)


class Warp:
    """Cubic resampling from one grid to another, with one kernel throughout so that parts join exactly."""

    def __init__(self, source: GeoBox, target: GeoBox) -> None:
        self._source, self._target = source, target
        x, y = target.width / 2, target.height / 2
        corners = self._source_pixels(np.array([x, x + 1, x]), np.array([y, y, y + 1]))
        steps = corners[:, 1:] - corners[:, :1]
        # How many source columns and rows one target pixel spans, however the grids are turned.
        self._across, self._down = np.maximum(np.hypot(*steps.T), 1).tolist()
        self.reach = math.ceil(_CUBIC_RADIUS * max(self._across, self._down)) + 2
        """How far, in source pixels, a source pixel has any effect."""

    def footprint(self, part: Window) -> Window:
        """The source pixels that a part of the target is made from."""
        mesh = np.meshgrid(*[np.linspace(0, 1, 17)] * 2)
        xy = self._source_pixels(part.column + part.width * mesh[0], part.row + part.height * mesh[1])
        (left, top), (right, bottom) = xy.min((1, 2)).tolist(), xy.max((1, 2)).tolist()
        row, column = math.floor(top), math.floor(left)
        return Window(row, column, math.ceil(bottom) - row, math.ceil(right) - column).padded(self.reach)

    def resample(self, part: Window, raster: Raster, read: Callable[[Window], Patch]) -> Patch:
        side = max(1, int(_WARP_SIDE / max(self._across, self._down)))
        limit = self.footprint(part)
        pieces = split(part._replace(row=0, column=0), side).values()
        moved = (p._replace(row=p.row + part.row, column=p.column + part.column) for p in pieces)
        return paste(raster, part, ((piece, self._piece(piece, limit, read)) for piece in moved))

    def _piece(self, piece: Window, limit: Window, read: Callable[[Window], Patch]) -> Patch:
        region = self.footprint(piece).clipped(limit)
        pixels, valid = read(region)
        if valid is None or valid.all():
            return Patch(self._reproject(pixels, region, piece))
        if not valid.any():
            return Patch(np.zeros((len(pixels), *piece[2:]), pixels.dtype), np.zeros(piece[2:], bool))
        # Weighting by the mask keeps blank ground from darkening the pixels beside it.
        weighted = np.concatenate([pixels * valid, valid[None]], dtype=np.float32)
        warped = self._reproject(weighted, region, piece)
        values, weight = warped[:-1] / np.maximum(warped[-1], 0.5), warped[-1]
        if pixels.dtype.kind in "iu":
            values = values.round().clip(np.iinfo(pixels.dtype).min, np.iinfo(pixels.dtype).max)
        return Patch(values.astype(pixels.dtype), weight >= 0.5)

    def _reproject(self, pixels: NDArray, region: Window, piece: Window) -> NDArray:
        warped = np.zeros((len(pixels), piece.height, piece.width), pixels.dtype)
        reproject(
            pixels,
            warped,
            src_transform=region.on(self._source).affine,
            src_crs=str(self._source.crs),
            dst_transform=piece.on(self._target).affine,
            dst_crs=str(self._target.crs),
            resampling=Resampling.cubic,
            XSCALE=1 / self._across,
            YSCALE=1 / self._down,
        )
        return warped

    def _source_pixels(self, x: NDArray[np.float64], y: NDArray[np.float64]) -> NDArray[np.float64]:
        assert self._source.crs and self._target.crs
        project = self._target.crs.transformer_to_crs(self._source.crs)
        return np.array(self._source.wld2pix(*project(*self._target.pix2wld(x, y))))
