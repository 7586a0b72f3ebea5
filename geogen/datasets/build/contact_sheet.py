"""One picture that shows at a glance whether a dataset's pairs are right."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageOps

from geogen.core.landcover import COVERS
from geogen.datasets.folder import MAP_MARGIN, Chip, Dataset, unit_range
from geogen.networks.interface import SCALE

CONTACT_FILE = "contact-sheet.png"
SIDE = 224
CAPTION = 18
COLUMNS = 3
SHOWN = {"train": 12, "val": 6}
MASK_COLOUR = (255, 0, 255)


def contact_sheet(dataset: Dataset) -> Image.Image:
    """Evenly chosen chips, each beside the model's input. Ground that is not used is tinted."""
    records = []
    for split in ("train", "val"):
        chips = dataset.records(split)
        records += chips[:: max(1, math.ceil(len(chips) / SHOWN[split]))]
    width, height = 2 * SIDE + 12, SIDE + CAPTION + 8
    sheet = Image.new("RGB", (COLUMNS * width, math.ceil(len(records) / COLUMNS) * height), "white")
    for number, record in enumerate(records):
        left, top = number % COLUMNS * width + 4, number // COLUMNS * height
        chip = dataset.read(record)
        imagery = _display(chip.image)
        imagery[~chip.valid] = imagery[~chip.valid] // 2 + np.array(MASK_COLOUR, np.uint8) // 2
        for side, picture in enumerate((_input(chip), Image.fromarray(imagery))):
            sheet.paste(ImageOps.contain(picture, (SIDE, SIDE)), (left + side * (SIDE + 2), top + CAPTION))
        caption = f"{record.split}  {record.id}  {record.label or ''}"
        ImageDraw.Draw(sheet).text((left, top + 4), caption, fill="black")
    return sheet


def _input(chip: Chip) -> Image.Image:
    if chip.layout is not None:
        colours = np.array([cover.colour for cover in COVERS], np.uint8)
        return ImageOps.crop(Image.fromarray(chip.layout.paint(colours[chip.layout.covers])), MAP_MARGIN)
    if chip.map is not None:
        return ImageOps.crop(Image.fromarray(chip.map), MAP_MARGIN)
    low = (
        Image.fromarray(_display(chip.image)).reduce(SCALE)
        if chip.low is None
        else Image.fromarray(_display(chip.low))
    )
    return low.resize(chip.valid.shape[::-1], Image.Resampling.NEAREST)


def _display(image: NDArray[np.uint8] | NDArray[np.uint16]) -> NDArray[np.uint8]:
    return np.rint(unit_range(image[..., :3]).clip(0, 1) * 255).astype(np.uint8)
