"""Map data from an Overpass server, as one cached OSM file."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

import osmium

from geogen.aoi.boxes import Bounds
from geogen.core.cache import DAY, cache_entry, cache_folder, drop_expired, new_entry
from geogen.osm.overpass import queries
from geogen.osm.overpass.replies import write_pbf
from geogen.osm.overpass.server import ask
from geogen.osm.tags import area_symbol, line_symbol

log = logging.getLogger("geogen")

OVERPASS = "https://overpass-api.de/api"
KEEP = 7 * DAY
COAST_KM = (5, 20, 80)
"""How far to look for a coastline, in turn, while nothing in the area shows that it is land."""
_ALSO_AT_SEA = {"sea", "building", "industrial", "apron", "water", "bare"}


def download(bounds: Bounds, url: str | None = None) -> Path:
    """A sorted .osm.pbf that declares `bounds`, with the polygons around them and the nearest coastline."""
    url = url or os.environ.get("GEOGEN_OVERPASS_URL") or OVERPASS
    folder = cache_folder("overpass")
    drop_expired(folder, KEEP)
    wanted = [queries.features(part, COAST_KM[0]) for part in queries.parts(bounds)]
    whole = _entry(folder, url, str(bounds), *wanted)
    if whole.exists():
        return whole

    files = []
    for number, query in enumerate(wanted, 1):
        if len(wanted) > 1:
            log.info(f"Map from Overpass: part {number} of {len(wanted)}")
        files.append(_answer(folder, url, query))
    for km in COAST_KM[1:]:
        if any(_tells_land_from_sea(file, bounds) for file in files):
            break
        files.append(_answer(folder, url, queries.coastline(bounds, km)))
    with new_entry(whole) as scratch:
        _merge(files, scratch, bounds)
    # The whole is as old as its oldest part, and expires with it.
    oldest = min(file.stat().st_mtime for file in files)
    os.utime(whole, (oldest, oldest))
    return whole


def _entry(folder: Path, *key: str) -> Path:
    return cache_entry(folder.name, *key, suffix=".osm.pbf")


def _answer(folder: Path, url: str, query: str) -> Path:
    """Each answer is kept, so a run that failed at one part asks only for the rest."""
    path = _entry(folder, url, query)
    if not path.exists():
        elements = ask(url, query)
        with new_entry(path) as scratch:
            write_pbf(elements, scratch)
    return path


def _tells_land_from_sea(file: Path, bounds: Bounds) -> bool:
    """Whether it has a coastline, or something within the bounds that exists only on land."""
    west, south, east, north = bounds
    for way in (
        osmium.FileProcessor(file).with_locations().with_filter(osmium.filter.EntityFilter(osmium.osm.WAY))
    ):
        assert isinstance(way, osmium.osm.Way)
        tags = dict(way.tags)
        if tags.get("natural") == "coastline":
            return True
        look = line_symbol(tags) or area_symbol(tags)
        on_land = look and not look.level and look.cover not in _ALSO_AT_SEA
        if on_land and any(west <= node.lon <= east and south <= node.lat <= north for node in way.nodes):
            return True
    return False


def _merge(files: Iterable[Path], out: Path, bounds: Bounds) -> None:
    reader = osmium.MergeInputReader()
    for file in files:
        reader.add_file(str(file))
    west, south, east, north = bounds
    if not -180 <= west < east <= 180:  # a header's box cannot cross the 180th meridian
        west, east = -180, 180
    header = osmium.io.Header()
    header.add_box(osmium.osm.Box(west, south, east, north))
    with osmium.SimpleWriter(out, header=header) as writer:
        reader.apply(writer, simplify=True)
