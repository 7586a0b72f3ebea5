"""A window's infill. Each step looks only a fixed distance around, so every window lays out the same town."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from geogen.core.landcover import COVER_INDEX, COVERS
from geogen.osm.bounds import Bounds
from geogen.osm.draw.placed import Placed
from geogen.osm.draw.shapes import NO_SHAPES, Shapes, grid_in, within
from geogen.osm.draw.view import View
from geogen.osm.infill import survey
from geogen.osm.infill.contents import built_up
from geogen.osm.infill.plots import plots_along, stretches_to_build
from geogen.osm.infill.site import Site
from geogen.osm.infill.streets import Streets, possible_lanes
from geogen.osm.infill.survey import Survey

_COARSEST_PIXEL = 10.0
_MARGIN = 170.0
"""How far outside a window plots are laid out, because they reach into it or displace those that do."""
REACH = _MARGIN + survey.REACH
_LANE_CLEARANCE = 42.0
_WASTE_SQUARE = 36.0
_LARGEST_PART = 2500.0
_STACK = {"open": -1, "hedge": 1, "service_road": 2, "building": 3}
_RANKS = np.array([_STACK.get(cover.name, 0) for cover in COVERS])


def infill_in(placed: Placed, view: View, seed: int, seen: NDArray[np.bool_] | None = None) -> Shapes:
    """`seen` is a mask of any resolution over the window. Nothing has its centre there."""
    if view.pixel_metres > _COARSEST_PIXEL:
        return NO_SHAPES
    seed %= 2**63
    streets, parts = Streets.mapped(placed, seed), []
    for bounds, own in _parts(view.bounds(0)):
        shapes = _town(placed, streets, bounds, view.plane.crs, seed)
        parts.append(shapes[within(shapes.centres, own)])
    shapes = Shapes.joined(parts)
    shapes = shapes[within(shapes.centres, view.bounds(0), np.hypot(shapes.lengths, shapes.widths) / 2)]
    shapes = shapes[np.lexsort((shapes.keys, _RANKS[shapes.covers]))]
    if seen is None:
        return shapes
    pixels, sizes = view.to_pixels(shapes.centres), view.geobox.shape.yx
    rows, columns = (
        (places / size * cells).clip(0, cells - 1).astype(np.int64)
        for places, size, cells in zip((pixels.imag, pixels.real), sizes, seen.shape, strict=True)
    )
    return shapes[~seen[rows, columns]]


def _parts(bounds: Bounds) -> Iterator[tuple[Bounds, Bounds]]:
    """Parts small enough for the fine lattice: what each lays out, and where the shapes lie that it keeps."""
    spans = []
    for low, high in (bounds[::2], bounds[1::2]):
        cuts = np.linspace(low, high, int((high - low) // _LARGEST_PART) + 2).tolist()
        own = pairwise([-np.inf, *cuts[1:-1], np.inf])
        spans.append(list(zip(pairwise(cuts), own, strict=True)))
    for ((west, east), (left, right)), ((south, north), (bottom, top)) in product(*spans):
        yield (west - _MARGIN, south - _MARGIN, east + _MARGIN, north + _MARGIN), (left, bottom, right, top)


def _town(placed: Placed, streets: Streets, bounds: Bounds, crs: str, seed: int) -> Shapes:
    place = Survey(placed, streets, bounds)
    rows, lanes = possible_lanes(placed, bounds, seed)
    cells = place.lattice.cells_at(lanes.centres)
    lanes = lanes[
        (place.land[cells] == rows)
        & place.is_unbuilt[cells]
        & (place.street_distance[cells] > _LANE_CLEARANCE)
    ]
    stretches = stretches_to_build(streets, place, bounds, crs)
    waste = _waste_ground(place, bounds)
    if not len(stretches) and not len(lanes):
        return waste
    site = Site(placed, streets, lanes, bounds)
    if len(site.lanes):
        streets = streets.with_lanes(site.lanes)
        stretches = stretches_to_build(streets, place, bounds, crs)
    built = built_up(plots_along(stretches, streets, site), site)
    return Shapes.joined([waste, built, replace(site.lanes, lengths=site.lanes.lengths + 1)])


def _waste_ground(place: Survey, bounds: Bounds) -> Shapes:
    """Squares that hide the invented fields where no plot reaches, in the middle of a town's large blocks."""
    plane = Shapes.of(np.zeros(1, np.complex128), np.exp(0.4j), np.inf, np.inf, 0)
    _, points, keys = grid_in(plane, (_WASTE_SQUARE, _WASTE_SQUARE), bounds)
    cells = place.lattice.cells_at(points)
    wanted = (
        place.is_inner & place.is_unbuilt & (place.land < 0) & (place.street_distance > _WASTE_SQUARE / 2)
    )
    side = 1.3 * _WASTE_SQUARE
    return Shapes.of(points, plane.directions[0], side, side, COVER_INDEX["open"], keys)[wanted[cells]]
