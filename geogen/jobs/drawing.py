"""What is drawn in a window: the map, its infill, and the buildings that a scene shows."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import shapely
from odc.geo.geobox import GeoBox

from geogen.aoi.grid import lattice_origin
from geogen.aoi.projections import WGS84
from geogen.core.footprints import Footprints
from geogen.core.landcover import COVERS, Layout
from geogen.core.masks import Mask
from geogen.networks.interface import Synthesizer
from geogen.osm.draw.vectors import Vectors
from geogen.osm.source import MapSource

if TYPE_CHECKING:
    from geogen.imagery.colours.reader import SceneReader, Sight

log = logging.getLogger("geogen")


class Drawing(NamedTuple):
    layout: Layout
    sight: Sight | None = None
    found: Footprints | None = None
    """The buildings that came from the scene. They are in the layout already."""


@dataclass(frozen=True)
class Drawer:
    source: MapSource
    infill: int | None
    """The seed of the invented buildings; None for none."""
    scene: SceneReader | None = None

    def draw(self, geobox: GeoBox, model: Callable[[], Synthesizer]) -> Drawing:
        """`geobox` is a window of the model's lattice, with its context."""
        if self.scene is None:
            return Drawing(self.source.layout(geobox, fields=True, infill=self.infill))
        sight = self.scene.read(geobox)
        infill, seen = self.street_infill(sight)
        layout = self.source.layout(geobox, fields=True, infill=infill, seen=seen)
        if self.infill is None or not sight.colours.clear.any():
            return Drawing(layout, sight)
        found = model().find_buildings(layout, lattice_origin(geobox), sight.colours)
        found = self._outside_removed(found, geobox)
        return Drawing(found.drawn_into(layout, abs(geobox.affine.determinant)), sight, found)

    def street_infill(self, sight: Sight | None) -> tuple[int | None, Mask | None]:
        """Its seed, and where the scene leaves it nothing to guess."""
        if sight is None:
            return self.infill, None
        seen = sight.colours.clear > 0.5
        return None if seen.all() else self.infill, seen

    def _outside_removed(self, found: Footprints, geobox: GeoBox) -> Footprints:
        """The scene still shows what `--remove` cleared."""
        removed = self.source.data.removed()
        if not len(removed) or not len(found.keys):
            return found
        assert geobox.crs is not None
        lonlat = geobox.crs.transformer_to_crs(WGS84)(*geobox.pix2wld(*found.centres.T[::-1]))
        kept = np.ones(len(found.keys), bool)
        kept[shapely.STRtree(shapely.points(*lonlat)).query(removed, "intersects")[1]] = False
        return replace(found, **{name: column[kept] for name, column in vars(found).items()})


def counted_buildings(vectors: Vectors, geobox: GeoBox, within: Mask) -> dict[str, float]:
    """Each counts at one pixel, so that windows add up."""
    is_building = np.array([cover.kind == "building" for cover in COVERS])[vectors.covers]
    is_building &= ~shapely.is_empty(vectors.geometries)
    points = shapely.get_coordinates(shapely.point_on_surface(vectors.geometries[is_building]))
    columns, rows = np.floor(geobox.wld2pix(*points.T)).astype(int)
    counted = (rows >= 0) & (rows < geobox.height) & (columns >= 0) & (columns < geobox.width)
    counted[counted] = within[rows[counted], columns[counted]]
    invented = vectors.invented[is_building][counted]
    return {"mapped": int((~invented).sum()), "invented": int(invented.sum())}


def building_tags(
    totals: Mapping[str, float], how: str = "invented along streets", subject: str = "Buildings"
) -> dict[str, str]:
    """Also tells the user."""
    mapped, invented = (round(totals.get(name, 0)) for name in ("mapped", "invented"))
    rest = f"{invented:,} {how}. --no-infill leaves those out" if invented else "none invented"
    log.info(f"{subject}: {mapped:,} mapped, and {rest}.")
    return {"BUILDINGS_MAPPED": str(mapped), "BUILDINGS_INVENTED": str(invented)}
