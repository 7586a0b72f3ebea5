"""The cover of each pixel."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox

from geogen.core.landcover import COVERS, Layout
from geogen.mosaic.job import Band, Raster

NO_LABEL = 255
COVER_BAND = Band(
    "cover",
    categorical=True,
    palette={value: cover.colour for value, cover in enumerate(COVERS)},
    classes={value: cover.name for value, cover in enumerate(COVERS)},
)


def label_tags(image_tags: Mapping[str, str]) -> dict[str, str]:
    return {**image_tags, "TIFFTAG_IMAGEDESCRIPTION": "What was drawn in a generated image."}


def label_raster(grid: GeoBox, image_tags: Mapping[str, str], *further: Band) -> Raster:
    return Raster(grid, "uint8", (COVER_BAND, *further), nodata=NO_LABEL, tags=label_tags(image_tags))


def pixel_labels(layout: Layout, values: NDArray[np.uint8] | None = None) -> NDArray[np.uint8]:
    """The commonest among each pixel's four samples, of the covers or of other `values` by region."""
    values = layout.covers if values is None else values
    a, b, c, d = (values.take(layout.regions[row::2, column::2]) for row in (0, 1) for column in (0, 1))
    return np.where(
        (a == b) | (a == c) | (a == d), a, np.where((b == c) | (b == d), b, np.where(c == d, c, a))
    )
