"""Which acquisition to fetch: the one with the least cloud over the area itself."""

import logging
import math
import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import shapely
from numpy.typing import NDArray

from geogen.aoi.area import Area
from geogen.aoi.grid import output_grid
from geogen.aoi.projections import centre, local_crs
from geogen.core.progress import Progress, silent
from geogen.errors import SourceError
from geogen.imagery.remote import MissingFile
from geogen.imagery.sentinel2.bands import CLASSES
from geogen.imagery.stac.assets import DOWNLOADS, open_asset, read_asset
from geogen.imagery.stac.dates import DateRange
from geogen.imagery.stac.products import Granule, UnusableItem, read_granule
from geogen.imagery.stac.search import Catalog, in_degrees

CLOUDY = (1, 3, 8, 9, 10)
"""Scene classes that hide the ground: defects, cloud shadow, cloud and cirrus."""
MOST_CLOUD = 0.9
NOTABLE_CLOUD = 0.1
COLLECTIONS = {
    "earth-search": ["sentinel-2-c1-l2a", "sentinel-2-l2a"],
    "planetary-computer": ["sentinel-2-l2a"],
}
_LEVEL_2A = re.compile(r"(?i)(sentinel.?2|s2).*(l2a|level.?2a|_sr)")
_SAME_PASS = timedelta(minutes=20)  # orbits are 100 minutes apart
_PREVIEW_SIDE = 512
_CLEAR = 0.001

log = logging.getLogger("geogen")


@dataclass(frozen=True)
class Choice:
    granules: list[Granule]
    """In the order in which they fill the area."""
    cloud: float
    """The share of the covered ground."""


@dataclass(frozen=True)
class _Candidate:
    """One acquisition over the area, coarsely."""

    granules: list[Granule]
    classes: NDArray[np.uint8]
    """One for each sampled point of the area; 0 where it has no data."""

    def flaw(self, wanted: NDArray[np.bool_]) -> float:
        """Missing ground counts double, so that one whole date wins over a patchwork."""
        classes = self.classes[wanted]
        return float(np.isin(classes, CLOUDY).mean() + 2 * (classes == 0).mean())


def choose(
    catalog: Catalog, area: Area, dates: DateRange, bands: Sequence[str], progress: Progress = silent
) -> Choice:
    granules, preview = _granules(catalog, area, dates, bands), _Preview(area)
    with ThreadPoolExecutor(DOWNLOADS) as pool:
        while True:
            chosen, classes = _clearest(_passes(granules), preview, pool, progress)
            used = [granule for candidate in chosen for granule in candidate.granules]
            if all(list(pool.map(preview.has_files, used))):
                break
            granules = [granule for granule in granules if granule.key not in preview.lost]
    lost = ", ".join(name for _, name in sorted(preview.lost))
    if lost and not chosen:
        raise SourceError(
            f"{catalog.label} lists scenes of {area.label} {dates}, but their files are missing from the "
            f"server (HTTP 404: {lost}). Try a longer --date, or another --catalog."
        )
    if not chosen:
        raise SourceError(f"The scenes {dates} have no data over {area.label}. Try a longer --date.")
    if lost:
        log.warning(f"Passed over scenes whose files are missing from the server: {lost}.")
    missing = classes == 0
    cloud = float(np.isin(classes[~missing], CLOUDY).mean())
    days = [str(candidate.granules[0].time.date()) for candidate in chosen]
    if cloud > MOST_CLOUD:
        raise SourceError(
            f"Cloud hides {area.label} in every scene {dates}: the clearest, of {days[0]}, is {cloud:.0%} "
            "cloud there. Try a longer --date, or another season."
        )
    level = logging.WARNING if cloud > NOTABLE_CLOUD else logging.INFO
    log.log(level, f"The clearest scene {dates} is of {days[0]}, with {cloud:.0%} cloud over the area.")
    if len(chosen) > 1:
        log.warning(f"That pass covers only part of the area. The rest is of {', '.join(days[1:])}.")
    if missing.any():
        log.warning(f"No scene {dates} covers {missing.mean():.1%} of the area, which is left as nodata.")
    return Choice(used, cloud)


def _clearest(
    passes: list[list[Granule]], preview: _Preview, pool: Executor, progress: Progress
) -> tuple[list[_Candidate], NDArray[np.uint8]]:
    """The best pass, then any that fill what it misses; and the classes that they make together."""
    candidates, missing = list[_Candidate](), np.ones(preview.points, bool)
    # Likely ones come first, and in growing rounds, since one clear candidate ends the search.
    while len(candidates) < len(passes) and all(candidate.flaw(missing) > _CLEAR for candidate in candidates):
        candidates += pool.map(
            preview.assess, passes[len(candidates) :][: min(len(candidates) + 1, DOWNLOADS)]
        )
        progress("Looking for cloud", len(candidates), len(passes))
    progress("Looking for cloud", len(passes), len(passes))

    classes, chosen = np.zeros(preview.points, np.uint8), []
    while useful := [candidate for candidate in candidates if candidate.classes[missing].any()]:
        best = min(useful, key=lambda candidate: max(candidate.flaw(missing), _CLEAR))
        chosen.append(best)
        classes[missing] = best.classes[missing]
        missing = classes == 0
    return chosen, classes


def _granules(catalog: Catalog, area: Area, dates: DateRange, bands: Sequence[str]) -> list[Granule]:
    granules, reasons = [], Counter[str]()
    for item in catalog.search(area.geometry, _collections(catalog), dates):
        try:
            granules.append(read_granule(item, bands))
        except UnusableItem as reason:
            reasons[str(reason)] += 1
    if reasons and not granules:
        raise SourceError(
            f"The scenes of {catalog.label} for {area.label} {dates} {' or '.join(reasons)}. "
            "Try a longer --date, or another --catalog."
        )
    if not granules:
        raise SourceError(
            f"{catalog.label} has no Sentinel-2 Level-2A scene of {area.label} {dates}. "
            "Try a longer --date, and check that the box is west,south,east,north."
        )
    for why, count in reasons.items():
        log.info(f"Passed over scenes that {why}: {count} of {reasons.total() + len(granules)}.")
    return granules


def _collections(catalog: Catalog) -> list[str]:
    if catalog.collection or catalog.label in COLLECTIONS:
        return COLLECTIONS.get(catalog.label, [])
    listed = catalog.collections()
    if not (matching := list(filter(_LEVEL_2A.search, listed))) and len(listed) > 1:
        raise SourceError(
            f"None of the collections of {catalog.label} is named like Sentinel-2 Level-2A. "
            "Give --catalog the address of the right one, which ends in /collections/NAME."
        )
    return matching or listed or COLLECTIONS["earth-search"]


def _passes(granules: list[Granule]) -> list[list[Granule]]:
    """The granules by acquisition: the likeliest to be clear first, and among equals the latest."""
    passes: list[list[Granule]] = []
    for granule in sorted(granules, key=lambda granule: granule.time, reverse=True):
        if not passes or passes[-1][-1].time - granule.time > _SAME_PASS:
            passes.append([])
        passes[-1].append(granule)
    return sorted(passes, key=lambda tiles: min(granule.scene_cloud for granule in tiles))


class _Preview:
    """The points at which the area's scene classes are sampled."""

    def __init__(self, area: Area) -> None:
        self._crs = local_crs(*centre(area.geometry))
        box = area.in_crs(self._crs).boundingbox
        res = 20 * math.ceil(max(box.span_x, box.span_y) / _PREVIEW_SIDE / 20)
        self._grid = output_grid(area, res, self._crs, res)
        self._region = in_degrees(area.geometry)
        inside = area.mask(self._grid)
        self._inside = inside if inside.any() else ~inside  # a sliver can pass between the points
        self.points = int(self._inside.sum())
        self.lost: set[tuple[str, str]] = set()
        """The granules that the catalogue lists, but whose files are gone."""
        self._seen: dict[tuple[str, str], NDArray[np.uint8]] = {}

    def has_files(self, granule: Granule) -> bool:
        try:
            for band, asset in granule.assets.items():
                if band != CLASSES or granule.key not in self._seen:
                    with open_asset(asset.href, needs_crs=False):
                        pass
        except MissingFile:
            self.lost.add(granule.key)
        return granule.key not in self.lost

    def assess(self, tiles: list[Granule]) -> _Candidate:
        classes, used = np.zeros(self.points, np.uint8), []
        bare = self._region
        for granule in self._in_order(tiles):
            # A sliver of the area can lie between the points, and still needs its tile.
            adds_ground = (bare & granule.footprint).area > 0
            holes = classes == 0
            if holes.any():
                try:
                    classes[holes] = self._classes(granule)[holes]
                except MissingFile:
                    self.lost.add(granule.key)
                    continue
            if adds_ground or classes[holes].any():
                used.append(granule)
                bare -= granule.footprint
        return _Candidate(used, classes)

    def _classes(self, granule: Granule) -> NDArray[np.uint8]:
        if granule.key not in self._seen:
            asset = granule.assets[CLASSES]
            self._seen[granule.key] = read_asset(asset.href, self._grid, asset.grid)[self._inside]
        return self._seen[granule.key]

    def _in_order(self, tiles: list[Granule]) -> list[Granule]:
        """First the tile that holds most of the area, then its UTM zone, so that the least is warped."""

        def rank(granule: Granule) -> tuple[bool, float, bool, float, str]:
            share = shapely.area(self._region & granule.footprint) / self._region.area
            other_zone = granule.crs != f"EPSG:{self._crs.epsg}"
            return granule.legacy, -round(share, 2), other_zone, -(granule.baseline or 0), granule.id

        ranked = sorted(tiles, key=rank)
        return sorted(ranked, key=lambda granule: granule.crs != ranked[0].crs)
