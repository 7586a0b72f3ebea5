"""Where the chips lie: sheets grouped into sites, and each site divided into cells."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
import shapely
from numpy.typing import NDArray
from odc.geo import Geometry
from odc.geo.geobox import GeoBox
from rasterio.features import geometry_mask

from geogen.aoi.area import Area
from geogen.aoi.projections import WGS84
from geogen.datasets.folder import TILE, Split
from geogen.imagery.reference.sheets import Sheet, footprint, lattice_over
from geogen.networks.interface import SCALE

CHIP = 4 * TILE
FEWEST_CELLS = 12
SMALLEST_CHIP = 32
NATIVE_TOLERANCE = 0.04
"""Small sheets this close to the pixel size asked for are not resampled."""
JOIN_DEGREES = 1e-5
"""Sheets about a metre apart are neighbours."""


@dataclass(frozen=True)
class Site:
    """Connected ground, on one grid."""

    grid: GeoBox
    layers: list[list[Sheet]]
    """Sheets of the same ground, such as two years, are in different layers."""
    split: Split | None
    """None where the split is ours to choose."""
    outline: shapely.Geometry | None = None
    """The ground to use, in longitude and latitude; None for the whole grid."""
    area: Area | None = None
    align: int = 1
    """Chips start at multiples of this."""

    @property
    def pixels(self) -> float:
        share = 1 if self.outline is None else self.outline.area / footprint(self.grid).area
        return self.grid.width * self.grid.height * share


@dataclass(frozen=True)
class Cell:
    """The ground of one chip, before it is trimmed to what is valid."""

    id: str
    grid: GeoBox
    sheets: list[Sheet]
    split: Split | None
    site: int
    area: Area | None = None


def find_sites(
    sheets: Sequence[Sheet], res: float, area: Area | None, split: Split | None, keep_small: bool
) -> Iterator[Site]:
    """With `keep_small`, sheets that are smaller than a chip and already at `res` stay on their own grids."""
    yield from (Site(sheet.grid, [[sheet]], split) for sheet in sheets if sheet.grid.crs is None)
    wanted = area.in_crs(WGS84).geom if area else shapely.box(-360, -90, 360, 90)
    placed = [sheet for sheet in sheets if sheet.grid.crs and wanted.intersects(sheet.footprint)]
    for group in touching([sheet.footprint.buffer(JOIN_DEGREES, 1) for sheet in placed]):
        members = [placed[index] for index in group]
        whole = shapely.union_all([sheet.footprint for sheet in members])
        outline = whole & wanted
        small = whole.area / members[0].footprint.area * math.prod(members[0].grid.shape) < CHIP**2
        if keep_small and small and wanted.covers(whole) and all(_is_at(sheet, res) for sheet in members):
            yield from (Site(sheet.grid, [[sheet]], split) for sheet in members)
        elif outline.area:
            yield Site(lattice_over(outline.bounds, res), _layers(members), split, outline, area)


def divide(sites: Sequence[Site], val_share: float) -> list[Cell]:
    """Cells of whole tiles. Little ground gets small cells, so that a fair share can be held out."""
    tiles = CHIP // TILE
    if to_split := sum(site.pixels for site in sites if site.split is None) / TILE**2:
        tiles = min(tiles, max(int(math.sqrt(to_split / FEWEST_CELLS)), 2 if to_split > 16 else 1))
        tiles = min(tiles, max(1, int(math.sqrt(1.1 * val_share * to_split))))  # one cell is not too much
    return [cell for number, site in enumerate(sites) for cell in _cells(site, number, tiles)]


def _cells(site: Site, number: int, tiles: int) -> Iterator[Cell]:
    whole = _tightened(site)
    indexes = [shapely.STRtree([sheet.footprint for sheet in layer]) for layer in site.layers if site.outline]
    for (row, rows), (column, columns) in product(
        *(enumerate(_spans(side, tiles)) for side in whole.shape.yx)
    ):
        grid, name = whole[rows, columns], f"s{number}-r{row}-c{column}"
        if not site.outline:
            yield Cell(name, grid, site.layers[0], site.split, number)
        elif site.outline.intersects(ground := footprint(grid)):
            for depth, (layer, index) in enumerate(zip(site.layers, indexes, strict=True)):
                if sheets := [layer[hit] for hit in sorted(index.query(ground, "intersects"))]:
                    yield Cell(
                        f"{name}-{depth}" if depth else name, grid, sheets, site.split, number, site.area
                    )


def touching(shapes: Sequence[shapely.Geometry]) -> list[list[int]]:
    """The positions of the shapes, in groups that are connected."""
    parents = list(range(len(shapes)))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    if shapes:
        for first, second in shapely.STRtree(shapes).query(shapes, "intersects").T:
            parents[root(first)] = root(second)
    groups = defaultdict(list)
    for index in range(len(shapes)):
        groups[root(index)].append(index)
    return list(groups.values())


def valid_part(valid: NDArray[np.bool_], align: int = SCALE) -> tuple[slice, slice] | None:
    """The box to keep: without ragged edges, if they cost little to cut.

    It starts at multiples of `align`, and its sides are whole low-resolution pixels.
    """
    rows, columns = np.flatnonzero(valid.any(axis=1)), np.flatnonzero(valid.any(axis=0))
    if not rows.size:
        return None
    box = outer = np.array([rows[0], rows[-1] + 1, columns[0], columns[-1] + 1])
    may_lose = 0.1 * valid.sum()
    while may_lose >= 0:
        inside = valid[box[0] : box[1], box[2] : box[3]]
        edges = inside[0], inside[-1], inside[:, 0], inside[:, -1]
        worst = int(np.argmin([edge.mean() for edge in edges]))
        if edges[worst].all():
            break
        may_lose -= edges[worst].sum()
        box = box + np.eye(4, dtype=int)[worst] * (1, -1, 1, -1)
    else:
        box = outer
    start = -(-box[::2] // align) * align
    (top, left), (bottom, right) = start.tolist(), (start + (box[1::2] - start) // SCALE * SCALE).tolist()
    return (
        (slice(top, bottom), slice(left, right)) if min(bottom - top, right - left) >= SMALLEST_CHIP else None
    )


def burn(shape: shapely.Geometry, grid: GeoBox) -> NDArray[np.bool_]:
    """The pixels of `grid` inside a shape given in longitude and latitude."""
    assert grid.crs
    placed = Geometry(shape, WGS84).to_crs(grid.crs).geom
    return geometry_mask([placed], grid.shape.yx, grid.transform, invert=True)


def _tightened(site: Site) -> GeoBox:
    """Start the cells inside the slanted edges of a small site, where each would cost a row of tiles."""
    if not site.outline or max(site.grid.shape) > 5000:
        return site.grid
    box = valid_part(burn(site.outline.buffer(JOIN_DEGREES / 10, 1), site.grid), site.align)
    return site.grid[box] if box else site.grid


def _is_at(sheet: Sheet, res: float) -> bool:
    return all(abs(side / res - 1) <= NATIVE_TOLERANCE for side in sheet.pixel_metres)


def _layers(sheets: list[Sheet]) -> list[list[Sheet]]:
    sheets = sorted(sheets, key=lambda sheet: -(sheet.day[0] or 0))
    shapes = [sheet.footprint for sheet in sheets]
    index = shapely.STRtree(shapes)
    depths: list[int] = []
    for number, shape in enumerate(shapes):
        taken = {
            depths[other]
            for other in index.query(shape)
            if other < number and (shape & shapes[other]).area > 0.5 * min(shape.area, shapes[other].area)
        }
        depths.append(min(set(range(len(taken) + 1)) - taken))
    return [
        [sheet for sheet, at in zip(sheets, depths, strict=True) if at == depth]
        for depth in range(max(depths) + 1)
    ]


def _spans(size: int, most_tokens: int) -> list[slice]:
    """Nearly equal runs of whole tiles; the last one ends short."""
    tiles = math.ceil(size / TILE)
    count = math.ceil(tiles / most_tokens)
    edges = [min(size, math.ceil(tiles * part / count) * TILE) for part in range(count + 1)]
    return [slice(start, stop) for start, stop in pairwise(edges) if stop - start >= SMALLEST_CHIP]
