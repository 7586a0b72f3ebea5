"""Small scenes that behave like Sentinel-2's, and the checks that a user would make on their enlargements."""

import numpy as np
import rasterio
import torch
from rasterio import Affine
from scipy.ndimage import gaussian_filter

import geogen
from geogen.networks.bands.projection import reduce

CRS = "EPSG:32633"
TRANSFORM = Affine(10, 0, 500_040, 0, -10, 5_000_040)
FOUR = ("B04", "B03", "B02", "B08")


def truth(count, height, width, seed=0):
    """Digital numbers at 2.5 m: fields with sharp edges, which each band sees with its own contrast."""
    random = np.random.default_rng(seed)
    fields = np.sign(gaussian_filter(random.normal(size=(2, 4 * height, 4 * width)), (0, 7, 7)))
    contrast = random.uniform(100, 350, (count, 2))
    return np.einsum("bk,khw->bhw", contrast, fields) + 1200 + 100 * np.arange(count)[:, None, None]


def reduced(high, factor=4):
    return reduce(torch.from_numpy(np.array(high, float))[None], factor)[0].numpy()


def ground(count=4, height=40, width=48, seed=0):
    return reduced(truth(count, height, width, seed)).round().astype("uint16")


def grown(mask, factor=4):
    return mask.repeat(factor, -2).repeat(factor, -1)


def error(high, low, valid=None, factor=4):
    """Of the enlargement, reduced again over its valid pixels alone, at each valid pixel."""
    valid = np.broadcast_to(True if valid is None else valid, low.shape)
    mask = grown(valid, factor)
    back = reduced(np.where(mask, high, 0), factor)[valid] / reduced(mask, factor)[valid]
    return np.abs(back - low[valid])


def write(path, pixels, names=None, *, mask=None, tags=None, scales=None, offsets=None, **profile):
    pixels = pixels.reshape(-1, *pixels.shape[-2:])
    count, height, width = pixels.shape
    profile = {"driver": "GTiff", "crs": CRS, "transform": TRANSFORM} | profile
    if path.suffix == ".jp2":
        profile |= {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(
        path, "w", count=count, height=height, width=width, dtype=pixels.dtype, **profile
    ) as file:
        file.write(pixels)
        file.update_tags(**tags or {})
        if names:
            file.descriptions = tuple(names)
        if scales:
            file.scales, file.offsets = scales, offsets
        if mask is not None:
            file.write_mask(mask)
    return path


def write_bands(folder, metres, pattern="{band}.tif", size=36, seed=0, **profile):
    """One file for each band in `metres`, at that resolution. Returns each band's pixels."""
    bands = {}
    for (band, side), high in zip(metres.items(), truth(len(metres), size, size, seed), strict=True):
        bands[band] = reduced(high[None], 4 * side // 10).round().astype("uint16")
        place = {"transform": TRANSFORM @ Affine.scale(side / 10)} | profile
        write(folder / pattern.format(band=band, metres=side), bands[band], **place)
    return bands


def enlarge(scene, **options):
    """Runs `superres` to a file, and gives that file's pixels and the closed dataset's description."""
    (out,) = geogen.superres(scene, as_array=False, overwrite=True, **options).outputs
    with rasterio.open(out) as file:
        names = ("crs", "transform", "nodata", "descriptions", "scales", "offsets", "colorinterp", "bounds")
        facts = {name: getattr(file, name) for name in names}
        return file.read(), facts | {"tags": file.tags(), "masks": file.read_masks() > 0, "path": out}
