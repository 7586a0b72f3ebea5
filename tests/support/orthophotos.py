"""Made-up aerial imagery, and ways to look at the datasets that are cut from it."""

from functools import cache

import cv2
import numpy as np
import rasterio
import shapely
from affine import Affine

from tests.support.osm_maps import EAST, NORTH, UTM


@cache
def landscape(side, bands=3, seed=0):
    """(bands, side, side) 8-bit fields and roofs, with no pure black or white. Read-only."""
    rng = np.random.default_rng(seed)

    def patches(size, count):
        coarse = rng.uniform(-1, 1, (side // size + 1, side // size + 1, count)).astype(np.float32)
        return coarse.repeat(size, 0).repeat(size, 1)[:side, :side]

    image = 125 + 20 * patches(53, bands) + 35 * patches(23, 1) + 40 * patches(7, 1) + 10 * patches(1, 1)
    image = np.moveaxis(cv2.GaussianBlur(image, (0, 0), 0.7), -1, 0).round().astype(np.uint8)
    image.flags.writeable = False
    return image


def placed(res, left=0, top=0):
    """The transform of a sheet whose corner is that many metres east and south of a fixed point."""
    return Affine(res, 0, EAST + left, 0, -res, NORTH - top)


def write_sheet(path, pixels, transform, crs=UTM, names=None, tags=None, **profile):
    path.parent.mkdir(parents=True, exist_ok=True)
    count, height, width = pixels.shape
    profile = {"driver": "GTiff", "dtype": pixels.dtype, "crs": crs, "transform": transform} | profile
    with rasterio.open(path, "w", count=count, height=height, width=width, **profile) as file:
        file.write(pixels)
        file.update_tags(**tags or {})
        if names:
            file.descriptions = names
    return path


def reassemble(dataset, side, split=None):
    """The chips laid back on the grid of `placed(dataset.res)`: (bands, side, side), and validity."""
    image = np.zeros((len(dataset.chips[0].bands), side, side), int)
    valid = np.zeros((side, side), bool)
    for record in dataset.records(split) if split else dataset.chips:
        chip = dataset.read(record)
        left, top = map(round, ~placed(dataset.res) @ (Affine(*record.transform) @ (0, 0)))
        rows, columns = np.nonzero(chip.valid)
        assert min(top + rows.min(), left + columns.min()) >= 0
        image[:, top + rows, left + columns] = chip.image[rows, columns].T
        valid[top + rows, left + columns] = True
    return image, valid


def valid_points(dataset, split):
    """Map coordinates of the rims of a split's valid ground."""
    points = []
    for record in dataset.records(split):
        valid = np.pad(dataset.read(record).valid, 1).astype(np.uint8)
        rows, columns = np.nonzero(valid - cv2.erode(valid, None))
        points.append(np.column_stack(Affine(*record.transform) @ (columns - 0.5, rows - 0.5)))
    return shapely.multipoints(np.concatenate(points)[::5])


def contents(folder):
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def as_reflectance(pixels):
    """Four bands of display values as a satellite would measure them."""
    return 0.02 + np.array([0.25, 0.22, 0.2, 0.5])[:, None, None] * (pixels / 255) ** 1.9


def sensed(fine, factor, sigma=0.5):
    """Through a Gaussian of `sigma` coarse pixels."""
    size = fine.shape[-1]
    distances = (np.arange(size) + 0.5) / factor - (np.arange(size // factor)[:, None] + 0.5)
    weights = np.exp(-0.5 * (distances / sigma) ** 2)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights @ fine @ weights.T
