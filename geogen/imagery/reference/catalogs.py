"""Reference imagery from a STAC collection: one picture of each place, the newest or the nearest in time."""

import logging
import math
from dataclasses import replace
from datetime import UTC, datetime

import pystac

from geogen.aoi.area import Area
from geogen.aoi.projections import WGS84
from geogen.core import web
from geogen.errors import InputError, SourceError
from geogen.imagery.reference.sheets import Sheet, sheet_of
from geogen.imagery.remote import AssetFile, MissingFile, WebSource
from geogen.imagery.stac.dates import Dates, parse_dates
from geogen.imagery.stac.search import Catalog, footprint, open_catalog

NAMED = {"naip": ("planetary-computer", "naip")}
"""Collections that go by a name of their own: their catalogue and their id."""
CREDITS = {"naip": "USDA NAIP, public domain"}
"""For collections whose licence field is known to be wrong."""
NEW_GROUND = 0.02
"""An item is read if this share of its ground in the area is not covered yet."""

log = logging.getLogger("geogen")


def catalog_sheets(
    given: str, collection: str | None, area: Area, near: Dates | None
) -> tuple[list[Sheet], str]:
    """The sheets, and the collection's name for messages and manifests."""
    address, collection = NAMED.get(given.lower(), (given, collection))
    catalog = open_catalog(address)
    collection = _collection(catalog, collection)
    label = f"{collection} at {catalog.label}" if collection else catalog.label
    found = catalog.search(area.geometry, [collection] if collection else [])
    moment = next(filter(None, parse_dates(near))) if near else datetime.now(UTC)
    found.sort(key=lambda item: (abs(item.datetime - moment).days if item.datetime else math.inf, item.id))
    wanted = uncovered = area.in_crs(WGS84).geom
    sheets = []
    for item in found:
        ground = footprint(item)
        if (
            collection in (None, item.collection_id or collection)
            and (ground & uncovered).area > NEW_GROUND * (ground & wanted).area
        ):
            try:
                sheets.append(_sheet(item, label))
                uncovered -= ground
            except MissingFile:
                log.warning(f"Passed over {item.id}, whose file is missing from the server.")
    if not sheets:
        raise SourceError(
            f"{label} has no imagery of {area.label}. Check the area and the collection's name."
        )
    return sheets, label


def _collection(catalog: Catalog, asked: str | None) -> str | None:
    if catalog.collection or asked:
        return catalog.collection or asked
    names = catalog.collections()
    if len(names) > 1:
        listed = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
        raise InputError(f"{catalog.label} has several collections ({listed}). Name one with --collection.")
    return names[0] if names else None


def _sheet(item: pystac.Item, label: str) -> Sheet:
    sheet = sheet_of(WebSource(AssetFile(_picture(item, label).href)), item.id.replace("/", "_"))
    providers = [provider.get("name", "") for provider in item.properties.get("providers", [])]
    credit = ", ".join(filter(None, [*providers, item.properties.get("license")]))
    credit = CREDITS.get(item.collection_id or "", f"{label}: {credit}" if credit else sheet.credit)
    return replace(sheet, credit=credit, day=item.datetime.timetuple()[:3] if item.datetime else sheet.day)


def _picture(item: pystac.Item, label: str) -> pystac.Asset:
    """The asset under one of the usual keys, or else the finest raster."""
    rasters = {
        key: asset
        for key, asset in item.assets.items()
        if web.redacted(asset.href).lower().endswith((".tif", ".tiff", ".jp2"))
        or "tiff" in (asset.media_type or "")
        if not {"thumbnail", "overview", "metadata"} & set(asset.roles or ())
    }
    if not rasters:
        raise SourceError(f"The item {item.id} of {label} has no GeoTIFF. Choose a collection of imagery.")

    def rank(key: str) -> tuple[bool, float]:
        fields = rasters[key].extra_fields
        return key not in ("image", "visual"), fields.get("gsd") or fields.get("eo:gsd") or math.inf

    return rasters[min(rasters, key=rank)]
