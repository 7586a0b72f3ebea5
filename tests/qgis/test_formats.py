"""Each format in a real QGIS, with no help from the plugin."""

import numpy as np
import pytest
from odc.geo.geom import BoundingBox

from geogen.mosaic.engine import run_job
from geogen.mosaic.job import RGB, Band, Raster
from tests.support.toy_jobs import ArrayJob, utm_grid

GRID = utm_grid(256, 256)
MAGENTA = [255, 0, 255]


@pytest.mark.parametrize(
    "address", ["{}.tif", "{}.png", "{}.jpg", "{}.mbtiles", 'NETCDF:"{}.nc":red', 'ZARR:"{}.zarr":/red']
)
def test_qgis_opens_each_format_in_its_place(qgis, folder, address):
    pixels, valid = np.full((3, 256, 256), 20, "uint8"), np.ones((256, 256), bool)
    pixels[0, :128, :128], valid[128:, 128:] = 240, False
    out = folder / f"a.{address.partition('.')[2].partition('"')[0]}"
    run_job(ArrayJob(Raster(GRID, "uint8", RGB, masked=True), pixels, valid), [out], as_array=False)
    layer = qgis.opened(address.format(folder / "a"))
    bounds = BoundingBox(*layer["bounds"], crs=layer["crs"]).to_crs(GRID.crs)
    assert bounds.bbox == pytest.approx(GRID.boundingbox.bbox, abs=1 if "tiles" in address else 1e-6)
    assert layer["pixels"][1][1][0] > 200 > 60 > layer["pixels"][6][1][0]
    assert layer["pixels"][6][6] == MAGENTA or address.endswith("red")


@pytest.mark.parametrize("name", ["labels.tif", "labels.png"])
def test_qgis_shows_the_names_and_colours_of_classes(qgis, folder, name):
    band = Band(categorical=True, palette={1: (0, 90, 0), 2: (200, 0, 0)}, classes={1: "wood", 2: "building"})
    run_job(
        ArrayJob(Raster(GRID, "uint8", (band,), 255), np.full((1, 256, 256), 2, "uint8")), [folder / name]
    )
    layer = qgis.opened(folder / name)
    assert {"wood", "building"} <= set(layer["legend"]) and layer["pixels"][4][4] == [200, 0, 0]
