"""What a Sentinel-2 product's XML, a file's tags and its name say about a scene."""

import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from xml.etree import ElementTree

from odc.geo.geobox import GeoBox
from pyproj.exceptions import ProjError

from geogen.aoi.projections import centre, ground_scale
from geogen.errors import InputError
from geogen.imagery.sentinel2.bands import SPECTRAL
from geogen.networks.interface import Metadata

CREDIT = "Contains modified Copernicus Sentinel data"
PRODUCT_XML = re.compile(r"MTD_MSIL(1C|2A)\.xml")
OFFSET_TAGS = ("BOA_ADD_OFFSET", "RADIO_ADD_OFFSET")
FIRST_BASELINE_WITH_OFFSET = 4.0

# TIFFTAG_DATETIME is left out: it says when the file was written.
_DATE_TAG = re.compile(
    r"(?i)(acquisition|sensing|product_start|datatake_1_datatake_sensing).*|date|(start_)?(date)?time"
    r"|t|date_acquired|time_coverage_start"
)
_CLOUD_TAG = re.compile(r"(?i)(eo:)?cloud_?cover(age_assessment)?|cloudy_pixel_percentage")
_DATE = re.compile(r"(?<!\d)(20\d\d)([-_.:]?)([01]\d)\2([0-3]\d)(?!\d)")


@dataclass(frozen=True)
class Product:
    """The XML at the top of a .SAFE folder."""

    tags: Mapping[str, str]
    quantification: float
    offsets: Mapping[str, float]
    """Added to each band's stored values before they are divided by `quantification`."""

    @classmethod
    def parse(cls, xml: bytes, name: str) -> Product:
        try:
            elements = [(e.tag.rpartition("}")[2], e) for e in ElementTree.fromstring(xml).iter()]
            text = {tag: (element.text or "").strip() for tag, element in elements}
            has_offset = float(text.get("PROCESSING_BASELINE", 0)) >= FIRST_BASELINE_WITH_OFFSET
            offsets = dict.fromkeys(SPECTRAL, -1000.0 if has_offset else 0.0)
            for tag, element in elements:
                if tag in OFFSET_TAGS:
                    offsets[list(SPECTRAL)[int(element.attrib["band_id"])]] = float(element.text or "")
            quantification = text.get("BOA_QUANTIFICATION_VALUE") or text.get("QUANTIFICATION_VALUE")
            kept = ("PRODUCT_START_TIME", "PRODUCT_TYPE", "PROCESSING_BASELINE", "Cloud_Coverage_Assessment")
            tags = {tag: text[tag] for tag in kept if tag in text}
            return cls(tags, float(quantification or 0) or 10_000, offsets)
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise InputError(
                f"{name} is damaged ({error}), so the bands' offset is unknown. Download the product again."
            ) from error


def find_date(tags: Mapping[str, str], names: Iterable[str]) -> date | None:
    """The day of the acquisition, from the tags or else the first of the names that holds one."""
    for text in (*(value for key, value in tags.items() if _DATE_TAG.fullmatch(key)), *names):
        for year, _, month, day in _DATE.findall(text):
            with suppress(ValueError):
                return date(int(year), int(month), int(day))
    return None


def find_baseline(tags: Mapping[str, str], names: Iterable[str]) -> float | None:
    """The processing baseline, from a tag or a product's name."""
    stated = [value for key, value in tags.items() if key.lower().endswith("processing_baseline")]
    for text in (*stated, *names):
        if found := re.search(r"^(\d\d?)\.(\d\d?)$|_N(0\d)(\d\d)_", text):
            return float(".".join(filter(None, found.groups())))
    return None


def find_metadata(grid: GeoBox, tags: Mapping[str, str], names: Iterable[str]) -> Metadata:
    day = find_date(tags, names)
    year, month, day_of_month = day.timetuple()[:3] if day else (None, None, None)
    longitude, latitude, pixel_size = locate(grid) or (None, None, None)
    return Metadata(longitude, latitude, pixel_size, _cloud_cover(tags), year, month, day_of_month)


def _cloud_cover(tags: Mapping[str, str]) -> float | None:
    for key, value in tags.items():
        with suppress(ValueError):
            if _CLOUD_TAG.fullmatch(key) and 0 <= float(value) <= 100:
                return float(value)
    return None


def locate(grid: GeoBox) -> tuple[float, float, float] | None:
    """Longitude, latitude and the pixel's side in ground metres, if the grid lies on Earth."""
    if grid.crs is None:
        return None
    try:
        longitude, latitude = centre(grid.extent)
        size = math.sqrt(
            abs(grid.affine.determinant) * math.prod(ground_scale(grid.crs, longitude, latitude))
        )
    except ProjError:  # a local or planetary system
        return None
    return ((longitude + 180) % 360 - 180, latitude, size) if math.isfinite(size) else None
