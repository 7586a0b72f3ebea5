"""What arrays and containers have in common: an axis of scenes, coordinates, and a CRS among attributes."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from odc.geo import CRS, CRSError
from rasterio import Affine

from geogen.errors import InputError
from geogen.imagery.sentinel2.bands import band_id

X_NAMES = ("x", "X", "lon", "longitude", "easting")
Y_NAMES = ("y", "Y", "lat", "latitude", "northing")
NO_NAMES = ("band_data", "__xarray_dataarray_variable__")
"""What rioxarray and xarray call a variable that has no name."""
_TIME = re.compile(r"(?i)t|.*(time|date|day|week|month|season|year|period|scene|item)s?")
_BANDS = re.compile(r"(?i).*(band|channel|variable|wavelength|layer).*|c")
_CRS_KEYS = (
    "crs",
    "crs_wkt",
    "spatial_ref",
    "proj:code",
    "proj:epsg",
    "epsg",
    "proj:wkt2",
    "horizontal_CRS_code",
)


def band_axis(long_axes: Sequence[str], timed: Sequence[str], variable: str | None) -> str | None:
    """Which of a variable's further axes holds bands. Along each of the others lie scenes."""
    left = [axis for axis in long_axes if axis not in timed and not _TIME.fullmatch(axis)]
    named = next(filter(_BANDS.fullmatch, left), None)
    return named or (left[-1] if left and not band_id(variable) else None)


def step_names(steps: Sequence[Sequence[str]]) -> list[str]:
    """For each scene of a series, given its label on each axis: a distinct name that suits a file."""
    for kept in (10, 19):  # the day, then the second
        cut = [
            [label[:kept] if re.match(r"\d{4}-\d\d-\d\d[T ]", label) else label for label in s] for s in steps
        ]
        names = [re.sub(r"[^\w.-]+", "", "_".join(step).replace(" ", "T"))[:80] for step in cut]
        if len({name.lower() for name in names}) == len(names):
            return names
    return [f"{name}_{number}".lstrip("_") for number, name in enumerate(names, 1)]


def flattened(attributes: Mapping[Any, Any]) -> dict[str, Any]:
    """With the entries of nested dictionaries too, where ESA keeps a product's CRS and date."""
    nested = [flattened(value) for value in attributes.values() if isinstance(value, dict)]
    own = {str(key): value for key, value in attributes.items() if not isinstance(value, dict)}
    return {key: value for each in (*nested, own) for key, value in each.items()}


def has_flags(attributes: Mapping[Any, Any]) -> bool:
    """As the CF conventions mark classes and bit masks."""
    return any(key in attributes for key in ("flag_values", "flag_masks", "flag_meanings"))


def stated_crs(attributes: Mapping[str, Any], x_name: str) -> CRS | None:
    for key in _CRS_KEYS:
        if text := str(attributes.get(key) or "").strip():
            with suppress(CRSError):
                return CRS(f"EPSG:{text}" if text.isdecimal() else text)
    return CRS("EPSG:4326") if x_name in ("lon", "longitude") else None


def stated_transform(value: Any, gdal_order: bool = False) -> Affine | None:
    """From an attribute in any form: an `Affine`, a list, or their text."""
    text = " ".join(map(repr, map(float, value[:6]))) if isinstance(value, Affine) else str(value)
    if isinstance(value, np.ndarray):
        text = str(value.tolist())
    numbers = list(map(float, re.findall(r"(?<![\w.])-?\d+\.?\d*(?:e[-+]?\d+)?", text)))
    if len(numbers) not in (6, 9):
        return None
    return Affine.from_gdal(*numbers[:6]) if gdal_order else Affine(*numbers[:6])


def transform_of(
    x: NDArray[Any] | None, y: NDArray[Any] | None, stored: Affine | None, declared: Affine | None, name: str
) -> Affine:
    """From the coordinates, since a transform goes stale when an array is cut, strided or flipped.

    `stored` is the grid mapping's. `declared` is the attribute that stackstac writes, whose coordinates are
    the pixels' corners and not their centres: they then lie on its lattice.
    """
    known = stored or declared or Affine.identity()
    if known.b or known.d:
        return known
    if declared and x is not None and y is not None and not declared.is_degenerate:
        columns, rows = (x - declared.c) / (declared.a or 1), (y - declared.f) / (declared.e or 1)
        if all(np.allclose(places, places.round(), 0, 1e-3) for places in (columns, rows)):
            x, y, known = x + declared.a / 2, y + declared.e / 2, declared
    across, left = _spacing(x, known.a, known.c, f"The x coordinates of {name}")
    down, top = _spacing(y, known.e, known.f, f"The y coordinates of {name}")
    return Affine(across, 0, left, 0, down, top)


def _spacing(centres: NDArray[Any] | None, step: float, edge: float, subject: str) -> tuple[float, float]:
    """An axis's step and first edge: those given while they fit, since they have no rounding error."""
    if centres is None or not centres.size:
        return step, edge
    exact, places = centres.astype(float), np.arange(centres.size)

    def fits(step: float, first: float, share: float) -> bool:
        rounding = float(np.spacing(np.abs(centres).max())) if centres.dtype.kind == "f" else 0
        return bool(step) and np.allclose(exact, first + step * places, 0, share * abs(step) + rounding)

    if fits(step, edge + step / 2, 1e-3):
        return step, edge
    if not fits(step, exact[0], 1e-3):
        step = float(exact[-1] - exact[0]) / places[-1]
    if not fits(step, exact[0], 0.25):
        raise InputError(f"{subject} are unevenly spaced. Put it on a regular grid first.")
    return step, float(exact[0]) - step / 2
