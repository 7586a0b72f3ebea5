"""A made-up town as an .osm.pbf file: winding streets, and about 900 buildings a km²."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import osmium
from numpy.typing import NDArray
from pyproj import Transformer

CRS = "EPSG:32633"
WEST, SOUTH = 470_000, 5_530_000
BLOCK = 125
"""Metres between streets."""
USES = (
    ({"landuse": "residential"}, 0.68, 20, 6.0),  # tags, share of the blocks, buildings, their half-size
    ({"landuse": "industrial"}, 0.12, 4, 20.0),
    ({"leisure": "park"}, 0.08, 0, 0.0),
    ({"natural": "wood"}, 0.06, 0, 0.0),
    ({"landuse": "farmland"}, 0.04, 0, 0.0),
    ({"natural": "water"}, 0.02, 0, 0.0),
)
SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)])
ELL = np.array([(-1, -1), (1, -1), (1, 0.2), (0.2, 0.2), (0.2, 1), (-1, 1), (-1, -1)])

Way = tuple[dict[str, str], NDArray[np.float64]]


def side_of(km2: float) -> int:
    return round(1000 * math.sqrt(km2))


def area_of(km2: float) -> list[str]:
    """The options that name the town's square."""
    side = side_of(km2)
    return [f"--bbox={WEST},{SOUTH},{WEST + side},{SOUTH + side}", f"--bbox-crs={CRS}"]


def write_town(path: Path, km2: float) -> None:
    rng = np.random.default_rng(0)
    blocks = range(-3, side_of(km2) // BLOCK + 4)  # the model reads beyond the area
    ways = [way for column in blocks for row in blocks for way in _block(column, row, rng)]
    x, y = np.concatenate([points for _, points in ways]).T
    bent = (WEST + x + 60 * np.sin(y / 310), SOUTH + y + 60 * np.sin(x / 270))
    degrees = zip(*Transformer.from_crs(CRS, 4326, always_xy=True).transform(*bent), strict=True)
    with osmium.SimpleWriter(path, overwrite=True) as writer:
        for number, location in enumerate(degrees, 1):
            writer.add_node(osmium.osm.mutable.Node(id=number, location=location))
        first = 1
        for number, (tags, points) in enumerate(ways, 1):
            nodes = list(range(first, first + len(points)))
            if (points[0] == points[-1]).all():
                nodes[-1] = first
            writer.add_way(osmium.osm.mutable.Way(id=number, nodes=nodes, tags=tags))
            first += len(points)


def _block(column: int, row: int, rng: np.random.Generator) -> Iterator[Way]:
    corner = np.array([column, row]) * BLOCK
    centre = corner + BLOCK / 2
    along = np.linspace(0, BLOCK, 5)[:, None]
    for index, direction in ((row, (1, 0)), (column, (0, 1))):
        yield {"highway": "residential" if index % 6 else "secondary"}, corner + along * direction
    yield (
        {"highway": "service" if (row + column) % 2 else "footway"},
        corner + (0, BLOCK / 2) + along * (1, 0),
    )
    tags, _, buildings, half = USES[rng.choice(len(USES), p=[use[1] for use in USES])]
    yield tags, centre + SQUARE * (BLOCK / 2 - 6)
    across = math.ceil(math.sqrt(buildings))
    for plot in rng.permutation(across**2)[:buildings]:
        place = centre + ((np.array(divmod(plot, across)) + 0.5) / across - 0.5) * (BLOCK - 14)
        yield {"building": "yes"}, place + (ELL if plot % 2 else SQUARE) * half * rng.uniform(0.7, 1.3, 2)
