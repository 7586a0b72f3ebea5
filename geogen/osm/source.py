"""Open a map once, then draw any window of it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox

from geogen.cache import cache_folder
from geogen.landcover import COVERS, Layout
from geogen.osm import ground
from geogen.osm.index import Index
from geogen.osm.vectors import read_vectors
from geogen.osm.view import View, plane_for

_PALETTE = np.array([cover.colour for cover in COVERS], np.uint8)


@dataclass(frozen=True)
class MapSource:
    index: Index
    plane: str
    fingerprint: str
    description: str
    credit: str = "© OpenStreetMap contributors (https://www.openstreetmap.org/copyright)"

    def layout(self, geobox: GeoBox) -> Layout:
        view = View(geobox, self.plane)
        return ground.draw_layout(self.index.features(view.lonlat_boxes(ground.MARGIN)), view)

    def covered(self, geobox: GeoBox) -> NDArray[np.bool_]:
        return np.ones(tuple(geobox.shape), bool)

    def picture(self, geobox: GeoBox, style: str = "geogen") -> NDArray[np.uint8]:
        layout = self.layout(geobox)
        return layout.paint(_PALETTE[layout.covers])


def open_map(
    grid: GeoBox, *, osm: Any, overpass_url: str | None = None, allow_empty: bool = False, label: str = ""
) -> MapSource:
    path = Path(osm).resolve()
    fingerprint = hashlib.sha256(
        f"0 {path} {path.stat().st_size} {path.stat().st_mtime_ns}".encode()
    ).hexdigest()
    index = Index(cache_folder("maps") / f"{fingerprint[:32]}.sqlite")
    index.ensure(lambda: read_vectors(path))
    return MapSource(index, plane_for(grid), fingerprint, path.name)
