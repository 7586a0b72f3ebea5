"""One step down the pyramid of overviews."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from geogen.mosaic.job import Patch, Raster


def halve(patch: Patch, raster: Raster) -> Patch:
    """Each 2 × 2 square as one pixel: the mean of its valid values, or for classes, the first of them."""
    pixels = _even(patch.pixels)
    valid = None if patch.valid is None else _even(patch.valid)
    halved = np.empty((len(pixels), pixels.shape[1] // 2, pixels.shape[2] // 2), pixels.dtype)
    for band, values, result in zip(raster.bands, pixels, halved, strict=True):
        known = _known(values, valid, raster.nodata)
        first = values[::2, ::2] if known is None else _first(values, known)
        if band.categorical:
            result[:] = first
            continue
        if known is None:
            result[:] = _mean(values, 4)
        else:
            count = _sum(known, np.dtype(np.uint8))
            result[:] = np.where(count, _mean(np.where(known, values, 0), np.maximum(count, 1)), first)
        if raster.nodata is not None:
            np.copyto(result, first, where=result == raster.nodata)
    return Patch(halved, None if valid is None else _sum(valid, np.dtype(bool)))


def _even(array: NDArray[Any]) -> NDArray[Any]:
    padding = [(0, 0)] * (array.ndim - 2) + [(0, side % 2) for side in array.shape[-2:]]
    return np.pad(array, padding, "edge") if np.any(padding) else array


def _known(
    values: NDArray[Any], valid: NDArray[np.bool_] | None, nodata: float | None
) -> NDArray[np.bool_] | None:
    """Where a band has a value; None if everywhere, which is the quick case."""
    known = np.isfinite(values) if values.dtype.kind == "f" else np.ones(values.shape, bool)
    if valid is not None:
        known &= valid
    if nodata is not None:
        known &= values != values.dtype.type(nodata)
    return None if known.all() else known


def _first(values: NDArray[Any], known: NDArray[np.bool_]) -> NDArray[Any]:
    rows = np.where(known[::2], values[::2], values[1::2])
    return np.where(known[::2, ::2] | known[1::2, ::2], rows[:, ::2], rows[:, 1::2])


def _sum(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    rows = np.add(values[::2], values[1::2], dtype=dtype)
    return rows[:, ::2] + rows[:, 1::2]


def _mean(values: NDArray[Any], count: NDArray[np.uint8] | int) -> NDArray[Any]:
    mean = _sum(values, np.dtype(np.float32 if values.itemsize <= 2 else np.float64))
    mean /= count
    return mean if values.dtype.kind == "f" else np.rint(mean, out=mean)
