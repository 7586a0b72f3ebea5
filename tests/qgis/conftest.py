import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import rasterio
from pyproj import Transformer

from tests.support.qgis_host import QGIS_PROCESS, ROOT, Qgis

WEST, SOUTH = 500_000, 5_540_000  # EPSG:32633


@pytest.fixture(scope="session")
def needs_qgis():
    if QGIS_PROCESS is None:
        pytest.skip("QGIS is not installed")


@pytest.fixture(scope="session")
def plugin_zip(tmp_path_factory):
    command = [sys.executable, ROOT / "qgis_plugin/build_zip.py", tmp_path_factory.mktemp("dist")]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@pytest.fixture(scope="session")
def plugin_copy(tmp_path_factory):
    return shutil.copytree(ROOT / "qgis_plugin", tmp_path_factory.mktemp("plugins é") / "any-name")


@pytest.fixture(scope="session")
def qgis(needs_qgis, plugin_copy, tmp_path_factory):
    host = Qgis(plugin_copy, tmp_path_factory.mktemp("profil d'été"))
    with host.process:
        yield host


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "données d'été & co"
    path.mkdir()
    return path


@pytest.fixture
def write_boxes(folder):
    """Writes GeoJSON from (properties, west, south, east, north), in metres from one point of UTM 33N."""
    to_degrees = Transformer.from_crs(32633, 4326, always_xy=True).transform

    def feature(properties, west, south, east, north):
        corners = [(west, south), (east, south), (east, north), (west, north), (west, south)]
        ring = [to_degrees(WEST + x, SOUTH + y) for x, y in corners]
        geometry = {"type": "Polygon", "coordinates": [ring]}
        return {"type": "Feature", "properties": properties, "geometry": geometry}

    def write(name, *boxes):
        features = [feature(*box) for box in boxes]
        (folder / name).write_text(json.dumps({"type": "FeatureCollection", "features": features}))
        return folder / name

    return write


@pytest.fixture
def village(write_boxes):
    return write_boxes(
        "carte à moi.geojson",
        ({"landuse": "meadow"}, -200, -200, 400, 400),
        ({"natural": "wood"}, 0, 0, 60, 160),
        ({"building": "house"}, 80, 40, 100, 55),
    )


@pytest.fixture
def write_scene(folder):
    def write(pixels, names=(), scale=1.0, offset=0.0, valid=None, **profile):
        count, height, width = pixels.shape
        transform = rasterio.Affine(10, 0, WEST, 0, -10, SOUTH + 10 * height)
        path = folder / "scène 1.tif"
        with rasterio.open(
            path, "w", "GTiff", width, height, count, 32633, transform, pixels.dtype, **profile
        ) as file:
            file.write(pixels)
            file.descriptions = names or [None] * count
            file.scales, file.offsets = [scale] * count, [offset] * count
            if valid is not None:
                file.write_mask(valid)
        return path

    return write


@pytest.fixture
def scene(write_scene):
    """Red ground under the +1000 offset, with its bands in wavelength order."""
    levels = np.array([1300, 1500, 2200, 4000])[:, None, None]
    pixels = levels + np.random.default_rng(0).integers(0, 150, (4, 32, 32))
    return write_scene(pixels.astype("uint16"), ("B02", "B03", "B04", "B08"), 1e-4, -0.1, nodata=0)
