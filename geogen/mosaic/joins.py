"""A rectangle of a raster from the pieces that lie over it."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from geogen.mosaic.job import Patch, Raster, Window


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
        # A running mean, so that values on which the windows agree come through exactly.
        step = (pixels - mean[:, *target]) * (weight / np.maximum(total[target], 1e-9))
        mean[:, *target] += np.where(counts, step, 0)
        np.copyto(last[:, *target], pixels, where=counts)
    blended = (mean.round() if last.dtype.kind in "iu" else mean).astype(last.dtype)
    classes = np.array([band.categorical for band in raster.bands])[:, None, None]
    np.copyto(blended, last, where=(blended == raster.nodata) | (total == 0) | classes)
    return Patch(blended, total > 0)


def _ramp(length: int, fade: int) -> NDArray[np.float64]:
    centres = np.arange(length) + 0.5
    return np.minimum(np.minimum(centres, length - centres), fade)
