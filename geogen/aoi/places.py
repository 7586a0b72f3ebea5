"""Place names, looked up in Nominatim within its usage policy: an identity, one request a second, a cache."""

import json
import logging
import os
import time
from typing import Any

import numpy as np
import shapely
from filelock import FileLock
from odc.geo import Geometry

from geogen.aoi.projections import WGS84, ground_km2, unwrapped
from geogen.aoi.vectors.polygons import polygon_parts
from geogen.core import web
from geogen.core.cache import DAY, cache_entry, cache_folder, drop_expired, new_entry
from geogen.errors import InputError, SourceError

log = logging.getLogger("geogen")

NOMINATIM = "https://nominatim.openstreetmap.org"
KEEP = 30 * DAY
PAUSE = 1.0


def find_place(place: str) -> tuple[Geometry, str]:
    """The outline of the best match that has one, and its name."""
    query = " ".join(place.split())
    if not query:
        raise InputError('--place is empty. Give a name, such as "Pardubice, Czechia".')
    matches = _matches(query)
    if not matches:
        raise InputError(f"No place matches '{query}'. Check the spelling, add the country, or use --bbox.")
    for name, shape in matches:
        if (parts := polygon_parts(unwrapped(np.array([shape]), WGS84))).size:
            outline = Geometry(shapely.union_all(parts), WGS84)
            log.info(f"Place: {name} ({ground_km2(outline):,.2f} km², © OpenStreetMap contributors)")
            return outline, name
    name, shape = matches[0]
    raise InputError(
        f"'{query}' matches {name}, which has no outline on the map. Name the town or district around it, "
        f"or give a --bbox around longitude {shape.centroid.x:.4f}, latitude {shape.centroid.y:.4f}."
    )


def _matches(query: str) -> list[tuple[str, shapely.Geometry]]:
    url = os.environ.get("GEOGEN_NOMINATIM_URL") or NOMINATIM
    folder = cache_folder("places")
    entry = cache_entry("places", url, query.casefold(), suffix=".json")
    # Holding the lock through the pause keeps parallel runs to one request a second between them.
    with FileLock(cache_folder("locks") / "nominatim"):
        drop_expired(folder, KEEP)
        if entry.exists():
            return _parsed(entry.read_bytes())
        last_request = cache_folder("locks") / "nominatim-last-request"
        if last_request.exists():
            time.sleep(min(PAUSE, max(0, last_request.stat().st_mtime + PAUSE - time.time())))
        parameters = {"q": query, "format": "jsonv2", "polygon_geojson": "1", "limit": "10"}
        try:
            with web.reaching("The place search", url, "Check the connection, or use --bbox."):
                reply = web.session(retries=0).get(web.endpoint(url, "search"), params=parameters)
        finally:
            last_request.touch()
        try:
            reply.raise_for_status()
            matches = _parsed(reply.content)
        except OSError, ValueError, TypeError, KeyError, shapely.errors.ShapelyError:
            raise SourceError(
                f"The place search at {web.host(url)} failed ({web.reason(reply)}). Try later, or use --bbox."
            ) from None
        with new_entry(entry) as scratch:
            scratch.write_bytes(reply.content)
        return matches


def _parsed(reply: bytes) -> list[tuple[str, Any]]:
    return [
        (match["display_name"], shapely.from_geojson(json.dumps(match["geojson"])))
        for match in json.loads(reply)
    ]
