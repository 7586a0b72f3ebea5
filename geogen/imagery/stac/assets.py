"""Opening a STAC asset: signed when it is read, with timeouts and retries, and no token in any message."""

import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any
from weakref import WeakValueDictionary

import rasterio
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from rasterio._err import CPLE_BaseError
from rasterio.enums import Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.vrt import WarpedVRT

from geogen.core import web
from geogen.errors import SourceError
from geogen.imagery.remote import GDAL_OPTIONS

DOWNLOADS = 4
"""Files read at once."""
TOKEN_SERVICE = "https://planetarycomputer.microsoft.com/api/sas/v1/token"
AZURE_BLOB = re.compile(r"https://(?P<account>\w+)\.blob\.core\.windows\.net/(?P<container>[\w-]+)/[^?]+")
_COPERNICUS = {"AWS_S3_ENDPOINT": "eodata.dataspace.copernicus.eu", "AWS_VIRTUAL_HOSTING": "FALSE"}
# Others, such as VRT, could make GDAL read files that the catalogue has no business with.
_FORMATS = ["GTiff", "JP2OpenJPEG"]
_RENEW_BEFORE = timedelta(minutes=10)

# Threads cannot share `catch_warnings`, and such a file gets a message of its own.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module=__name__)

_tokens: dict[str, tuple[str, datetime]] = {}
_token_lock = threading.Lock()
_readers: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
_readers_lock = threading.Lock()


@contextmanager
def open_asset(href: str, *, needs_crs: bool = True) -> Iterator[DatasetReader]:
    """A remote GeoTIFF or JPEG 2000. A failure to open it, or to read it in the block, is a `SourceError`."""
    name = f"{web.redacted(href).rpartition('/')[2]} from {web.host(href)}"
    if not href.startswith(("http://", "https://", "s3://")):
        raise SourceError(f"The catalogue's file {name} has no http(s) or s3 address. Use another catalogue.")
    options = {
        key: value for key, value in (GDAL_OPTIONS | _s3_options(href)).items() if key not in os.environ
    }
    path = f"/vsis3/{href.removeprefix('s3://')}" if href.startswith("s3://") else f"/vsicurl/{signed(href)}"
    # One reader a file: rasterio holds the GIL while it waits for another thread's download of the same
    # bytes, and that thread needs the GIL to log a retry.
    with _readers_lock:
        turn = _readers.setdefault(href, threading.Lock())
    try:
        with turn, rasterio.Env(**options), DatasetReader(path, driver=_FORMATS, sharing=False) as dataset:
            if needs_crs and not dataset.crs:
                raise SourceError(f"{name} has no coordinate system. Use another catalogue.")
            yield dataset
    except (RasterioError, CPLE_BaseError) as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        reason = re.sub(r"\S*(://|\?)\S+", "the file", str(cause)).rstrip(". \n")
        raise SourceError(
            f"Could not read {name} ({reason}). Run the same command again, or use another catalogue."
        ) from None


def asset_grid(dataset: DatasetReader, declared: GeoBox | None) -> GeoBox:
    """The file's own grid; for a file with no place, the ground that its catalogue declares."""
    if dataset.crs or declared is None:
        return GeoBox.from_rio(dataset)
    return declared.zoom_to(dataset.shape)


def read_asset(
    href: str, geobox: GeoBox, declared: GeoBox | None = None, *, smooth: bool = False
) -> NDArray[Any]:
    """The first band on `geobox`, with 0 for no data.

    Pixels are copied or repeated. `smooth` interpolates them where the file is in another CRS.
    """
    with open_asset(href, needs_crs=declared is None) as dataset:
        own = asset_grid(dataset, declared)
        with WarpedVRT(
            dataset,
            src_crs=str(own.crs),
            src_transform=own.transform,
            src_nodata=dataset.nodata or 0,  # some files have lost the tag
            crs=str(geobox.crs),
            transform=geobox.transform,
            width=geobox.width,
            height=geobox.height,
            nodata=0,
            resampling=Resampling.bilinear if smooth and own.crs != geobox.crs else Resampling.nearest,
            tolerance=0.01,
        ) as view:
            return view.read(1)


def signed(href: str) -> str:
    """The address with a fresh token, if it is in one of Planetary Computer's stores."""
    if not (blob := AZURE_BLOB.fullmatch(href)):
        return href
    url = f"{TOKEN_SERVICE}/{blob['account']}/{blob['container']}"
    with _token_lock:
        if url not in _tokens or _tokens[url][1] - datetime.now(UTC) < _RENEW_BEFORE:
            _tokens[url] = _new_token(url)
        token = _tokens[url][0]
    return f"{href}?{token}" if token else href


def _new_token(url: str) -> tuple[str, datetime]:
    with web.reaching("Planetary Computer's token service", url), web.session() as session:
        reply = session.get(url)
    if reply.status_code == 404:  # somebody else's store, which needs no token of theirs
        return "", datetime.max.replace(tzinfo=UTC)
    try:
        fields = reply.json()
        return fields["token"], datetime.fromisoformat(fields["msft:expiry"]).astimezone(UTC)
    except ValueError, KeyError, TypeError:
        reason = "its reply was not understood" if reply.ok else web.reason(reply)
        raise SourceError(
            f"Planetary Computer gave no access token ({reason}). Try again later, or use another catalogue."
        ) from None


def _s3_options(href: str) -> dict[str, str]:
    has_keys = "AWS_ACCESS_KEY_ID" in os.environ or "AWS_PROFILE" in os.environ
    if not href.startswith("s3://eodata/"):
        return {} if has_keys else {"AWS_NO_SIGN_REQUEST": "YES"}
    if not has_keys:
        raise SourceError(
            "Copernicus Data Space gives its pixels only to accounts. Set AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY to your S3 keys for it, or use --catalog earth-search."
        )
    return _COPERNICUS
