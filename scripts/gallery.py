"""Draw the gallery's pictures: python scripts/gallery.py DATA_FOLDER OUT_FOLDER [NAME]..."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from PIL import Image
from pyproj import Transformer
from rasterio.windows import Window

import geogen
from geogen.core.display import display_colour

SIDE = 560
SAMPLE = Path(__file__).parents[1] / "sample_aoi" / "map.geojson"

type Panels = list[NDArray]


def site(name: str, row: int, column: int, data: Path) -> Panels:
    """The map, the scene and the result, from a pixel of the site's scene."""
    scene, (osm,) = data / "sites" / name / "scene.tif", (data / "sites" / name).glob("map.*")
    window = Window(column, row, SIDE // 10, SIDE // 10)
    with rasterio.open(scene) as file:
        seen = file.read((1, 2, 3), window=window)
        area = {"bbox": file.window_bounds(window), "bbox_crs": file.crs, "osm": osm}
    seen = seen if seen.dtype == np.uint8 else display_colour(seen / 10_000)
    drawn = geogen.render(**area, style="carto", res=1, no_infill=True, allow_empty=True)
    return [drawn.values, seen.repeat(10, 1).repeat(10, 2), geogen.synth(**area, scene=scene).values]


def around(longitude: float, latitude: float, osm: Path, side: int = SIDE) -> dict[str, Any]:
    zone = 32600 + 100 * (latitude < 0) + int(longitude // 6) + 31
    west, south = np.round(Transformer.from_crs(4326, zone, always_xy=True).transform(longitude, latitude))
    return {"bbox": (west, south, west + side, south + side), "bbox_crs": zone, "osm": osm}


def map_alone(osm: Path, longitude: float, latitude: float, data: Path) -> Panels:
    """The map without infill, and the result."""
    area = around(longitude, latitude, data / osm)
    return [geogen.render(**area, style="carto", res=1, no_infill=True).values, geogen.synth(**area).values]


def styles(data: Path) -> Panels:
    names = ("pardubice", "chateaugiron", "american-suburb", "arid", "asian-town")
    return [geogen.synth(**around(15.0045, 50.0152, SAMPLE, 320), style=name).values for name in names]


def superres(data: Path) -> Panels:
    """The input, one step and the default."""
    (folder,) = (data / "sentinel2").glob("S2*_T48QUE_*")
    with rasterio.open(next(folder.glob("*B04*"))) as file:
        area = {"bbox": file.window_bounds(Window(660, 160, SIDE // 4, SIDE // 4)), "bbox_crs": file.crs}
    mean, textured = (geogen.superres(folder, only="B04,B03,B02", steps=steps, **area) for steps in (1, 2))
    blocks = mean.coarsen(y=4, x=4).mean()
    bands = (image.sel(band=["B04", "B03", "B02"]).values for image in (blocks, mean, textured))
    low, *high = (display_colour(values / 10_000) for values in bands)
    return [low.repeat(4, 1).repeat(4, 2), *high]


PICTURES: dict[str, Callable[[Path], Panels]] = {
    "bolzano": partial(site, "bolzano", 222, 118),
    "horice": partial(site, "horice", 248, 226),
    "bangkok": partial(site, "bangkok", 140, 76),
    "sao-paulo": partial(map_alone, Path("osm/sao-paulo.osm.pbf"), -46.645, -23.560),
    "perth": partial(map_alone, Path("osm/perth.osm"), 115.8985, -31.9835),
    "monaco": partial(map_alone, Path("osm/monaco.osm.pbf"), 7.4180, 43.7325),
    "village": partial(map_alone, SAMPLE, 15.003, 50.0142),
    "styles": styles,
    "superres": superres,
}

if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:3])
    for name in sys.argv[3:] or PICTURES:
        panels = [
            np.pad(panel[:3], ((0, 0), (0, 0), (0, 6)), constant_values=255) for panel in PICTURES[name](data)
        ]
        pixels = np.concatenate(panels, 2)[..., :-6].transpose(1, 2, 0).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(out / f"{name}.jpg", quality=88)
