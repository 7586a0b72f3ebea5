"""The map of each chip: what a synth chip is drawn from, and every chip's class."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from operator import or_

import numpy as np
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox

from geogen.aoi.grid import lattice_grid
from geogen.core.landcover import COVER_INDEX, COVERS, Layout
from geogen.datasets.build.cells import Site
from geogen.datasets.folder import MAP_MARGIN
from geogen.osm.given import Osm
from geogen.osm.opening import open_map
from geogen.osm.source import MapSource

BLANK = [COVER_INDEX["open"], COVER_INDEX["unmapped"]]
NEARLY_EMPTY = 0.02
"""A map with less than this share drawn says too little about its ground to learn from."""


def open_maps(
    sites: Sequence[Site], res: float, osm: Osm | None, overpass_url: str | None, label: str
) -> dict[int, MapSource]:
    """The map of each site that has a place. A file is opened once a UTM zone, and Overpass site by site."""
    groups: dict[object, dict[int, GeoBox]] = defaultdict(dict)
    for number, site in enumerate(sites):
        if site.grid.crs is not None:
            grid = lattice_grid(site.grid, res)
            groups[number if osm is None else grid.crs][number] = grid
    maps: dict[int, MapSource] = {}
    for grids in groups.values():
        around = reduce(or_, grids.values())
        source = open_map(around, osm=osm, overpass_url=overpass_url, allow_empty=True, label=label)
        maps |= dict.fromkeys(grids, source)
    return maps


def chip_covers(layout: Layout) -> NDArray[np.uint8]:
    """The cover of each pixel of a synth chip."""
    return layout.covers[layout.pixel_regions()[MAP_MARGIN:-MAP_MARGIN, MAP_MARGIN:-MAP_MARGIN]]


def dominant_cover(covers: NDArray[np.uint8]) -> str | None:
    """The commonest cover that is really mapped, if the map is not nearly empty."""
    counts = np.bincount(covers.ravel(), minlength=len(COVERS))
    counts[BLANK] = 0
    return COVERS[counts.argmax()].name if counts.sum() > NEARLY_EMPTY * covers.size else None
