"""Any raster's values as the 8-bit colours of a picture."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from geogen.core.display import display_colour
from geogen.mosaic.job import RGB, Band, Display, Raster

BRIGHTEST_REFLECTANCE = 1.5
"""Snow stays below it. Values that are often higher measure something else."""
_DIGITAL_NUMBER = 1e-4


def display_of(raster: Raster) -> Display:
    """The raster's own `display`, or else the likeliest from its bands' colours, type and scales."""
    if raster.display:
        return raster.display
    colours = [band.colour for band in raster.bands]
    shown = tuple(colours.index(band.colour) for band in RGB if band.colour in colours)
    if len(shown) < len(RGB):
        measured = [index for index, band in enumerate(raster.bands) if not band.categorical] or [0]
        shown = tuple(measured[: 3 if len(measured) >= 3 else 1])
    if raster.dtype == "uint8":
        return Display(shown, (1 / 255,) * len(shown), (0.0,) * len(shown), reflectance=False)
    unit = 1.0 if np.dtype(raster.dtype).kind == "f" else _DIGITAL_NUMBER
    bands = [raster.bands[index] for index in shown]
    return Display(
        shown, tuple(unit if b.scale == 1 else b.scale for b in bands), tuple(b.offset for b in bands)
    )


def palette_colours(values: NDArray[Any], band: Band) -> NDArray[np.uint8]:
    table = np.array(band.colour_table(), np.uint8)[:, :3].T
    return table.take(np.nan_to_num(values).astype(np.intp), axis=1, mode="clip")


def colours_of(values: NDArray[Any], display: Display) -> NDArray[np.uint8]:
    """(3, height, width) from the values of the display's bands."""
    levels = scaled(values, display)
    levels = np.broadcast_to(levels, (3, *levels.shape[1:]))
    colours = display_colour(levels) if display.reflectance else levels * 255
    if len(values) == 1:  # the curve tints shadows
        colours = colours[[1, 1, 1]]
    return np.nan_to_num(colours).clip(0, 255).round().astype(np.uint8)


def scaled(values: NDArray[Any], display: Display) -> NDArray[np.float32]:
    scales, offsets = (
        np.array(each, np.float32)[:, None, None] for each in (display.scales, display.offsets)
    )
    with np.errstate(over="ignore", invalid="ignore"):  # fill values are often the type's extremes
        return values.astype(np.float32) * scales + offsets
