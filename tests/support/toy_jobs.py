"""A job whose every pixel is a known function of its absolute position."""

import os
import time
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from odc.geo.geobox import GeoBox

from geogen.mosaic.job import Band, Job, Patch, Raster
from geogen.networks.interface import Tiling

NORTH_UP = Affine(1, 0, 500_000, 0, -1, 5_000_000)


def utm_grid(height, width, transform=NORTH_UP):
    return GeoBox((height, width), transform, "EPSG:32633")


def pattern(top, left, height, width, bands=1, dtype="uint8", salt=0):
    rows, columns = np.ogrid[top : top + height, left : left + width]
    base = (rows * 7 + columns * 3 + (rows * columns >> 4) + salt) % 101 + 1
    return np.stack([base + band for band in range(bands)]).astype(dtype)


def raster(height, width, bands=1, dtype="uint8", **options):
    return Raster(utm_grid(height, width), dtype, (Band(),) * bands, **options)


class PatternJob(Job):
    def __init__(self, *rasters, tiling=None, count=2, salt=0, pause=0.0, log=None, **attributes):
        self.rasters, self.salt, self.fingerprint = rasters, salt, str(salt)
        self._tiling, self._count, self._pause, self._log = tiling or Tiling(512, 0, 1), count, pause, log
        self.windows = []
        vars(self).update(attributes)

    @property
    def tiling(self):
        return self._tiling

    def workers(self, cores):
        return self._count

    def read(self, window):
        self.windows.append(window)
        if self._log:
            (Path(self._log) / f"{os.getpid()}.{window.row}.{window.column}").touch()
        time.sleep(self._pause)
        return window._replace(row=window.row + self.origin[0], column=window.column + self.origin[1])

    def run(self, conditions, window):
        place = conditions.scaled(self.scale)
        return [
            Patch(pattern(*place, len(each.bands), each.dtype, self.salt + index))
            for index, each in enumerate(self.rasters)
        ]


class FailingJob(PatternJob):
    def read(self, window):
        raise self.error


class ArrayJob(Job):
    """Writes the pixels that it is given."""

    def __init__(self, described, pixels, valid=None):
        self.rasters, self._pixels, self._valid = (described,), pixels, valid

    def read(self, window):
        return window.within(self.rasters[0].whole)

    def run(self, place, window):
        return [Patch(self._pixels[:, *place], None if self._valid is None else self._valid[place])]


def read(path, **options):
    with rasterio.open(path, **options) as file:
        return file.read()
