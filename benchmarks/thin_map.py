"""Score `synth` from a town's whole map, and from only its roads, railways and water.

    python -m benchmarks.thin_map pairs/pardubice/val pairs/pardubice/osm.geojson [--model M] [--scene]

The sheets are orthophotos that make up a rectangle. The figure is the judge's kernel distance from them.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import rasterio
import torch
from odc.geo.geobox import GeoBox
from rasterio.merge import merge
from rasterio.warp import Resampling, reproject

import geogen
from geogen.evaluation import judge
from geogen.evaluation.metrics import Floats, Mask, kernel_distance
from geogen.training.data.synth.scenes import Sensor

_SCENE_PIXEL = 10


def real_ground(sheets: Path) -> tuple[Floats, Mask, GeoBox]:
    """The sheets at 1 m in their UTM zone, as (height, width, 3) from 0 to 1."""
    paths = sorted(path for path in sheets.iterdir() if path.suffix in (".jpg", ".tif"))
    mosaic, transform = merge(paths)
    with rasterio.open(paths[0]) as first:
        crs = first.crs
    extent = GeoBox(mosaic.shape[1:], transform, crs.to_wkt()).extent
    grid = GeoBox.from_geopolygon(extent.to_crs("utm"), resolution=_SCENE_PIXEL).zoom_to(resolution=1)
    image = np.full((3, *grid.shape), np.nan, np.float32)
    places = {"src_transform": transform, "src_crs": crs, "dst_transform": grid.affine, "dst_crs": grid.crs}
    reproject(mosaic[:3] / np.float32(255), image, dst_nodata=np.nan, resampling=Resampling.average, **places)
    valid = ~np.isnan(image[0])
    return np.where(valid[..., None], image.transpose(1, 2, 0), np.nanmean(image, (1, 2))), valid, grid


def write_thin_map(whole: Path, path: Path) -> Path:
    content = json.loads(whole.read_text("utf-8"))
    content["features"] = [feature for feature in content["features"] if _is_kept(feature["properties"])]
    path.write_text(json.dumps(content), "utf-8")
    return path


def _is_kept(tags: dict[str, Any]) -> bool:
    return any(map(tags.get, ("highway", "railway", "waterway"))) or tags.get("natural") == "water"


def write_scene(real: Floats, grid: GeoBox, path: Path) -> Path:
    pixels = Sensor().scene(real, 1, seed=0, cell=_SCENE_PIXEL).colour.round().astype(np.uint8)
    coarse = grid.zoom_out(_SCENE_PIXEL)
    with rasterio.open(
        path, "w", "GTiff", *coarse.shape.xy, 3, str(grid.crs), coarse.affine, "uint8"
    ) as file:
        file.write(pixels)
    return path


def tokens(image: Floats, valid: Mask) -> Floats:
    return judge.tokens(judge.cut_tiles(image, valid), torch.device("cpu"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sheets", type=Path)
    parser.add_argument("map", type=Path, help="GeoJSON with OSM tags")
    parser.add_argument("--model")
    parser.add_argument("--seeds", type=int, default=1, help="how many to average over")
    parser.add_argument("--scene", action="store_true", help="also give a scene, simulated from the sheets")
    arguments = parser.parse_args()

    real, valid, grid = real_ground(arguments.sheets)
    real_tokens = tokens(real, valid)
    print(f"{len(real_tokens)} tiles")
    with TemporaryDirectory() as folder:
        thin = write_thin_map(arguments.map, Path(folder, "thin.geojson"))
        shared: dict[str, Any] = {
            "bbox": grid.boundingbox[:4],
            "bbox_crs": str(grid.crs),
            "model": arguments.model,
        }
        if arguments.scene:
            shared["scene"] = write_scene(real, grid, Path(folder, "scene.tif"))
        cases: dict[str, dict[str, Any]] = {
            "whole map": {"osm": arguments.map},
            "roads, railways and water": {"osm": thin},
            "the same, no infill": {"osm": thin, "no_infill": True},
        }
        for name, options in cases.items():
            made = (geogen.synth(seed=seed, **shared, **options) for seed in range(arguments.seeds))
            pictures = (array.to_numpy().transpose(1, 2, 0) / np.float32(255) for array in made)
            distances = np.array([kernel_distance(tokens(image, valid), real_tokens) for image in pictures])
            print(f"{name:<28}{distances.mean():6.1f}   ({', '.join(f'{one:.1f}' for one in distances)})")


if __name__ == "__main__":
    main()
