"""One raster that a scene's bands come from: a local file, or a member of a zip."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, closing
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from rasterio import Affine
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader

from geogen.core.files import check_name, file_stamp
from geogen.errors import InputError
from geogen.imagery.files import RasterFile
from geogen.imagery.sentinel2.bands import band_in_file_name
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
    def __init__(self, path: Path, member: str | None = None) -> None:
        self.path = path
        place = PurePosixPath(path.parent.name, path.name, member or "")
        check_name(path / (member or ""))
        self.folder = place.parent.name
        self._describe(RasterFile(f"/vsizip/{{{path}}}/{member}" if member else str(path), place.name))

    @property
    def stamp(self) -> str:
        return ";".join(file_stamp(file) for file in (self.path, *self.parts) if file and file.is_file())

    def opened(self) -> AbstractContextManager[DatasetReader]:
        return self._file.opened()

    def read(self, indexes: Sequence[int], window: Window) -> NDArray[Any]:
        with self.opened() as file:
            if len(set(self.dtypes)) > 1:  # rasterio reads mixed types only one at a time
                return np.stack([file.read(index + 1, window=window.ranges) for index in indexes])
            return file.read([index + 1 for index in indexes], window=window.ranges)

    def read_mask(self, window: Window) -> NDArray[np.bool_]:
        if self._alpha is not None:
            return self.read([self._alpha], window)[0] != 0
        with self.opened() as file:
            return file.read_masks(1, window=window.ranges) != 0

    def close(self) -> None:
        self._file.close()

    def _describe(self, raster: RasterFile) -> None:
        self._file, self.name = raster, raster.name
        with closing(raster), raster.opened() as file:
            if not file.count and file.subdatasets:
                raise InputError(
                    f"{self.name} holds {len(file.subdatasets)} separate rasters. "
                    "Save the one that is wanted as a GeoTIFF, with gdal_translate or in QGIS."
                )
            if not file.count or any(dtype.startswith("complex") for dtype in file.dtypes):
                raise InputError(f"{self.name} holds no bands of real numbers. Give a GeoTIFF of the scene.")
            self.grid = _grid(file, self.name)
            self.dtypes, self.nodata = file.dtypes, file.nodatavals
            # On the web, asking would discard the cached header.
            self.parts = list(map(Path, file.files)) if self.path else []
            """The files that GDAL reads for it: sidecars too, and what a VRT points to."""
            self.tags = file.tags(ns="IMAGERY") | file.tags()
            self._alpha = _true_alpha(file)
            self.bands = [_band(file, index, index == self._alpha) for index in range(file.count)]
            self.masked = self._alpha is not None or file.mask_flag_enums[0] == [MaskFlags.per_dataset]


def is_generated(tags: Mapping[str, str]) -> bool:
    return tags.get("GENERATED") == "yes"


def kept_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """The tags that say what the values mean."""
    return {key: value for key, value in tags.items() if KEPT_TAGS.search(key)}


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


def _joined_name(file: DatasetReader, index: int) -> str | None:
    """A VRT that stacks band files, as QGIS builds it, names them only as its sources."""
    sources = "".join(file.tags(index + 1, ns="vrt_sources").values()) if file.driver == "VRT" else ""
    names = {
        band_in_file_name(PureWindowsPath(name).stem)
        for name in re.findall(r">([^<]+)</SourceFilename", sources)
    }
    return (
        names.pop() if len(names) == 1 and set(re.findall(r"<SourceBand>(\d+)", sources)) == {"1"} else None
    )


def _band(file: DatasetReader, index: int, alpha: bool) -> Band:
    colour, tags = file.colorinterp[index].name, file.tags(index + 1)
    return Band(
        name=file.descriptions[index]
        or tags.get("BANDNAME")
        or tags.get("DESCRIPTION")
        or _joined_name(file, index),
        scale=file.scales[index],
        offset=file.offsets[index],
        units=file.units[index] or None,
        tags=kept_tags(tags),
        colour=colour if alpha or colour not in ("alpha", "palette") else "undefined",
        categorical=alpha or colour == "palette",
        palette=file.colormap(index + 1) if colour == "palette" else {},
    )
