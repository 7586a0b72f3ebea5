"""One raster that a scene's bands come from: a local file, a member of a zip, or a file on the web."""

import os
import re
import threading
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import numpy as np
import rasterio
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from rasterio import Affine
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from geogen.core.files import file_stamp
from geogen.errors import InputError, SourceError
from geogen.mosaic.job import Band, Window

GCP_TOLERANCE = 0.25
"""Pixels by which control points may miss the transform that stands in for them."""
# Other tags describe the old pixels, or may hold somebody's paths.
KEPT_TAGS = re.compile(r"(?i)_offset|quantification|baseline|wavelength|bandwidth|spacecraft|product_type")


class Source(ABC):
    """Bands on one grid. Safe to read from several threads, and to pickle."""

    name: str
    """With no folder and no secret in it."""
    folder: str = ""
    """The name of the folder that holds it, which often carries the date."""
    path: Path | None = None
    """The local file, or the zip that holds it."""
    grid: GeoBox
    dtypes: Sequence[str]
    nodata: Sequence[float | None]
    bands: Sequence[Band]
    tags: Mapping[str, str]
    masked: bool

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    @abstractmethod
    def stamp(self) -> str:
        """Changes when the pixels do."""

    @abstractmethod
    def read(self, indexes: Sequence[int], window: Window) -> NDArray[Any]:
        """(bands, height, width) as stored. Indexes count from 0, and the window lies inside the grid."""

    @abstractmethod
    def read_mask(self, window: Window) -> NDArray[np.bool_]:
        """The pixels that a mask or an alpha band shows. Asked for only if `masked`."""

    @abstractmethod
    def close(self) -> None:
        """Let go of the file until the next read."""


class FileSource(Source):
    _drivers: Sequence[str] | None = None
    _file: DatasetReader | None
    _lock: threading.Lock

    def __init__(self, path: Path, member: str | None = None) -> None:
        self.path = path
        place = PurePosixPath(path.parent.name, path.name, member or "")
        self.name, self.folder = place.name, place.parent.name
        self._address = f"/vsizip/{{{path}}}/{member}" if member else str(path)
        self._describe()

    @property
    def stamp(self) -> str:
        # GDAL's list includes sidecars, and what a VRT points to.
        files = [self.path, *map(Path, self._files)]
        return ";".join(file_stamp(file) for file in files if file and file.is_file())

    def read(self, indexes: Sequence[int], window: Window) -> NDArray[Any]:
        with self.opened() as file:
            if len(set(self.dtypes)) > 1:  # rasterio reads mixed types only one at a time
                return np.stack([file.read(index + 1, window=_ranges(window)) for index in indexes])
            return file.read([index + 1 for index in indexes], window=_ranges(window))

    def read_mask(self, window: Window) -> NDArray[np.bool_]:
        if self._alpha is not None:
            return self.read([self._alpha], window)[0] != 0
        with self.opened() as file:
            return file.read_masks(1, window=_ranges(window)) != 0

    def close(self) -> None:
        with self._lock:
            if self._file is not None:
                self._file.close()
                self._file = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_file": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def _describe(self) -> None:
        self._file, self._lock = None, threading.Lock()
        with self.opened() as file:
            if not file.count or any(dtype.startswith("complex") for dtype in file.dtypes):
                raise InputError(f"{self.name} holds no bands of real numbers. Give a GeoTIFF of the scene.")
            self.grid = _grid(file, self.name)
            self.dtypes, self.nodata = file.dtypes, file.nodatavals
            self._files = file.files if self.path else []  # on the web, asking discards the cached header
            self.tags = file.tags(ns="IMAGERY") | file.tags()
            self._alpha = _true_alpha(file)
            self.bands = [_band(file, index, index == self._alpha) for index in range(file.count)]
            self.masked = self._alpha is not None or file.mask_flag_enums[0] == [MaskFlags.per_dataset]
        self.close()

    @contextmanager
    def opened(self) -> Iterator[DatasetReader]:
        # One handle for all threads: its cache then decodes each strip or JPEG 2000 tile once.
        try:
            with self._lock, rasterio.Env(**self._settings):
                if self._file is None:
                    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
                        self._file = DatasetReader(self._address, driver=self._drivers, sharing=False)
                yield self._file
        except (RasterioError, CPLE_BaseError) as error:
            root: BaseException = error
            while root.__cause__:
                root = root.__cause__
            raise self._failure(" ".join(str(root).replace(self._address, self.name).split())) from None

    @property
    def _settings(self) -> dict[str, Any]:
        return {"GDAL_ERROR_ON_LIBJPEG_WARNING": True}

    def _failure(self, cause: str) -> Exception:
        return InputError(
            f"{self.name} is cut short, damaged or not a raster ({cause.rstrip('.')}). "
            "Download or export it again."
        )


class WebSource(FileSource):
    _drivers = ("GTiff", "JP2OpenJPEG")  # a VRT from a server could point GDAL at local files

    def __init__(self, url: str) -> None:
        from geogen.core import web

        place = PurePosixPath(unquote(web.redacted(url)))
        self.name, self.folder = place.name, place.parent.name
        self._address, self._host = f"/vsicurl/{url}", web.host(url)
        # GDAL tells neither the server's reason nor the file's version, so ask once ourselves.
        with (
            web.reaching("The scene's server", url),
            web.session() as client,
            client.get(url, headers={"Range": "bytes=0-0"}, stream=True) as reply,
        ):
            if not reply.ok:
                raise self._failure(web.reason(reply))
            if reply.status_code != 206:
                raise self._failure("the server does not send parts of a file")
            version = [reply.headers.get(key, "") for key in ("ETag", "Last-Modified", "Content-Range")]
        self._stamp = ";".join([web.redacted(url), *version])
        self._describe()

    @property
    def stamp(self) -> str:
        return self._stamp

    @cached_property
    def _settings(self) -> dict[str, Any]:
        from geogen.imagery.remote import GDAL_OPTIONS

        return super()._settings | {
            key: value for key, value in GDAL_OPTIONS.items() if key not in os.environ
        }

    def _failure(self, cause: str) -> Exception:
        plain = re.sub(r"\S*://\S+|\?\S+", "", cause).rstrip(". ")  # GDAL quotes the query string
        return SourceError(
            f"{self.name} cannot be read from {self._host} ({plain}). "
            "Check the address, or download the file and give its path."
        )


def kept_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """The tags that say what the values mean."""
    return {key: value for key, value in tags.items() if KEPT_TAGS.search(key)}


def _ranges(window: Window) -> tuple[tuple[int, int], tuple[int, int]]:
    return (window.row, window.row + window.height), (window.column, window.column + window.width)


def _grid(file: DatasetReader, name: str) -> GeoBox:
    points, points_crs = file.gcps
    if not (points and file.transform.is_identity):
        return GeoBox(file.shape, file.transform, file.crs or None)
    pixels = np.array([(point.col, point.row, 1) for point in points])
    ground = np.array([(point.x, point.y) for point in points])
    fit, _, rank, _ = np.linalg.lstsq(pixels, ground)
    transform = Affine(*fit.T.ravel().tolist())
    if rank < 3 or np.abs(pixels @ fit - ground).max() > GCP_TOLERANCE * abs(transform.determinant) ** 0.5:
        raise InputError(
            f"{name} is placed only by control points, which no regular grid fits. Run gdalwarp on it first."
        )
    return GeoBox(file.shape, transform, points_crs or None)


def _true_alpha(file: DatasetReader) -> int | None:
    """The alpha band's index, unless it is near infrared that GDAL marked as alpha for coming fourth."""
    if ColorInterp.alpha not in file.colorinterp:
        return None
    index = file.colorinterp.index(ColorInterp.alpha)
    sample = file.read(index + 1, out_shape=(min(file.height, 256), min(file.width, 256)))
    shown = sample[sample != 0]
    return index if not shown.size or np.isin(shown, (255, 65535)).mean() > 0.5 else None


def _band(file: DatasetReader, index: int, alpha: bool) -> Band:
    colour, tags = file.colorinterp[index].name, file.tags(index + 1)
    return Band(
        name=file.descriptions[index] or tags.get("BANDNAME"),
        scale=file.scales[index],
        offset=file.offsets[index],
        units=file.units[index] or None,
        tags=kept_tags(tags),
        colour=colour if alpha or colour not in ("alpha", "palette") else "undefined",
        categorical=alpha or colour == "palette",
    )
