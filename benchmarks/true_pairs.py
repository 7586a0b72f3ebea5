"""Any program's enlargements of real scenes, scored against orthophotos by the method of `geogen eval`.

A pair is `N_s2.tif`, with Sentinel-2's twelve bands as reflectance × 10,000, and `N_ortho.tif`, with red,
green, blue and near infrared in the same units on a grid four times finer.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import rasterio
import torch

from benchmarks.scene import BANDS
from geogen.evaluation.comparison import Comparison, Judges, Reference
from geogen.evaluation.metrics import Floats
from geogen.evaluation.true_pairs import RIM, displayed, matched
from geogen.networks.bands.projection import enlarge

_BAND_NUMBERS = (4, 3, 2, 8)
_WHITE = 3000
_SCORED = np.s_[RIM:-RIM, RIM:-RIM]


class TruePair:
    def __init__(self, scene: Path, folder: Path) -> None:
        """Writes the scene's four 10 m bands to `self.scene` in `folder`, as every program takes them."""
        self.scene = folder / scene.name
        folder.mkdir(parents=True, exist_ok=True)
        with (
            rasterio.open(scene) as stack,
            rasterio.open(self.scene, "w", **stack.profile | {"count": len(BANDS)}) as four,
        ):
            four.write(stack.read(_BAND_NUMBERS))
            four.descriptions = BANDS
        bicubic = (
            enlarge(torch.from_numpy(read(self.scene)).permute(2, 0, 1)[None])[0].permute(1, 2, 0).numpy()
        )
        valid = np.ones(bicubic.shape[:2], bool)
        real = matched(read(scene.with_name(scene.name.replace("_s2", "_ortho"))), valid, bicubic)
        self.bicubic = bicubic
        self.real = Reference(real[_SCORED], valid[_SCORED], Judges(torch.device("cpu")), displayed)

    def scores(self, image: Floats) -> list[float]:
        """PSNR of the visible bands and of near infrared, and the judge's distance."""
        comparison = Comparison(baseline=True)
        comparison.add(image[_SCORED], self.real)
        scores = comparison.scores()
        return [
            score or np.nan for score in (scores["psnr"], scores["nir_psnr"], comparison.token_distance())
        ]


def read(path: Path) -> Floats:
    with rasterio.open(path) as file:
        return file.read(out_dtype="float32").transpose(1, 2, 0) / _WHITE


def against_bicubic(pairs: Sequence[TruePair], images: Sequence[Floats]) -> str:
    made = np.array([pair.scores(image) for pair, image in zip(pairs, images, strict=True)])
    plain = np.array([pair.scores(pair.bicubic) for pair in pairs])
    (visible, infrared, _), distance = (made - plain).mean(0), (made / plain)[:, 2].mean()
    return (
        f"{visible:+.2f} dB over bicubic, near infrared {infrared:+.2f}; perceptual distance {distance:.2f}"
    )
