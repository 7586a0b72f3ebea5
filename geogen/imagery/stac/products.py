"""A Sentinel-2 Level-2A item, in any catalogue's conventions: where its bands are, and what they mean."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NamedTuple

import shapely
from affine import Affine
from odc.geo import CRSError
from odc.geo.geobox import GeoBox

from geogen.imagery.sentinel2.bands import CLASSES, band_id
from geogen.imagery.sentinel2.product import FIRST_BASELINE_WITH_OFFSET
from geogen.imagery.stac.search import footprint

if TYPE_CHECKING:
    import pystac

REFLECTANCE_SCALE = 0.0001
SHIFTED = -0.1
"""The offset of digital numbers that carry ESA's extra 1000."""


class UnusableItem(Exception):
    """Says why, as the end of the sentence "The scenes ..."."""


class BandAsset(NamedTuple):
    href: str
    grid: GeoBox | None
    """As the catalogue declares it."""
    scale: float = 1.0
    offset: float = 0.0
    """Reflectance is the stored value × scale + offset."""


@dataclass(frozen=True)
class Granule:
    """One tile of one acquisition."""

    id: str
    collection: str
    time: datetime
    baseline: float | None
    crs: str | None
    scene_cloud: float
    """Per cent of the whole tile, which says little about one area."""
    footprint: shapely.Geometry
    assets: Mapping[str, BandAsset]
    legacy: bool
    """From Earth Search's older collection, whose pixels were altered."""

    @property
    def key(self) -> tuple[str, str]:
        return self.collection, self.id

    def touches(self, region: shapely.Geometry) -> bool:
        """With a margin, since footprints are simplified."""
        return self.footprint.distance(region) < 0.02


def read_granule(item: pystac.Item, bands: Sequence[str]) -> Granule:
    """The item with these bands and its scene classes."""
    fields, assets = item.properties, _assets_by_band(item)
    if missing := [band for band in (*bands, CLASSES) if band not in assets]:
        raise UnusableItem(f"have no {missing[0]} band")
    if item.datetime is None:
        raise UnusableItem("have no date")
    baseline = _baseline(item)
    subtracted = next((flag for key, flag in fields.items() if key.endswith("boa_offset_applied")), None)
    harmonized = "harmonized" in (item.collection_id or "").lower()
    found = {CLASSES: BandAsset(assets[CLASSES].href, _grid(item, assets[CLASSES]))}
    for band in bands:
        asset = assets[band]
        scale = _declared(asset, "scale") or REFLECTANCE_SCALE
        offset = _offset(_declared(asset, "offset"), baseline, harmonized or subtracted)
        found[band] = BandAsset(asset.href, _grid(item, asset), scale, offset)
    cloud = fields.get("eo:cloud_cover")
    return Granule(
        id=item.id,
        collection=item.collection_id or "",
        time=item.datetime.astimezone(UTC),
        baseline=baseline,
        crs=_crs(item, assets[CLASSES]),
        scene_cloud=cloud if isinstance(cloud, int | float) else 100,
        footprint=footprint(item),
        assets=found,
        legacy=subtracted is not None,
    )


def _offset(declared: float | None, baseline: float | None, subtracted: bool | None) -> float:
    """By the processing baseline and never by the date, since old acquisitions are reprocessed."""
    if subtracted or (subtracted is False and baseline and baseline < FIRST_BASELINE_WITH_OFFSET):
        return 0.0  # Earth Search declares −0.1 even where it has subtracted it
    if subtracted is None and declared is not None:
        return declared * REFLECTANCE_SCALE if abs(declared) > 1 else declared
    if subtracted is None and baseline is not None:
        return SHIFTED if baseline >= FIRST_BASELINE_WITH_OFFSET else 0.0
    raise UnusableItem("do not tell whether their values carry the +1000 offset")


def _crs(item: pystac.Item, asset: pystac.Asset) -> str | None:
    fields = item.properties | asset.extra_fields
    code = str(fields.get("proj:code") or fields.get("proj:epsg")).removeprefix("EPSG:")
    return f"EPSG:{code}" if code.isdecimal() else None


def _grid(item: pystac.Item, asset: pystac.Asset) -> GeoBox | None:
    fields, crs = item.properties | asset.extra_fields, _crs(item, asset)
    try:
        return GeoBox(fields["proj:shape"], Affine(*fields["proj:transform"][:6]), crs) if crs else None
    except KeyError, TypeError, ValueError, CRSError:
        return None


def _baseline(item: pystac.Item) -> float | None:
    fields = item.properties
    for key in ("s2:processing_baseline", "processing:version"):
        if re.fullmatch(r"\d\d?\.\d\d?", str(fields.get(key))):
            return float(fields[key])
    names = f"{fields.get('s2:product_uri')} {fields.get('sentinel:product_id')} {item.id}"
    code = re.search(r"_N(\d{4})_", names)
    return int(code[1]) / 100 if code else None


def _declared(asset: pystac.Asset, name: str) -> float | None:
    """In the raster extension's first form, or its second."""
    fields: dict[str, Any] = asset.extra_fields
    first, second = ((fields.get(key) or [{}])[0] for key in ("raster:bands", "bands"))
    values = first.get(name), second.get(f"raster:{name}"), fields.get(f"raster:{name}")
    return next((float(value) for value in values if isinstance(value, int | float)), None)


def _assets_by_band(item: pystac.Item) -> dict[str, pystac.Asset]:
    """Where a band comes several times, GeoTIFF before JPEG 2000, and then the finest."""
    found: dict[str, pystac.Asset] = {}
    for key, asset in sorted(item.assets.items(), key=lambda pair: ("jp2" in pair[0], pair[0])):
        if band := band_id(key):
            found.setdefault(band, asset)
    return found
