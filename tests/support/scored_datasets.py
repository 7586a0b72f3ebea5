"""Tiny datasets whose imagery follows their map, and models with known answers to score on them."""

from functools import partial

import numpy as np
import torch
from scipy.ndimage import gaussian_filter

from geogen.core.landcover import COVER_INDEX, SUPERSAMPLING, Layout
from geogen.datasets.folder import MAP_MARGIN, Chip, ChipRecord, Dataset, chip_path, write_chip
from geogen.networks.bands.projection import enlarge
from geogen.networks.interface import SCALE, SLOTS, Tiling

GRASS, ROAD, BUILDING = range(3)
LOOKS = np.uint8([[70, 110, 50], [150, 150, 150], [180, 70, 50]])


def texture(shape, seed):
    noise = np.random.default_rng(seed).normal(size=shape)
    return gaussian_filter(noise, (1.5, 1.5, 0)) * 60


def town(seed, size=(112, 224)):
    """A chip with one road and four buildings."""
    classes = np.zeros([side + 2 * MAP_MARGIN for side in size], np.int32)
    row = MAP_MARGIN + 20 + 3 * seed
    classes[row : row + 6] = ROAD
    for left in range(MAP_MARGIN + 8 + seed, MAP_MARGIN + 200, 50):
        classes[row + 14 : row + 28, left : left + 16] = BUILDING
    covers = np.uint8([COVER_INDEX[name] for name in ("grass", "minor_road", "building")])
    regions = classes.repeat(SUPERSAMPLING, 0).repeat(SUPERSAMPLING, 1)
    layout = Layout(
        regions, covers, np.uint64([1, 0, 2]), np.float32([9000, 0, 224]), np.zeros(3, np.float32)
    )
    image = LOOKS[classes[MAP_MARGIN:-MAP_MARGIN, MAP_MARGIN:-MAP_MARGIN]] + texture((*size, 3), seed)
    return Chip(image.clip(0, 255).astype(np.uint8), np.ones(size, bool), layout)


def write_dataset(path, task, val, train=(), name="town", credits=("Somebody's imagery",)):
    res, records = 1.0 if task == "synth" else 2.5, []
    for split, chips in (("val", val), ("train", train)):
        for index, chip in enumerate(chips):
            place = [res, 0, 500_003 * res + 1000 * index, 0, -res, 1_000_005 * res]
            bands = list(SLOTS[: chip.image.shape[2]])
            records.append(ChipRecord(f"{split}{index}", split, name, bands, "EPSG:32633", place))
            write_chip(chip_path(path, records[-1]), chip)
    dataset = Dataset(path, name, task, res, records, list(credits))
    dataset.save_manifest()
    return dataset


class Painter:
    """Paints each region one colour, with the imagery's kind of texture."""

    tiling = Tiling(window=256, context=96, align=16)

    def __init__(self, looks=LOOKS):
        self.looks, self.origins = looks, []

    def __call__(self, layout, origin):
        self.origins.append(origin)
        image = layout.paint(self.looks)[96:-96, 96:-96]
        return (image + texture(image.shape, origin[1])).clip(0, 255).astype(np.uint8).transpose(2, 0, 1)


class Bicubic:
    """With noise, which differs between samples, where the input's red is above `noisy_above`."""

    tiling = Tiling(window=64, context=8, align=4)
    has_mean = False

    def __init__(self, noisy_above=np.inf):
        self.noisy_above = noisy_above

    def __call__(self, low, present, origin, metadata):
        edge = SCALE * self.tiling.context
        return partial(self.draw, enlarge(torch.from_numpy(low)[None])[0, :, edge:-edge, edge:-edge].numpy())

    def draw(self, high, sample):
        noise = np.random.default_rng(sample).standard_normal(high.shape, np.float32)
        return high + np.float32(0.1) * noise * (high[0] > self.noisy_above)
