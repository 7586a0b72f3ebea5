"""A few made-up pictures in the layouts of Pix2Pix's maps and of fMoW."""

import json

import numpy as np
from PIL import Image


def write_pix2pix(folder, map_first=False, size=128):
    """Returns the imagery and the map that every picture holds."""
    drawn = np.full((size, size, 3), (242, 239, 233), np.uint8)
    drawn[20:50, 30:90], drawn[:, 8:16] = (217, 208, 201), 255
    image = drawn // 3 + np.random.default_rng(0).integers(0, 60, drawn.shape, np.uint8)
    for name in ("train/1.png", "train/2.png", "val/1.png"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.hstack([drawn, image] if map_first else [image, drawn])).save(folder / name)
    return image, drawn


def write_fmow(folder):
    rng = np.random.default_rng(0)
    for split, category in (("train", "airport"), ("train", "crop_field"), ("val", "airport")):
        site = folder / split / category / f"{category}_0"
        site.mkdir(parents=True)
        image = rng.integers(60, 200, (256, 384, 3), np.uint8)
        image[:, :60] = image[:, -60:] = 0
        Image.fromarray(image).save(site / f"{category}_0_0_rgb.jpg")
        fields = {
            "gsd": 0.5,
            "img_width": 384,
            "img_height": 256,
            "cloud_cover": 12,
            "timestamp": "2016-07-21T10:30:08Z",
            "raw_location": "POLYGON ((10 45, 11 45, 11 46, 10 46, 10 45))",
            "bounding_boxes": [{"ID": 1, "category": category, "box": [10, 10, 100, 100]}],
        }
        (site / f"{category}_0_0_rgb.json").write_text(json.dumps(fields))
