"""Remove ten real buildings from a photo with `edit`, add ten elsewhere, and ask the segmenter what it sees.

    python -m benchmarks.edit_check DATASET MAP SHEETS --picture edit.jpg

DATASET trains the segmenter. SHEETS is a folder of its validation imagery, and MAP has the buildings there.
The ten are drawn at random from the detached buildings that the segmenter finds in the real photo.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import geopandas
import numpy as np
import rasterio
import rasterio.merge
import shapely
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from PIL import Image
from rasterio.features import geometry_mask
from rasterio.warp import Resampling, reproject
from shapely.affinity import rotate, translate

import geogen
from geogen.aoi.grid import lattice_grid
from geogen.aoi.rasters import read_grid
from geogen.core.masks import Mask, grown
from geogen.datasets.folder import open_dataset
from geogen.evaluation.fidelity import TOLERANCE
from geogen.evaluation.segmenter import BUILDING, Segmenter, segmenter_for

COUNT = 10
CROP = 200
"""The side of each square of the picture, in the photo's pixels."""


def buildings_seen(segmenter: Segmenter, path: Path, lattice: GeoBox) -> Mask:
    image = np.zeros((3, *lattice.shape.yx), np.uint8)
    with rasterio.open(path) as file:
        place = {"dst_transform": lattice.affine, "dst_crs": str(lattice.crs)}
        reproject(rasterio.band(file, [1, 2, 3]), image, resampling=Resampling.average, **place)
    return grown(segmenter.classes(image.transpose(1, 2, 0) / np.float32(255)) == BUILDING, TOLERANCE)


def share(shape: shapely.Geometry, seen: Mask, lattice: GeoBox) -> float:
    return float(seen[geometry_mask([shape], seen.shape, lattice.affine, invert=True)].mean())


def plan(
    features: geopandas.GeoDataFrame, ground: shapely.Polygon, seen: Mask, lattice: GeoBox, seed: int
) -> tuple[list[shapely.Geometry], list[shapely.Geometry]]:
    """The footprints to remove, and the same ones turned and moved to land with nothing built on it."""
    random = np.random.default_rng(seed)
    buildings = features.geometry[features.building.notna()]
    taken = features.geometry[
        features.reindex(columns=["building", "highway", "railway", "waterway"]).notna().any(axis=1)
        | (features.natural == "water")
    ]
    old, new = [], []
    for shape in buildings[buildings.area.between(90, 600) & buildings.within(ground)].sample(
        frac=1, random_state=seed
    ):
        if len(old) < COUNT and buildings.dwithin(shape, 3).sum() == 1 and share(shape, seen, lattice) >= 0.5:
            old.append(shape)
    while len(new) < len(old):
        shape = rotate(old[len(new)], random.uniform(0, 180))
        place = random.uniform(ground.bounds[:2], ground.bounds[2:])
        shape = translate(shape, *(place - shape.centroid.coords[0]))
        free = shape.within(ground) and not taken.dwithin(shape, 8).any() and taken.dwithin(shape, 30).any()
        if (
            free
            and not shapely.dwithin(shape, old + new, 20).any()
            and share(shape.buffer(5), seen, lattice) == 0
        ):
            new.append(shape)
    return old, new


def picture(images: list[NDArray[Any]], grid: GeoBox, places: geopandas.GeoSeries) -> Image.Image:
    """Before above after, at the photo's own scale: removed buildings, then added ones."""
    squares: list[list[NDArray[Any]]] = [[], []]
    for point in places.centroid.to_crs(str(grid.crs)):
        column, row = (int(at) - CROP // 2 for at in grid.wld2pix(point.x, point.y))
        for line, image in zip(squares, images, strict=True):
            square = image[:, row : row + CROP, column : column + CROP].transpose(1, 2, 0)
            line.append(np.pad(square, ((2, 2), (2, 2), (0, 0)), constant_values=255))
    half = len(places) // 2
    return Image.fromarray(
        np.vstack([np.hstack(line[at : at + half]) for at in (0, half) for line in squares])
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=open_dataset)
    parser.add_argument("map", type=Path)
    parser.add_argument("sheets", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--picture", type=Path, default=Path("edit.jpg"))
    parser.add_argument("--shown", type=int, default=5, help="how many of each ten the picture shows")
    options = parser.parse_args()
    segmenter = segmenter_for(options.dataset)
    assert segmenter is not None

    with TemporaryDirectory() as folder:
        before, after = Path(folder, "before.tif"), Path(folder, "after.tif")
        sheets = [path for path in sorted(options.sheets.iterdir()) if path.suffix in (".jpg", ".tif")]
        rasterio.merge.merge(
            sheets, dst_path=before, dst_kwds={"driver": "GTiff", "compress": "none", "photometric": "rgb"}
        )
        grid = read_grid(before)[0]
        lattice = lattice_grid(grid, options.dataset.res)
        crs = str(lattice.crs)
        features = geopandas.read_file(
            options.map, mask=geopandas.GeoSeries(grid.extent.geom, crs=str(grid.crs))
        )
        ground = grid.footprint(crs).geom.buffer(-60)
        seen = buildings_seen(segmenter, before, lattice)
        old, new = plan(features.to_crs(crs), ground, seen, lattice, options.seed)
        remove, add = (geopandas.GeoSeries(shapes, crs=crs) for shapes in (old, new))
        geogen.edit(
            before, osm=options.map, remove=remove, add={"building": add}, model=options.model, out=after
        )
        seen = buildings_seen(segmenter, after, lattice)
        images = []
        for path in (before, after):
            with rasterio.open(path) as file:
                images.append(file.read())

    for name, shapes in (("added", new), ("removed", old)):
        found = sum(share(shape, seen, lattice) >= 0.5 for shape in shapes)
        print(f"The segmenter finds {found} of the {len(shapes)} {name} buildings.")
    near = geopandas.GeoSeries(old + new, crs=crs).buffer(60).to_crs(str(grid.crs))
    altered = (images[0] != images[1]).any(0) & geometry_mask(near, grid.shape.yx, grid.affine)
    print(f"Pixels altered beyond 60 m from a change: {altered.sum()}.")
    shown = geopandas.GeoSeries(old[: options.shown] + new[: options.shown], crs=crs)
    picture(images, grid, shown).save(options.picture, quality=90)


if __name__ == "__main__":
    main()
