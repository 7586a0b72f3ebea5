"""Streets' sides, cut into plots."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geogen.core.continents import continent_at
from geogen.core.hashing import mix, uniform
from geogen.osm.bounds import Bounds
from geogen.osm.draw.scanline import ranges
from geogen.osm.draw.shapes import Columns, within
from geogen.osm.draw.view import LONLAT, Points, reproject
from geogen.osm.infill.forms import drawn, forms_at, scales_at
from geogen.osm.infill.site import CELL, Site
from geogen.osm.infill.streets import Route, Street, Streets
from geogen.osm.infill.survey import Survey

DEEPEST = 72.0
_STRETCH = 46.0
_LONGEST_VILLAGE_STREET = 800.0
_WIDEST_VERGE = 16.0
_SHALLOWEST = 8.0


@dataclass(frozen=True)
class Stretches(Columns):
    """About 46 m of one side of a street, all built in one form."""

    streets: NDArray[np.int64]
    sides: NDArray[np.int64]
    """1 on the left, -1 on the right."""
    starts: NDArray[np.float64]
    """As a share of the street's length, as are `spans`."""
    spans: NDArray[np.float64]
    keys: NDArray[np.uint64]
    forms: NDArray[np.int64]
    scales: NDArray[np.float64]


@dataclass(frozen=True)
class Plots(Columns):
    """Depths are in metres from the kerb. Of two plots that want the same ground, the later has it."""

    kerbs: Points
    """The middle of each one's front."""
    inwards: Points
    """Unit vectors away from the street."""
    frontages: NDArray[np.float64]
    fronts: NDArray[np.float64]
    """Past any pavement or ditch."""
    limits: NDArray[np.float64]
    """Where something mapped begins."""
    middles: NDArray[np.float64]
    """Where another street becomes the nearest; infinite if none does."""
    keys: NDArray[np.uint64]
    forms: NDArray[np.int64]
    scales: NDArray[np.float64]

    def at(self, sideways: ArrayLike, depths: ArrayLike) -> Points:
        return self.kerbs + self.inwards * (np.asarray(depths) + 1j * np.asarray(sideways))


def stretches_to_build(streets: Streets, survey: Survey, bounds: Bounds, crs: str) -> Stretches:
    route = Route(streets)
    counts = np.ceil(route.lengths / _STRETCH - 0.3).clip(route.lengths > 0).astype(np.int64)
    street, numbers = np.arange(len(counts)).repeat(counts), ranges(counts * 0, counts)
    street, numbers, sides = street.repeat(2), numbers.repeat(2), np.tile([1, -1], len(street))
    spans = 1 / counts[street]
    start, end = (route.at(street, (numbers + share) * spans) for share in (0.3, 0.7))
    behind = (start + end) / 2 + 1j * sides * np.sign(end - start) * (streets.widths[street] / 2 + 12)
    cells, classes = survey.lattice.cells_at(behind), streets.classes[street]

    # In some countries, long roads through farmland are tagged as residential.
    village = (classes == Street.RESIDENTIAL) & (route.lengths[street] < _LONGEST_VILLAGE_STREET)
    rows = np.flatnonzero(
        within(behind, bounds) & survey.is_unbuilt[cells] & (survey.is_town[cells] | village)
    )
    street, numbers, sides, spans, cells = street[rows], numbers[rows], sides[rows], spans[rows], cells[rows]
    keys, lonlat = mix(streets.keys[street], numbers, sides), reproject(behind[rows], crs, LONLAT)
    forms = forms_at(survey, cells, classes[rows], continent_at(lonlat.real, lonlat.imag), keys)
    stretches = Stretches(street, sides, numbers * spans, spans, keys, forms, scales_at(survey, cells, forms))
    return stretches[np.lexsort((keys, streets.keys[street], classes[rows]))]


def plots_along(stretches: Stretches, streets: Streets, site: Site) -> Plots:
    route = Route(streets)
    frontages = drawn(stretches.forms, "frontage", stretches.keys) * stretches.scales
    wanted = stretches.spans * route.lengths[stretches.streets] / frontages
    counts = np.round(wanted).clip(wanted > 0.35).astype(np.int64)
    parts, numbers = stretches[np.arange(len(counts)).repeat(counts)], ranges(counts * 0, counts)
    counts = counts.repeat(counts)

    def boundary(number: NDArray[np.int64]) -> Points:
        shift = uniform(mix(parts.keys, number), 1, -0.17, 0.17) * (number % counts > 0)
        return route.at(parts.streets, parts.starts + parts.spans * (number + shift) / counts)

    start, end = boundary(numbers), boundary(numbers + 1)
    inwards = 1j * parts.sides * np.sign(end - start)
    kerbs = (start + end) / 2 + inwards * streets.widths[parts.streets] / 2

    depths = np.arange(CELL, DEEPEST + CELL, CELL)
    mapped, street_distance = site.probe(kerbs[:, None] + inwards[:, None] * depths)
    room = round(_SHALLOWEST / CELL)
    is_open = ~np.lib.stride_tricks.sliding_window_view(mapped, room, 1)[
        :, : round(_WIDEST_VERGE / CELL)
    ].any(2)
    fronts = depths[is_open.argmax(1)]
    past = depths > fronts[:, None]
    limits = _first(mapped & past, depths).clip(0, DEEPEST + CELL) - CELL
    middles = _first(street_distance < depths - 2 * CELL, depths) - CELL
    keys = mix(parts.keys, numbers)
    plots = Plots(kerbs, inwards, abs(end - start), fronts, limits, middles, keys, parts.forms, parts.scales)
    return plots[is_open.any(1) & (plots.frontages > 4)]


def _first(found: NDArray[np.bool_], depths: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.where(found.any(1), depths[found.argmax(1)], np.inf)
