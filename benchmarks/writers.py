"""geogen's GeoTIFF writer against GDAL's COG driver, and the cost of each other format.

Run `python -m benchmarks.writers ORTHOPHOTO [--side 8192]`. The photo is repeated to that size.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from odc.geo.geobox import GeoBox

from benchmarks.measure import ROOT, measure
from geogen.mosaic.engine import run_job
from geogen.mosaic.job import RGB, Job, Patch, Raster, Window
from geogen.mosaic.windows import split
from geogen.mosaic.workers import cores

GDAL = {
    "GDAL COG, DEFLATE level 1": {"compress": "DEFLATE", "level": 1},
    "GDAL COG, ZSTD level 1": {"compress": "ZSTD", "level": 1},
}
SUFFIXES = (".tif", ".png", ".jpg", ".mbtiles", ".pmtiles", ".nc", ".zarr")


class Repeat(Job[Window]):
    def __init__(self, photo: Path, side: int) -> None:
        with rasterio.open(photo) as file:
            self.pixels = file.read([1, 2, 3], window=((0, 1024), (0, 1024)))
        self.pixels = np.tile(self.pixels, (1, *(-(-1024 // n) for n in self.pixels.shape[1:])))
        grid = GeoBox((side, side), rasterio.Affine(1, 0, 500_000, 0, -1, 5_000_000), "EPSG:32633")
        self.rasters = (Raster(grid, "uint8", RGB, masked=True),)

    def read(self, window: Window) -> Window:
        return window

    def run(self, conditions: Window, window: Window) -> list[Patch]:
        return [Patch(self.pixels[:, : window.height, : window.width])]


def write_with_gdal(job: Repeat, options: dict[str, object]) -> None:
    """The quickest way: windows into an uncompressed file, since the driver can only copy a whole raster."""
    grid = job.rasters[0].grid
    profile = {"count": 3, "dtype": "uint8", "crs": str(grid.crs), "transform": grid.affine, "tiled": True}
    with rasterio.Env(GDAL_CACHEMAX=128 << 20):
        with rasterio.open("draft.tif", "w", width=grid.width, height=grid.height, **profile) as file:
            for part in split(job.rasters[0].whole, 1024).values():
                window = rasterio.windows.Window(part.column, part.row, part.width, part.height)
                file.write(job.run(part, part)[0].pixels, window=window)
                file.write_mask(np.ones(part[2:], bool), window=window)
        shared = {"predictor": "YES", "blocksize": 256, "resampling": "AVERAGE", "num_threads": cores()}
        rasterio.shutil.copy("draft.tif", "out.tif", driver="COG", **shared, **options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--side", type=int, default=8192)
    parser.add_argument("--only", nargs="+", default=[*GDAL, *SUFFIXES])
    parser.add_argument("--here", action="store_true", help="write one case, in this process and folder")
    given = parser.parse_args()
    if given.here:
        job, case, began = Repeat(given.photo, given.side), given.only[0], time.process_time()
        write_with_gdal(job, GDAL[case]) if case in GDAL else run_job(job, [f"out{case}"], as_array=False)
        print(time.process_time() - began)
        return
    print("| Writer | CPU seconds | Peak MiB | File MB |\n|---|---|---|---|")
    program = f"import sys; sys.path.insert(0, {str(ROOT)!r}); from benchmarks.writers import main; main()"
    for case in given.only:
        with tempfile.TemporaryDirectory() as folder:
            words = [given.photo.resolve(), "--here", f"--side={given.side}", "--only", case]
            timing = measure([sys.executable, "-c", program, *words], Path(folder))
            files = [*Path(folder).glob("out.*"), *Path(folder).glob("out.zarr/*/*")]
            size = sum(file.stat().st_size for file in files)
        print(
            f"| {case} | {float(timing.printed):.1f} | {timing.peak_mib:.0f} | {size / 1e6:.0f} |", flush=True
        )


if __name__ == "__main__":
    main()
