"""Rasters on the web, all opened one way: with timeouts and retries, and no secret in any message."""

import os
import re
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

import requests

from geogen.core import web
from geogen.errors import SourceError
from geogen.imagery.files import RasterFile
from geogen.imagery.sources import FileSource

_GDAL_OPTIONS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_HTTP_USERAGENT": web.USER_AGENT,
    "GDAL_HTTP_CONNECTTIMEOUT": str(round(web.TIMEOUT[0])),
    "GDAL_HTTP_LOW_SPEED_TIME": str(round(web.TIMEOUT[1])),
    "GDAL_HTTP_LOW_SPEED_LIMIT": "1",
    "GDAL_HTTP_MAX_RETRY": "3",
    "GDAL_HTTP_RETRY_DELAY": "0.5",
    # GDAL would otherwise remember a failure for as long as the process lives.
    "CPL_VSIL_CURL_NON_CACHED": "/vsicurl/",
}
_COPERNICUS = {"AWS_S3_ENDPOINT": "eodata.dataspace.copernicus.eu", "AWS_VIRTUAL_HOSTING": "FALSE"}
_NO_SUCH_KEY = re.compile(r"(?i)\b404\b|does not exist|no such (file|key)")


class MissingFile(SourceError):
    """The server says that it has no such file, which trying again will not change."""


class WebFile(RasterFile):
    """At an address that the user gave."""

    drivers = ("GTiff", "JP2OpenJPEG")  # a VRT from a server could point GDAL at local files
    _next_step = "Check the address, or download the file and give its path."

    def __init__(self, url: str) -> None:
        self.url, self.place = url, PurePosixPath(unquote(web.redacted(url)))
        super().__init__(f"/vsicurl/{url}", self.place.name)

    def version(self) -> str:
        """GDAL tells neither the file's version nor the server's reason for a refusal, so ask ourselves."""
        return self._ask(self.url, retries=3)

    def failure(self, cause: str) -> Exception:
        if self.url.startswith("s3://"):
            return self._error(cause, missing=bool(_NO_SUCH_KEY.search(cause)))
        try:
            self._ask(self._current_address().removeprefix("/vsicurl/"), retries=0)
        except SourceError as refusal:
            return refusal
        return self._error(cause)

    def _ask(self, url: str, retries: int) -> str:
        with (
            web.reaching(f"{self.name} cannot be read: its server", url, self._next_step),
            web.session(retries) as client,
            client.get(url, headers={"Range": "bytes=0-0"}, stream=True) as reply,
        ):
            if not reply.ok:
                raise self._error(web.reason(reply), missing=reply.status_code in (404, 410))
            if reply.status_code != 206:
                raise self._error("the server does not send parts of a file")
            return ";".join(reply.headers.get(key, "") for key in ("ETag", "Last-Modified", "Content-Range"))

    def _error(self, cause: str, missing: bool = False) -> SourceError:
        plain = re.sub(r"\S*(://|\?)\S+", "the file", cause).rstrip(". ")  # GDAL quotes the query string
        kind = MissingFile if missing else SourceError
        return kind(f"{self.name} cannot be read from {web.host(self.url)} ({plain}). {self._next_step}")

    def _settings(self) -> dict[str, Any]:
        options = _GDAL_OPTIONS | _s3_options(self.url)
        return super()._settings() | {key: value for key, value in options.items() if key not in os.environ}


class AssetFile(WebFile):
    """Of a STAC item. It is signed whenever it is used, so that a long run outlives its first token."""

    _next_step = "Run the same command again, or use another catalogue."

    def __init__(self, url: str) -> None:
        super().__init__(url)
        if not url.startswith(("http://", "https://", "s3://")):
            raise SourceError(
                f"The catalogue's file {self.name} has no http(s) or s3 address. Use another catalogue."
            )

    def version(self) -> str:
        return ""  # a catalogue gives a new version a new address

    def _current_address(self) -> str:
        if self.url.startswith("s3://"):
            return f"/vsis3/{self.url.removeprefix('s3://')}"
        return f"/vsicurl/{_signed(self.url)}"


class WebSource(FileSource):
    def __init__(self, file: WebFile) -> None:
        self.folder = file.place.parent.name
        self._stamp = f"{web.redacted(file.url)};{file.version()}"
        self._describe(file)

    @property
    def stamp(self) -> str:
        return self._stamp


def _signed(url: str) -> str:
    """With a token, if it is in one of Planetary Computer's stores."""
    from planetary_computer import sign_url

    try:
        return sign_url(url)
    except (requests.RequestException, ValueError) as error:
        reply = getattr(error, "response", None)
        if reply is not None and reply.status_code == 404:  # somebody else's store, which needs no token
            return url
        reason = type(error).__name__ if reply is None else web.reason(reply)
        raise SourceError(
            f"Planetary Computer gave no access token ({reason}). Try again later, or use another catalogue."
        ) from None


def _s3_options(url: str) -> dict[str, str]:
    has_keys = "AWS_ACCESS_KEY_ID" in os.environ or "AWS_PROFILE" in os.environ
    if not url.startswith("s3://eodata/"):
        return {} if has_keys else {"AWS_NO_SIGN_REQUEST": "YES"}
    if not has_keys:
        raise SourceError(
            "Copernicus Data Space gives its pixels only to accounts. Set AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY to your S3 keys for it, or use --catalog earth-search."
        )
    return _COPERNICUS
