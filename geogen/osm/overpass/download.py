"""Map data from an Overpass server, as one cached OSM file."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

import osmium

from geogen.aoi.boxes import Bounds
from geogen.core.cache import DAY, cache_entry, cache_folder, drop_expired, new_entry
from geogen.osm.overpass import queries
from geogen.osm.overpass.server import NoAreasError, ask
from geogen.osm.read.extracts.elements import write_pbf
from geogen.osm.read.extracts.osmium_files import converting, osmium_file, osmium_writer
from geogen.osm.tags import KEYS, area_symbol, line_symbol

log = logging.getLogger("geogen")

OVERPASS = "https://overpass-api.de/api"
KEEP = 7 * DAY
COAST_KM = (5, 20, 80)
"""How far to look for a coastline, in turn, while nothing in the area shows that it is land."""
_ALSO_AT_SEA = {"sea", "building", "industrial", "apron", "water", "bare", "pier", "beach", "dry_bed", "pool"}


def download(bounds: Bounds, url: str | None = None) -> Path:
    """A sorted .osm.pbf that declares `bounds`, with the polygons around them and the nearest coastline."""
    url = url or os.environ.get("GEOGEN_OVERPASS_URL") or OVERPASS
    drop_expired(cache_folder("overpass"), KEEP)
    parts = queries.parts(bounds)
    whole = _entry(url, bounds, queries.features(bounds, COAST_KM[0]))
    if whole.exists():
        return whole

    files, areas = [], True
    for number, part in enumerate(parts, 1):
        if len(parts) > 1:
            log.info(f"Map from Overpass: part {number} of {len(parts)}")
        try:
            files.append(_answer(url, queries.features(part, COAST_KM[0], areas=areas)))
        except NoAreasError:
            areas = False
            files.append(_answer(url, queries.features(part, COAST_KM[0], areas=areas)))
    for km in COAST_KM[1:]:
        if any(_tells_land_from_sea(file, bounds) for file in files):
            break
        files.append(_answer(url, queries.coastline(bounds, km)))
    with new_entry(whole) as scratch, converting("Overpass's reply", whole):
        _merge(files, scratch, bounds)
    # The whole is as old as its oldest part, and expires with it.
    oldest = min(file.stat().st_mtime for file in files)
    os.utime(whole, (oldest, oldest))
    return whole


def _entry(*key: object) -> Path:
    return cache_entry("overpass", *key, sorted(KEYS), suffix=".osm.pbf")


def _answer(url: str, query: str) -> Path:
    """Each answer is kept, so a run that failed at one part asks only for the rest."""
    path = _entry(url, query)
    if not path.exists():
        elements = ask(url, query)
        with new_entry(path) as scratch, converting("Overpass's reply", path):
            write_pbf(elements, scratch)
    return path


def _tells_land_from_sea(file: Path, bounds: Bounds) -> bool:
    """Whether it has a coastline, or something within the bounds that exists only on land."""
    west, south, east, north = bounds
    located = osmium.FileProcessor(osmium_file(file)).with_locations()
    for way in located.with_filter(osmium.filter.EntityFilter(osmium.osm.WAY)):
        assert isinstance(way, osmium.osm.Way)
        tags = dict(way.tags)
        if tags.get("natural") == "coastline":
            return True
        symbol = line_symbol(tags) or area_symbol(tags)
        on_land = symbol and not symbol.level and symbol.cover not in _ALSO_AT_SEA
        if on_land and any(west <= node.lon <= east and south <= node.lat <= north for node in way.nodes):
            return True
    return False


def _merge(files: Iterable[Path], out: Path, bounds: Bounds) -> None:
    reader = osmium.MergeInputReader()
    for file in files:
        reader.add_buffer(file.read_bytes(), "pbf")
    west, south, east, north = bounds
    if not -180 <= west < east <= 180:  # a header's box cannot cross the 180th meridian
        west, east = -180, 180
    with osmium_writer(out, "pbf", (west, south, east, north)) as writer:
        reader.apply(writer, simplify=True)
