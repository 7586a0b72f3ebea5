"""Edits, labels, pages and other formats, asked for through Processing and loaded as it would."""

import numpy as np
import pytest
import rasterio

from tests.support.orthophotos import landscape, write_sheet

EXTENT = "500000,500160,5540000,5540160 [EPSG:32633]"


def test_edit_paints_a_memory_layer_and_loads_with_its_labels(qgis, write_boxes, folder):
    before = landscape(256) // 2 + np.array([0, 40, 0], "uint8")[:, None, None]
    photo = write_sheet(folder / "ortho é.tif", before, rasterio.Affine(1, 0, 500_000, 0, -1, 5_540_256))
    parameters = {
        "INPUT": photo,
        "ADD": [{"memory": write_boxes("plan.geojson", ({"plot": 1}, 30, 200, 60, 230))}],
        "COVER": "building",
        "NO_MAP": True,
        "LABELS": folder / "labels.tif",
        "OUTPUT": {"load": folder / "after.tif"},
    }
    outcome = qgis.run("edit", parameters)
    assert outcome["error"] is None, outcome["error"]
    assert outcome["loaded"] == [outcome["results"]["OUTPUT"], outcome["results"]["LABELS"]]
    with rasterio.open(folder / "after.tif") as after, rasterio.open(folder / "labels.tif") as labels:
        change = np.abs(after.read().astype(int) - before).mean(0)
        covers = labels.read(1)
    assert change[30:52, 34:56].mean() > 10
    assert not change[120:].any()
    assert (covers == covers[40, 45]).sum() == 900


def test_the_file_and_the_layers_are_merged_and_cleared(qgis, village, write_boxes, folder):
    parameters = {
        "EXTENT": EXTENT,
        "OSM": village,
        "OSM_LAYERS": [{"memory": write_boxes("pond.geojson", ({"natural": "water"}, 120, 0, 160, 40))}],
        "REMOVE": {"memory": write_boxes("felled.geojson", ({}, 0, 100, 60, 160))},
        "OUTPUT": {"load": folder / "map.png"},
    }
    pixels = np.array(qgis.run("render", parameters)["layer"]["pixels"])
    wood, felled, pond = pixels[6, 1], pixels[1, 1], pixels[7, 7]
    assert wood[1] > wood[2]
    assert pond[2] > pond[0]
    assert np.abs(wood - felled).max() > 10


def test_a_picture_of_a_scene_loads_in_true_colour(qgis, scene, folder):
    layer = qgis.run("superres", {"INPUT": scene, "OUTPUT": {"load": folder / "out.jpg"}})["layer"]
    red, green, blue = np.mean(layer["pixels"], axis=(0, 1))
    assert red > green > blue
    assert (layer["crs"], layer["centre"]) == ("EPSG:32633", [500_160, 5_540_160])


@pytest.mark.parametrize("name", ["map.pmtiles", "map.nc"])
def test_what_is_not_one_layer_is_written_and_not_loaded(qgis, village, folder, name):
    outcome = qgis.run("render", {"EXTENT": EXTENT, "OSM": village, "OUTPUT": {"load": folder / name}})
    assert (outcome["error"], outcome["loaded"], (folder / name).exists()) == (None, [], True)
    assert "written, but not loaded" in outcome["log"][-1]


def test_view_takes_two_layers(qgis, scene, folder):
    outcome = qgis.run("view", {"INPUT": scene, "OTHER": {"raster": scene}, "OUTPUT": folder / "page.html"})
    assert outcome["results"] == {"OUTPUT": str(folder / "page.html")}
    assert (folder / "page.html").read_text(encoding="utf-8").count(scene.name) >= 2
