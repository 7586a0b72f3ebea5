"""Layers that are not plain files, going in; and the look of results, coming out."""

import subprocess

import numpy as np
import pytest
import rasterio

from tests.support.qgis_host import GEOGEN
from tests.support.stac_server import stac_server

MAGENTA = [255, 0, 255]


def test_layers_in_memory_give_what_their_files_give(qgis, village, write_boxes, folder):
    plot, other = (
        ({"fid": 1, "plot": 1}, 10.3, 10.3, 120.3, 90.3),
        ({"fid": 2, "plot": 2}, 200, 200, 300, 300),
    )
    pond = write_boxes("pond.geojson", ({"natural": "water"}, 70, 60, 110, 80))
    parameters = {
        "AOI": {"memory": write_boxes("plots.geojson", plot, other), "select": "plot = 1"},
        "OSM_LAYERS": [{"memory": village}, {"memory": pond}],
        "OUTPUT": folder / "map.tif",
    }
    assert qgis.run("render", parameters)["error"] is None

    whole = write_boxes(
        "whole.geojson",
        ({"landuse": "meadow"}, -200, -200, 400, 400),
        ({"natural": "wood"}, 0, 0, 60, 160),
        ({"building": "house"}, 80, 40, 100, 55),
        ({"natural": "water"}, 70, 60, 110, 80),
    )
    aoi = write_boxes("plot.geojson", plot)
    subprocess.run(
        [GEOGEN, "render", "--aoi", aoi, "--osm", whole, "--out", folder / "expected.tif"], check=True
    )
    with rasterio.open(folder / "map.tif") as ours, rasterio.open(folder / "expected.tif") as expected:
        assert ours.transform == expected.transform
        np.testing.assert_array_equal(ours.read(), expected.read())
        assert len(np.unique(ours.read().reshape(3, -1), axis=1).T) >= 4


def test_a_web_service_is_refused_with_the_way_out(qgis, folder):
    tiles = {"raster": f"type=xyz&url={folder.parent.as_uri()}/{{z}}/{{x}}/{{y}}.png", "provider": "wms"}
    error = qgis.run("superres", {"INPUT": tiles, "OUTPUT": folder / "out.tif"})["error"]
    assert "'backdrop' is not a file" in error
    assert "Export > Save As" in error
    assert not list(folder.iterdir())


def test_a_crs_that_only_qgis_knows_is_refused(qgis, scene, folder):
    parameters = {"INPUT": {"raster": scene, "crs": "EPSG:32632"}, "OUTPUT": folder / "out.tif"}
    assert "is not its file's" in qgis.run("superres", parameters)["error"]


def test_polygons_without_a_crs_are_refused(qgis, village, folder):
    parameters = {"AOI": {"memory": village, "crs": ""}, "OSM": village, "OUTPUT": folder / "map.tif"}
    assert "'scratch' has no CRS" in qgis.run("render", parameters)["error"]


def test_an_enlarged_scene_loads_in_true_colour_and_says_that_it_is_generated(qgis, scene, folder):
    outcome = qgis.run("superres", {"INPUT": scene, "SAMPLES": 2, "OUTPUT": {"load": folder / "out.tif"}})
    red, green, blue = np.mean(outcome["layer"]["pixels"], axis=(0, 1))
    assert red > 200 > green > blue
    assert outcome["layer"]["abstract"].startswith("Generated")
    with rasterio.open(folder / "out.tif") as result, rasterio.open(outcome["results"]["SPREAD"]) as spread:
        assert outcome["layer"]["rights"] == [result.tags()["CREDITS"]]
        assert spread.name != result.name


def test_a_fetched_scene_loads_visible_and_is_not_called_generated(qgis, folder):
    parameters = {"EXTENT": "500200,500600,4999500,4999900 [EPSG:32633]", "DATE": "2024"}
    with stac_server() as stac:
        stac.add()
        outcome = qgis.run("fetch", parameters | {"CATALOG": stac.url, "OUTPUT": {"load": folder / "s2.tif"}})
    assert 60 < np.mean(outcome["layer"]["pixels"]) < 200
    assert "Copernicus" in outcome["layer"]["rights"][0]
    assert outcome["layer"]["abstract"] == ""


def test_a_map_loads_in_its_own_colours_with_its_credit(qgis, village, folder):
    parameters = {"EXTENT": "500100,500180,5540100,5540180 [EPSG:32633]", "OSM": village}
    layer = qgis.run("render", parameters | {"OUTPUT": {"load": folder / "map.tif"}})["layer"]
    with rasterio.open(folder / "map.tif") as result:
        assert layer["pixels"][4][4] == result.read()[:, 45, 45].tolist()
    assert "OpenStreetMap contributors" in layer["rights"][0]
    assert layer["abstract"] == ""


@pytest.mark.parametrize("bands", [[3, 2, 1], [4]])
@pytest.mark.parametrize(
    ("dtype", "gain", "bias", "fill", "keywords"),
    [
        ("uint16", 1e4, 0, 0, {}),
        ("uint16", 1e4, 1000, 0, {"nodata": 0}),
        ("uint16", 1e4, 1000, 0, {"nodata": 0, "scale": 1e-4, "offset": -0.1}),
        ("int16", 1e4, 0, -9999, {"nodata": -9999}),
        ("float32", 1, 0, np.nan, {}),
        ("float32", 1, 0, -5, {"valid": np.arange(64)[:, None].repeat(64, 1) < 48}),
    ],
)
def test_ground_between_cloud_and_a_swath_edge_is_visible(
    qgis, write_scene, bands, dtype, gain, bias, fill, keywords
):
    reflectance = np.random.default_rng(0).uniform(0.02, 0.12, (4, 64, 64))
    reflectance[:, :8] = 0.9
    pixels = reflectance * gain + bias
    pixels[:, 48:] = fill
    shown = np.array(qgis.styled(write_scene(pixels.astype(dtype), **keywords), bands)["pixels"])
    assert 70 < shown[1:6].mean() < 160
    assert shown[0].min() > 240
    if keywords:
        assert (shown[6:] == MAGENTA).all()


def test_a_flat_scene_is_grey(qgis, write_scene):
    shown = np.array(qgis.styled(write_scene(np.full((3, 8, 8), 1200, "uint16")), [1, 2, 3])["pixels"])
    assert (abs(shown - 127) < 3).all()
