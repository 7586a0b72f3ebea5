"""What stands on a plot: buildings, a drive and trees."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geogen.core.hashing import mix, uniform
from geogen.core.landcover import COVER_INDEX, Roof
from geogen.osm.draw.scanline import ranges
from geogen.osm.draw.shapes import Shapes
from geogen.osm.infill.forms import FORMS, drawn, stated
from geogen.osm.infill.plots import Plots
from geogen.osm.infill.site import Site

_NARROWEST = 4.5
_OPEN_DRIVES = 0.3
"""The share that are paved and in view."""
_DEEPEST_GARDEN = 42.0
_OVERLAP = 4.0
"""Plots reach this far into their neighbours, so that no sliver of field shows at a bend or corner."""


def built_up(plots: Plots, site: Site) -> Shapes:
    usual = plots.fronts + drawn(plots.forms, "plot_depth", plots.keys)
    depths = np.minimum(np.where(np.isfinite(plots.middles), plots.middles, usual), plots.limits)
    houses, sideways, backs = _front_buildings(plots)
    stands = site.build(houses, spacing=2.0 * (stated(plots.forms, "garden") > 0))
    homes = stands & (uniform(plots.keys, 0) < stated(plots.forms, "garden"))
    drives, outbuildings = _outbuildings(
        plots[homes], houses[homes], sideways[homes], backs[homes], depths[homes]
    )

    behind = _rear_buildings(plots, backs, depths)
    others = Shapes.joined([outbuildings, behind])
    others_stand = site.build(others)
    attached = stated(plots.forms, "share")[:, 1] > 0.95
    leftovers = Shapes.joined([behind[~others_stand[len(outbuildings) :]], houses[~stands & attached]])
    buildings = [others[others_stand], houses[stands]]
    for _ in range(2):
        leftovers = _halved(leftovers)
        stands = site.build(leftovers)
        buildings.append(leftovers[stands])
        leftovers = leftovers[~stands]
    drives = drives[site.is_free(drives.centres) & (uniform(drives.keys, 0) < _OPEN_DRIVES)]
    return Shapes.joined([*_ground(plots, depths), drives, _trees(plots, depths, site), *buildings])


def _rectangles(
    plots: Plots,
    sideways: ArrayLike,
    widths: ArrayLike,
    near: NDArray[np.float64] | int,
    far: NDArray[np.float64],
    covers: ArrayLike,
    part: int,
) -> Shapes:
    centres, depths = plots.at(sideways, (near + far) / 2), far - near
    return Shapes.of(centres, plots.inwards, depths, widths, covers, mix(plots.keys, part))


def _ground(plots: Plots, depths: NDArray[np.float64]) -> list[Shapes]:
    """The rough ground in the middle of a large block, and the plots."""
    covers, widths = stated(plots.forms, "ground"), plots.frontages + 2 * _OVERLAP
    far = depths + np.where(np.isfinite(plots.middles), plots.frontages / 2 + _OVERLAP, 4)
    garden = np.where(stated(plots.forms, "rows") > 2, far, far.clip(0, _DEEPEST_GARDEN))
    beyond = _rectangles(plots, 0, widths, garden - 1, far, COVER_INDEX["open"], 1)
    return [beyond[far > garden], _rectangles(plots, 0, widths, -2, garden, covers, 2)]


def _with_roofs(buildings: Shapes, forms: NDArray[np.int64]) -> Shapes:
    keys = buildings.keys
    heights = drawn(forms, "height", keys, power=2.5).round(1)
    pitched = (uniform(keys, 0) < stated(forms, "pitched")) & (heights < 20)
    hipped = uniform(keys, 1) < stated(forms, "garden") / 2
    return replace(
        buildings, heights=heights, roofs=np.select([~pitched, hipped], [Roof.FLAT, Roof.HIPPED], Roof.GABLED)
    )


def _front_buildings(plots: Plots) -> tuple[Shapes, NDArray[np.float64], NDArray[np.float64]]:
    """With how far each is from its plot's axis, and how deep its back wall is."""
    forms, keys = plots.forms, plots.keys
    widths = plots.frontages * drawn(forms, "share", keys)
    sideways = (plots.frontages - widths) * uniform(keys, 1, 0.15, 0.45) * np.sign(uniform(keys, 2) - 0.5)
    depths = drawn(forms, "depth", keys) * plots.scales
    # In a thin block, two rows of buildings share what room there is.
    room = np.minimum(plots.limits - 1, np.maximum(plots.middles, plots.fronts + 12))
    near = (
        plots.fronts + 0.5 + np.minimum(drawn(forms, "setback", keys), (room - plots.fronts - depths).clip(0))
    )
    far = np.minimum(near + depths, room).clip(near + _NARROWEST)
    return (
        _with_roofs(_rectangles(plots, sideways, widths, near, far, COVER_INDEX["building"], 3), forms),
        sideways,
        far,
    )


def _outbuildings(
    plots: Plots,
    houses: Shapes,
    sideways: NDArray[np.float64],
    backs: NDArray[np.float64],
    depths: NDArray[np.float64],
) -> tuple[Shapes, Shapes]:
    """Drives; and garages beside the houses, wings behind them and sheds in their gardens."""
    keys, building, side = plots.keys, COVER_INDEX["building"], -np.sign(sideways)
    width = uniform(keys, 3, 3.5, 5.5)
    beside, door = sideways + side * (houses.widths + width) / 2, backs - uniform(keys, 4, 2, 8)
    drives = _rectangles(plots, beside, 3.0, -1, door, COVER_INDEX["service_road"], 4)
    garages = _rectangles(plots, beside, width, door, door + uniform(keys, 5, 6, 9), building, 5)

    width = houses.widths * uniform(keys, 6, 0.4, 0.7)
    flush = sideways - side * (houses.widths - width) / 2
    wings = _rectangles(plots, flush, width, backs, backs + uniform(keys, 7, 3, 9), building, 6)

    near = np.maximum(backs + 4, depths.clip(0, _DEEPEST_GARDEN) * uniform(keys, 8, 0.6, 0.9))
    across = plots.frontages * uniform(keys, 9, -0.35, 0.35)
    sheds = _rectangles(
        plots, across, uniform(keys, 10, 3, 6), near, near + uniform(keys, 11, 3, 7), building, 7
    )
    parts = [
        shapes[uniform(shapes.keys, 2) < share]
        for shapes, share in ((sheds, 0.5), (garages, 0.55), (wings, 0.55))
    ]
    built = Shapes.joined(parts)
    roofs = np.where(uniform(built.keys, 0) < 0.4, Roof.GABLED, Roof.FLAT)
    return drives, replace(built, heights=uniform(built.keys, 1, 2.6, 4).round(1), roofs=roofs)


def _rear_buildings(plots: Plots, backs: NDArray[np.float64], depths: NDArray[np.float64]) -> Shapes:
    """The deepest first, so that those nearer to a street win."""
    rows = []
    for row in range(1, max(form.rows for form in FORMS)):
        keys = mix(plots.keys, -row)
        near = backs + drawn(plots.forms, "row_gap", keys, power=2)
        backs = np.minimum(near + drawn(plots.forms, "depth", keys) * plots.scales, depths)
        fits = (row < stated(plots.forms, "rows")) & (backs - near > _NARROWEST)
        plots, near, backs, depths, keys = plots[fits], near[fits], backs[fits], depths[fits], keys[fits]
        widths = plots.frontages * drawn(plots.forms, "share", keys)
        buildings = _rectangles(plots, 0, widths, near, backs, COVER_INDEX["building"], 10 + row)
        rows.append(_with_roofs(buildings, plots.forms))
    return Shapes.joined(reversed(rows))


def _halved(buildings: Shapes) -> Shapes:
    """Each one's two halves, lower than the whole, for a second try at a corner or bend."""
    lengths, widths = np.sort([buildings.lengths, buildings.widths], 0)[::-1]
    whole = replace(
        buildings, directions=np.exp(1j * buildings.headings()), lengths=lengths / 2, widths=widths
    )
    whole = whole[np.flatnonzero(whole.lengths > _NARROWEST).repeat(2)]
    ends = np.tile([-1, 1], len(whole) // 2)
    heights = np.minimum(whole.heights, 1.5 * whole.lengths).round(1)
    return replace(
        whole, centres=whole.at(ends * whole.lengths / 2, 0), keys=mix(whole.keys, ends), heights=heights
    )


def _trees(plots: Plots, depths: NDArray[np.float64], site: Site) -> Shapes:
    hectares = plots.frontages * depths / 10_000
    leafy = 2 * uniform(plots.keys, 12)
    counts = (hectares * stated(plots.forms, "trees") * leafy + uniform(plots.keys, 13)).astype(np.int64)
    rows = np.arange(len(plots)).repeat(counts)
    keys = mix(plots.keys[rows], ranges(counts * 0, counts), 0)
    centres = plots[rows].at(
        plots.frontages[rows] * uniform(keys, 0, -0.5, 0.5), depths[rows] * uniform(keys, 1) ** 0.7
    )
    crowns = 3.5 + 7 * uniform(keys, 2) ** 2
    return Shapes.of(centres, 1 + 0j, crowns, crowns, COVER_INDEX["hedge"], keys)[site.is_free(centres)]
