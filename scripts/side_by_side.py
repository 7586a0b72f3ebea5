"""Put RGB rasters of one size beside each other: side_by_side.py MAP.tif IMAGERY.tif OUT.png"""

import sys

import numpy as np
import rasterio
from PIL import Image

GAP = 8


def main(sources: list[str], out: str) -> None:
    panels = []
    for source in sources:
        with rasterio.open(source) as raster:
            panels.append(raster.read((1, 2, 3), masked=True).filled(255).transpose(1, 2, 0))
        panels.append(np.full((raster.height, GAP, 3), 255, np.uint8))
    Image.fromarray(np.hstack(panels[:-1])).save(out)
    print(f"Wrote {out}")


if __name__ == "__main__":
    main(sys.argv[1:-1], sys.argv[-1])
