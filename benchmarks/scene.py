"""A made-up Sentinel-2 scene. Its texture matters, because it sets the cost of compressing the result."""

from pathlib import Path

import cv2
import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.windows import Window

BANDS = ("B04", "B03", "B02", "B08")
COVERS = np.array(
    [  # reflectance × 10,000 in each band; then the strength of the texture, and the share of the ground
        (280, 450, 260, 2900, 0.22, 0.30),  # woods
        (480, 720, 420, 3700, 0.10, 0.30),  # crops
        (1500, 1150, 820, 2400, 0.08, 0.22),  # bare soil
        (1250, 1100, 950, 2100, 0.45, 0.15),  # town
        (260, 420, 380, 200, 0.03, 0.03),  # water
    ]
)
COARSE = {"B01": 6, "B05": 2, "B06": 2, "B07": 2, "B8A": 2, "B09": 6, "B11": 2, "B12": 2}
"""The other bands of a twelve-band stack, with their pixel sizes in those of `BANDS`."""
PARCEL_PIXELS = 500
BLOCK = 1024


def write_scene(path: Path, side: int, corner: tuple[int, int] = (399_960, 5_600_040)) -> None:
    profile = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, corner[0], 0, -10, corner[1])}
    layout = {"tiled": True, "blockxsize": 512, "blockysize": 512, "compress": "deflate", "predictor": 2}
    with rasterio.open(
        path, "w", "GTiff", side, side, 4, dtype="uint16", nodata=0, **profile, **layout
    ) as file:
        file.descriptions = BANDS
        for row in range(0, side, BLOCK):
            for column in range(0, side, BLOCK):
                height, width = min(BLOCK, side - row), min(BLOCK, side - column)
                pixels = _landscape(np.random.default_rng([row, column]))
                file.write(pixels[:, :height, :width], window=Window(column, row, width, height))


def write_stack(path: Path, four_bands: Path) -> None:
    """A scene with mixes of its bands as the coarse ones, repeated onto its grid as in exports."""
    with rasterio.open(four_bands) as file:
        bands, profile = list(file.read()), file.profile | {"count": len(BANDS) + len(COARSE)}
    height, width = bands[0].shape
    mixes = np.random.default_rng(0).dirichlet(np.ones(len(BANDS)), len(COARSE))
    for step, mix in zip(COARSE.values(), mixes, strict=True):
        coarse = cv2.blur(np.tensordot(mix, bands[: len(BANDS)], 1), (step, step), anchor=(0, 0))[
            ::step, ::step
        ]
        bands.append(coarse.repeat(step, 0).repeat(step, 1)[:height, :width].astype(profile["dtype"]))
    with rasterio.open(path, "w", **profile) as file:
        file.write(np.stack(bands))
        file.descriptions = (*BANDS, *COARSE)


def _landscape(rng: np.random.Generator) -> NDArray[np.uint16]:
    """Parcels with sharp edges and texture at every scale, through a sensor's blur and noise."""
    centres = (rng.random((BLOCK, BLOCK)) > 1 / PARCEL_PIXELS).astype(np.uint8)
    _, parcels = cv2.distanceTransformWithLabels(centres, cv2.DIST_L2, 3)
    covers = rng.choice(COVERS, parcels.max() + 1, p=COVERS[:, 5]).astype(np.float32)
    covers[:, :4] *= rng.lognormal(0, 0.15, (len(covers), 4))
    ground = covers[parcels]
    texture = np.zeros((BLOCK, BLOCK), np.float32)
    for octave in range(6):
        noise = rng.standard_normal((BLOCK >> octave,) * 2, np.float32)
        texture += cv2.resize(noise, (BLOCK, BLOCK), interpolation=cv2.INTER_CUBIC) / 2
    seen = cv2.GaussianBlur(ground[..., :4] * np.exp(ground[..., 4] * texture)[..., None], (0, 0), 0.55)
    seen += 12 * rng.standard_normal(seen.shape, np.float32)
    return seen.clip(1, 15_000).astype(np.uint16).transpose(2, 0, 1)
