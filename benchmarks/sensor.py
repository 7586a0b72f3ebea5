"""Sentinel-2's noise and its shifts between bands, which the simulated sensor of training copies.

    python -m benchmarks.sensor DATE1.tif DATE2.tif ...

The files hold B04, B03, B02 and B08 of the same ground on its native grid, in the order of their dates.
"""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import rasterio
from scipy.ndimage import convolve, fourier_shift, gaussian_filter, uniform_filter
from skimage.filters import window
from skimage.registration import phase_cross_correlation

from geogen.evaluation.metrics import Floats
from geogen.networks.interface import SCALE

GREEN = 1
INSIDE = np.s_[6:-6, 6:-6]


def detail(band: Floats) -> Floats:
    return np.asarray(band - gaussian_filter(band, 2))


def shift(band: Floats, onto: Floats) -> Floats:
    faded = (detail(each) * window("hann", band.shape) for each in (onto, band))
    return np.asarray(phase_cross_correlation(*faded, upsample_factor=50, normalization=None)[0])


def local_size(values: Floats) -> Floats:
    return np.asarray(np.sqrt(uniform_filter(values**2, 9).clip(0)))


def even_noise(band: Floats) -> float:
    """The finest variation of the smoothest twentieth of the ground."""
    return float(np.percentile(local_size(convolve(band, np.outer([1, -2, 1], [1, -2, 1]) / 6)), 5))


def noise_between(first: Floats, second: Floats) -> Floats:
    """What one date has of the two's difference, as a share of the local contrast, a row a band."""
    offset, rows = shift(second[GREEN], first[GREEN]), []
    for one, other in zip(first, second, strict=True):
        ours, theirs = detail(one), detail(np.fft.ifft2(fourier_shift(np.fft.fft2(other), offset)).real)
        difference = (ours - theirs * ours.std() / theirs.std()) / np.sqrt(2)
        rows.append((difference / local_size(one - uniform_filter(one, 9)))[INSIDE].ravel())
    return np.array(rows)


def main(paths: list[Path]) -> None:
    np.set_printoptions(precision=2, suppress=True)
    scenes = {}
    for path in paths:
        with rasterio.open(path) as file:
            scenes[path.stem] = bands = file.read(out_dtype="float32")
        shifts = np.array([SCALE * np.hypot(*shift(band, bands[GREEN])) for band in bands])
        noise = np.array([even_noise(band) for band in bands])
        print(f"{path.stem}: output pixels from green {shifts}; noise on even ground {noise}")
    for first, second in pairwise(scenes):
        noise = noise_between(scenes[first], scenes[second])
        shared = np.corrcoef(noise)[GREEN]
        print(f"{first} to {second}: noise by contrast {noise.std(1)}; its correlation with green's {shared}")


if __name__ == "__main__":
    main([Path(word) for word in sys.argv[1:]])
