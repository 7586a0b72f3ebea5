"""Reading a band of a STAC item onto a grid."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from weakref import WeakValueDictionary

from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from rasterio.enums import Resampling
from rasterio.io import DatasetReader
from rasterio.vrt import WarpedVRT

from geogen.errors import SourceError
from geogen.imagery.remote import AssetFile

DOWNLOADS = 4
"""Files read at once."""

_readers: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
_readers_lock = threading.Lock()


@contextmanager
def open_asset(href: str, *, needs_crs: bool = True) -> Iterator[DatasetReader]:
    """A remote GeoTIFF or JPEG 2000. A failure to open it, or to read it in the block, is a `SourceError`."""
    # One reader a file: rasterio holds the GIL while it waits for another thread's download of the same
    # bytes, and that thread needs the GIL to log a retry.
    with _readers_lock:
        turn = _readers.setdefault(href, threading.Lock())
    with turn, closing(AssetFile(href)) as file, file.opened() as dataset:
        if needs_crs and not dataset.crs:
            raise SourceError(f"{file.name} has no coordinate system. Use another catalogue.")
        yield dataset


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
