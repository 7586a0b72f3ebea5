"""The ways in which a street is built up, and which of them a place gets."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geogen.core.continents import Continent
from geogen.core.hashing import uniform
from geogen.core.landcover import COVER_INDEX
from geogen.osm.infill.streets import Street
from geogen.osm.infill.survey import Survey

type Range = tuple[float, float]


class Form(NamedTuple):
    """Lengths are in metres."""

    frontage: Range
    plot_depth: Range
    """Where no street or obstacle lies behind."""
    setback: Range
    share: Range
    """Of the frontage, that the building takes."""
    depth: Range
    height: Range
    pitched: float
    """The share of roofs."""
    rows: int
    """Of buildings, one behind another."""
    row_gap: Range
    garden: float
    """The share of plots that have an annex, a drive and a shed."""
    trees: float
    """A hectare of free ground."""
    ground: int


_YARD, _SHOPS, _WORKS = (COVER_INDEX[name] for name in ("residential", "commercial", "industrial"))
HOUSES, BUNGALOWS, TERRACES, BLOCKS, TOWERS, HALLS = range(6)
FORMS = (
    Form((13, 30), (30, 42), (0, 8), (0.42, 0.85), (7.5, 17), (5, 8.5), 0.85, 1, (0, 0), 0.75, 22, _YARD),
    Form((17, 24), (32, 40), (5, 8), (0.6, 0.78), (11, 18), (4, 6.5), 0.95, 1, (0, 0), 0.9, 45, _YARD),
    Form((7, 14), (60, 72), (0.6, 1.5), (0.93, 0.99), (9, 18), (4, 10), 0.55, 5, (0.2, 3), 0, 25, _YARD),
    Form((14, 28), (30, 45), (0, 0.8), (0.95, 0.99), (11, 16), (11, 19), 0.7, 2, (3, 12), 0, 35, _YARD),
    Form((13, 34), (60, 72), (1.5, 3), (0.9, 0.99), (13, 27), (7, 55), 0.15, 4, (0.3, 3), 0, 15, _SHOPS),
    Form((30, 60), (50, 68), (2, 9), (0.6, 0.92), (15, 38), (6, 11), 0.15, 2, (6, 12), 0, 6, _WORKS),
)

_WALL_TO_WALL = (Continent.LATIN_AMERICA, Continent.AFRICA, Continent.ASIA)
_SPACIOUS = (Continent.NORTH_AMERICA, Continent.OCEANIA)
# Metres in the survey's wide square. Each form gives way to the next gradually, over its range.
_DENSE_TOWN = (500, 900)
_CENTRE = (650, 1300)
_CITY_CENTRE = (1400, 2400)
_DENSE_CITY_CENTRE = (700, 4000)
_ODD_SHARE = 0.07
"""Of a suburb's frontage, that has a shop, a workshop or flats."""
_HALL_AREA, _BLOCK_AREA = 650, 320


def stated(forms: NDArray[np.int64], name: str) -> NDArray:
    """One field of each row's form."""
    return np.array([getattr(form, name) for form in FORMS])[forms]


def drawn(
    forms: NDArray[np.int64], name: str, keys: NDArray[np.uint64], power: float = 1
) -> NDArray[np.float64]:
    """Each key's value in one of its form's ranges. A `power` above 1 favours the low end."""
    low, high = stated(forms, name).T
    return low + (high - low) * uniform(keys, 100 + Form._fields.index(name)) ** power


def forms_at(
    survey: Survey,
    cells: NDArray[np.int64],
    classes: NDArray[np.int64],
    continents: NDArray[np.int64],
    keys: NDArray[np.uint64],
) -> NDArray[np.int64]:
    def beyond(values: NDArray[np.float64], span: Range) -> NDArray[np.bool_]:
        return values[cells] > uniform(keys, 0, *span)

    land, usual_area = survey.land_covers[cells], survey.usual_area[cells]
    wall_to_wall = np.isin(continents, _WALL_TO_WALL)
    odd = np.where(survey.is_inner[cells] & (usual_area == 0), uniform(keys, 2), 1)
    choices = [
        (land == _WORKS, HALLS),
        (~wall_to_wall & beyond(survey.busy_streets, _CITY_CENTRE), TOWERS),
        ((land == _SHOPS) | ((usual_area > _HALL_AREA) & (land != _YARD)), HALLS),
        (survey.is_works[cells] & (land != _YARD) & (classes <= Street.COUNTRY), HALLS),
        (wall_to_wall & beyond(survey.busy_streets, _DENSE_CITY_CENTRE), TOWERS),
        (wall_to_wall & beyond(survey.town_streets, _DENSE_TOWN), TERRACES),
        (beyond(survey.busy_streets, _CENTRE) | (usual_area > _BLOCK_AREA), BLOCKS),
        (odd < _ODD_SHARE / 2, np.where(land == _YARD, BLOCKS, HALLS)),
        (odd < _ODD_SHARE, BLOCKS),
        (np.isin(continents, _SPACIOUS), BUNGALOWS),
    ]
    return np.select([where for where, _ in choices], [form for _, form in choices], HOUSES)


def scales_at(survey: Survey, cells: NDArray[np.int64], forms: NDArray[np.int64]) -> NDArray[np.float64]:
    """By how much to lengthen each form's buildings, so that they match the mapped ones around."""
    own = np.prod([stated(forms, name).mean(1) for name in ("frontage", "share", "depth")], 0)
    usual = survey.usual_area[cells]
    return np.where(usual > 0, np.sqrt(usual / own).clip(0.7, 1.4), 1)
