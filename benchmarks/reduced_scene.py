"""Score `superres --steps 1` on a real scene: reduce each band four times, enlarge it again, and compare.

    python -m benchmarks.reduced_scene B02.tif B03.tif B04.tif B08.tif B11.tif

The files cover the same ground, at 10 m or 20 m. The figures are dB of PSNR over back-projection.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
import torch
from affine import Affine
from torch import Tensor
from torch.nn.functional import avg_pool2d

import geogen
from geogen.evaluation.metrics import back_projection
from geogen.networks.interface import SCALE
from geogen.training.data.sensor import simulate_sensor

SENSORS = ((2.0, 0), (1.6, 0), (2.4, 0), (2.0, 20))
"""The blur's sigma in output pixels, and the noise in the files' units."""


def write_reduced(source: Path, folder: Path, sigma: float, noise: float) -> tuple[Tensor, Tensor]:
    """The band, and the reduction of it that is now in `folder`."""
    with rasterio.open(source) as file:
        block = round(2 * SCALE * 10 / file.res[0])
        rows, columns = (side - side % block for side in file.shape)
        truth = torch.from_numpy(file.read(1, out_dtype="float32")[:rows, :columns])[None, None]
        place = {"crs": file.crs, "transform": file.transform @ Affine.scale(SCALE)}
    low = simulate_sensor(truth, sigma)
    low = (low + noise * torch.randn_like(low)).round().clamp(min=1)
    with rasterio.open(
        folder / source.name, "w", "GTiff", columns // SCALE, rows // SCALE, 1, dtype="uint16", **place
    ) as file:
        file.write(low[0].numpy().astype(np.uint16))
    return truth, low


def gains(sources: list[Path], model: str | None, sigma: float, noise: float) -> list[float]:
    torch.manual_seed(0)
    with TemporaryDirectory() as scratch:
        pairs = [write_reduced(source, Path(scratch), sigma, noise) for source in sources]
        enlarged = geogen.superres([Path(scratch, source.name) for source in sources], model=model, steps=1)
    result = []
    for band, (truth, low) in zip(np.asarray(enlarged, np.float32), pairs, strict=True):
        made = avg_pool2d(torch.from_numpy(band)[None, None], len(band) // truth.shape[2])
        ours, theirs = ((image - truth).square().mean() for image in (made, back_projection(low)))
        result.append(float(10 * (theirs / ours).log10()))
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bands", nargs="+", type=Path)
    parser.add_argument("--model")
    options = parser.parse_args()
    print("| Sigma | Noise |", *(f"{path.stem} |" for path in options.bands))
    print("|--:" * (2 + len(options.bands)) + "|")
    for sensor in SENSORS:
        cells = [*map(str, sensor), *(f"{gain:.2f}" for gain in gains(options.bands, options.model, *sensor))]
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
