"""`synth` from a map that is already rendered, on a tiny Stable Diffusion with random weights."""

import io
import json

import numpy as np
import pytest
from PIL import Image

import geogen
from geogen.errors import GeogenError
from tests.support.scripted_server import Reply, scripted_server
from tests.support.stable_diffusion import write_backbone, write_controlnets
from tests.support.village import box, village

PLACE = 480, 480, 30, 30


@pytest.fixture(scope="module")
def sd21(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sd21")
    return {
        "model": write_controlnets(folder / "model", write_backbone(folder / "backbone")).path,
        "steps": 1,
    }


def test_a_rendered_geotiff_gives_what_its_features_give(tmp_path, sd21, caplog):
    geogen.render(**village(300, 300, 400, 400), style="carto", out=tmp_path / "map.tif")
    drawn = geogen.synth(**village(*PLACE), **sd21)
    assert "this will take roughly" in caplog.text
    read = geogen.synth(**box(*PLACE), map=tmp_path / "map.tif", **sd21)
    np.testing.assert_array_equal(read, drawn)
    assert read.attrs["SOURCES"] == "map.tif"
    assert json.loads(read.attrs["SETTINGS"])["backbone"] == "backbone"


def test_ground_beyond_the_rendered_map_is_masked_and_white_is_not(tmp_path, sd21):
    white = geogen.render(**village(395, 400, 100, 200)).copy(data=np.full((3, 200, 100), 255, "uint8"))
    white.rio.to_raster(tmp_path / "map.tif")
    valid = geogen.synth(**box(*PLACE), map=tmp_path / "map.tif", **sd21).valid.values
    assert valid[:, :15].all() and not valid[:, 15:].any()
    with pytest.raises(GeogenError, match="no map of the box"):
        geogen.synth(**box(900, 900, 30, 30), map=tmp_path / "map.tif", **sd21)


def test_mbtiles_serve_as_the_map_and_keep_their_credit(tmp_path, sd21):
    geogen.render(**village(*PLACE), style="carto", out=tmp_path / "map.mbtiles")
    array = geogen.synth(**box(*PLACE), map=tmp_path / "map.mbtiles", **sd21)
    assert array.valid.all() and "OpenStreetMap" in array.attrs["CREDITS"]


def test_a_tile_servers_key_stays_out_of_the_file(tmp_path, sd21):
    png = io.BytesIO()
    Image.new("RGB", (256, 256), "lightblue").save(png, "PNG")
    with scripted_server(Reply(png.getvalue())) as server:
        template = server.url + "/{z}/{x}/{y}.png?key=private-key"
        array = geogen.synth(**box(*PLACE), map=template, out=tmp_path / "sat.tif", **sd21)
    assert array.valid.all() and server.requests[0].fields == {"key": "private-key"}
    assert b"private-key" not in (tmp_path / "sat.tif").read_bytes()
