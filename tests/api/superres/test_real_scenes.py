import numpy as np
import pytest
import rasterio

from geogen.imagery.opening import open_scene
from tests.support.scenes import FOUR, enlarge, error, reduced, write

SCENES = [
    *("stack12-l2a-north.tif", "stack12-l2a-south.tif", "stack13-l1c-south.tif", "stack4-lonlat.tif"),
    *("earth-engine-float32.tif", "stackstac-export.tif", "rgb-8bit.tif", "copernicus-browser"),
    *("safe-33SVB", "safe-22HBD", "earth-search-33TWL-shrunk"),
]


def read(path, **options):
    with rasterio.open(path) as file:
        return file.read(**options)


@pytest.mark.parametrize("name", SCENES)
def test_a_real_scene_covers_its_ground_and_keeps_its_values(real_data, tmp_path, name):
    scene = open_scene(real_data / "sentinel2" / name)
    green = scene.slots[1]
    only = {"only": "B03"} if scene.grid.width > 500 else {}
    high, facts = enlarge(real_data / "sentinel2" / name, out=tmp_path / "out.tif", steps=1, **only)
    assert tuple(facts["bounds"]) == pytest.approx(tuple(scene.grid.boundingbox), abs=1e-9)
    low = scene.read(scene.whole, [green])[green]
    scene.close()
    black, white = scene.levels[green]
    mean = error(high[[0 if only else green]], low.values[None], low.usable[None]).mean()
    assert mean * 0.3 / (white - black) < 0.0005


def test_reflectance_and_ndvi_of_a_real_scene(real_data, tmp_path):
    (folder,) = real_data.glob("sentinel2/*_T48QUE_*")
    town = {"window": ((384, 768), (384, 768))}
    low = np.concatenate([read(folder / f"{band}.tif", **town) for band in FOUR])
    high, _ = enlarge(write(tmp_path / "town.tif", low, FOUR))

    def ndvi(bands):
        red, nir = bands[[0, 3]].astype("float32")
        return ((nir - red) / (nir + red))[None]

    assert np.abs(reduced(high) - low).mean() / 1e4 < 0.0005
    assert np.abs(ndvi(high)).max() <= 1
    assert np.abs(reduced(ndvi(high)) - ndvi(low)).mean() < 0.01
