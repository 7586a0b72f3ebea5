"""Where the chips lie: sheets grouped into sites, and each site divided into cells."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely
from numpy.typing import NDArray
from odc.geo import Geometry
from odc.geo.geobox import GeoBox
from rasterio.features import geometry_mask

from geogen.aoi.area import Area
from geogen.aoi.grid import lattice_grid
from geogen.datasets.folder import Split
from geogen.imagery.reference_sheets import Sheet, footprint
from geogen.models.interface import SCALE

TOKEN = 112
"""The side of the squares that are scored."""
CHIP_TOKENS = 4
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


def find_sites(
    sheets: Sequence[Sheet], res: float, area: Area | None, split: Split | None, keep_small: bool
) -> Iterator[Site]:
    """With `keep_small`, sheets that are smaller than a chip and already at `res` stay on their own grids."""
    yield from (Site(sheet.grid, [[sheet]], split) for sheet in sheets if sheet.grid.crs is None)
    placed = [sheet for sheet in sheets if sheet.grid.crs is not None]
    wanted = area.geometry.to_crs("EPSG:4326").geom if area else None
    if wanted is not None:
        placed = [sheet for sheet in placed if sheet.footprint.intersects(wanted)]
    for group in touching([sheet.footprint.buffer(JOIN_DEGREES, 1) for sheet in placed]):
        members = [placed[index] for index in group]
        outline = shapely.union_all([sheet.footprint for sheet in members])
        if wanted is not None:
            outline &= wanted
        if not outline.area:
            continue
        covered = outline.area / members[0].footprint.area * math.prod(members[0].grid.shape)
        if (
            keep_small
            and covered < (CHIP_TOKENS * TOKEN) ** 2
            and all(_is_at(sheet, res) for sheet in members)
        ):
            yield from (Site(sheet.grid, [[sheet]], split) for sheet in members)
        else:
            bounds = GeoBox.from_bbox(outline.bounds, "EPSG:4326", shape=(64, 64), tight=True)
            grid = lattice_grid(bounds, res)
            yield Site(_tightened(grid, outline), _layers(members), split, outline)


def divide(sites: Sequence[Site]) -> list[Cell]:
    """Cells of whole tokens. Little ground gets small cells, so that a fair share can be held out."""
    to_split = sum(site.pixels for site in sites if site.split is None)
    tokens = CHIP_TOKENS
    if to_split:
        tokens = min(
            CHIP_TOKENS, max(int(math.sqrt(to_split / 12) / TOKEN), 2 if to_split > 16 * TOKEN**2 else 1)
        )
    cells = []
    for number, site in enumerate(sites):
        indexes = [
            shapely.STRtree([sheet.footprint for sheet in layer]) if site.outline else None
            for layer in site.layers
        ]
        for row, rows in enumerate(_spans(site.grid.height, tokens)):
            for column, columns in enumerate(_spans(site.grid.width, tokens)):
                grid = site.grid[rows, columns]
                ground = footprint(grid) if site.outline else None
                if site.outline and not site.outline.intersects(ground):
                    continue
                for depth, (layer, index) in enumerate(zip(site.layers, indexes, strict=True)):
                    sheets = (
                        [layer[hit] for hit in sorted(index.query(ground, "intersects"))] if index else layer
                    )
                    if sheets:
                        name = f"s{number}-r{row}-c{column}" + (f"-{depth}" if depth else "")
                        cells.append(Cell(name, grid, sheets, site.split, number))
    return cells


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


def valid_part(valid: NDArray[np.bool_]) -> tuple[slice, slice] | None:
    """The box to keep, in whole low-resolution pixels: without ragged edges, if they cost little to cut."""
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
    top, left = (-(-box[::2] // SCALE) * SCALE).tolist()
    bottom, right = (box[1::2] // SCALE * SCALE).tolist()
    return (
        (slice(top, bottom), slice(left, right)) if min(bottom - top, right - left) >= SMALLEST_CHIP else None
    )


def burn(shape: shapely.Geometry, grid: GeoBox) -> NDArray[np.bool_]:
    """The pixels of `grid` inside a shape given in longitude and latitude."""
    placed = Geometry(shape, "EPSG:4326").to_crs(grid.crs).geom
    return geometry_mask([placed], grid.shape.yx, grid.transform, invert=True)


def _tightened(grid: GeoBox, outline: shapely.Geometry) -> GeoBox:
    """Start the cells inside the slanted edges of a small site, where each would cost a row of tokens."""
    if max(grid.shape) > 5000:
        return grid
    box = valid_part(burn(outline.buffer(JOIN_DEGREES / 10, 1), grid))
    return grid[box] if box else grid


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
    """Nearly equal runs of whole tokens; the last one ends short."""
    tokens = math.ceil(size / TOKEN)
    count = math.ceil(tokens / most_tokens)
    edges = [min(size, math.ceil(tokens * part / count) * TOKEN) for part in range(count + 1)]
    return [slice(start, stop) for start, stop in pairwise(edges) if stop - start >= SMALLEST_CHIP]
