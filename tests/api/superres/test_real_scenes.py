import numpy as np
import pytest
import rasterio

from geogen.imagery.opening import open_scene
from geogen.imagery.own_grids import OwnGrids
from tests.support.scenes import FOUR, enlarge, reduced, write

SCENES = [
    *("stack12-l2a-north.tif", "stack12-l2a-south.tif", "stack13-l1c-south.tif", "stack4-lonlat.tif"),
    *("earth-engine-float32.tif", "stackstac-export.tif", "rgb-8bit.tif", "copernicus-browser"),
    *("safe-33SVB", "safe-22HBD", "earth-search-33TWL-shrunk"),
]


def read(path, **options):
    with rasterio.open(path) as file:
        return file.read(**options)


def worst_block_mean(scene, wanted, high):
    """In digital numbers, over the measured pixels of each band's own grid."""
    bands, worst = OwnGrids(scene, list(wanted)), 0
    measured = bands.measured(bands.read(scene.whole), scene.whole)
    for index, pixels in zip(wanted, high, strict=True):
        low, (black, white) = measured[index], scene.levels[index]
        rows, columns = low.rows.under(0, scene.grid.height, 4), low.columns.under(0, scene.grid.width, 4)
        owners = (rows[:, None] * low.values.shape[1] + columns).ravel()
        sums, counts = (np.bincount(owners, weights, low.values.size) for weights in (pixels.ravel(), None))
        counted = low.usable.ravel() & (counts > 0)
        errors = np.abs(sums[counted] / counts[counted] - low.values.ravel()[counted])
        worst = max(worst, errors.max(initial=0) * (3000 / (white - black) if high.dtype.kind == "f" else 1))
    return worst


@pytest.mark.parametrize("name", SCENES)
def test_a_real_scene_covers_its_ground_and_keeps_its_values(real_data, tmp_path, name):
    scene = open_scene(real_data / "sentinel2" / name)
    only = ["B03"] if scene.grid.width > 500 else None
    high, facts = enlarge(real_data / "sentinel2" / name, out=tmp_path / "out.tif", steps=1, only=only)
    assert tuple(facts["bounds"]) == pytest.approx(tuple(scene.grid.boundingbox), abs=1e-9)
    assert worst_block_mean(scene, [scene.slots[1]] if only else range(len(high)), high) <= 1
    scene.close()


def test_reflectance_and_ndvi_of_a_real_scene(real_data, tmp_path):
    (folder,) = real_data.glob("sentinel2/*_T48QUE_*")
    town = {"window": ((384, 768), (384, 768))}
    low = np.concatenate([read(folder / f"{band}.tif", **town) for band in FOUR])
    high, _ = enlarge(write(tmp_path / "town.tif", low, FOUR))

    def ndvi(bands):
        red, nir = bands[[0, 3]].astype("float32")
        return ((nir - red) / (nir + red))[None]

    assert np.abs(reduced(high) - low).max() <= 1
    assert np.abs(ndvi(high)).max() <= 1
    assert np.abs(reduced(ndvi(high)) - ndvi(low)).mean() < 0.01
