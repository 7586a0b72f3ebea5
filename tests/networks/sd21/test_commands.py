"""Each paper from its own data layout to a raster, by the commands alone."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
import torch

import geogen
from geogen.networks.bands.projection import reduce
from tests.support.paper_layouts import write_fmow, write_pix2pix

MAP = Path(__file__).parents[3] / "sample_aoi" / "map.geojson"
CRS = "EPSG:32633"


def run(folder, *words):
    command = [sys.executable, "-m", "geogen_cli", *map(str, words)]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Warning" not in result.stderr.replace("Warning: ", "")
    return result.stderr


def train(folder, task, backbone):
    run(folder, "dataset", task, "--imagery", "pictures", "--out", "data")
    run(folder, "train", "data", "--preset", "sd21", "--backbone", backbone, "--steps", 2, "--out", "model")
    card = json.loads((folder / "model" / "card.json").read_bytes())
    assert (folder / "model" / card["backbone"]).samefile(backbone)
    return {path.relative_to(folder / "model").parts[0] for path in folder.glob("model/**/*.safetensors")}


def test_pix2pix_to_imagery(backbone, tmp_path):
    write_pix2pix(tmp_path / "pictures")
    assert train(tmp_path, "synth", backbone) == {"map", "wavelet"}
    area = ["--bbox", "500400,5540400,500490,5540463", "--bbox-crs", CRS, "--osm", MAP]
    said = run(
        tmp_path, "synth", *area, "--model", "model", "--steps", 2, "--device", "cpu", "--out", "a.tif"
    )
    assert "will take roughly" in said
    with rasterio.open(tmp_path / "a.tif") as made:
        assert (made.count, made.res, made.tags()["MODEL"]) == (3, (0.9, 0.9), "model")
        assert made.read().std() > 3


def test_fmow_to_a_sharper_scene(backbone, tmp_path):
    write_fmow(tmp_path / "pictures")
    assert train(tmp_path, "superres", backbone) == {"model.safetensors"}
    low = np.random.default_rng(0).integers(1000, 1600, (5, 22, 27), np.uint16)
    place = {"crs": CRS, "transform": rasterio.Affine(10, 0, 500000, 0, -10, 5540000)}
    with rasterio.open(tmp_path / "scene.tif", "w", "GTiff", 27, 22, 5, dtype="uint16", **place) as scene:
        scene.write(low)
        scene.descriptions = ("B02", "B03", "B04", "B08", "B11")
    run(tmp_path, "superres", "scene.tif", "--model", "model", "--steps", 2, "--out", "sharp.tif")
    with rasterio.open(tmp_path / "sharp.tif") as sharp:
        high = torch.from_numpy(sharp.read().astype(np.float32))
    assert np.abs(reduce(high[None])[0, :4].numpy() - low[:4]).mean() < 5


@pytest.fixture(scope="module")
def imagery(dual):
    def imagery(west, east):
        settings = {"bbox_crs": CRS, "osm": MAP, "model": dual.path, "steps": 2, "device": "cpu"}
        return geogen.synth(bbox=(west, 5540400, east, 5540440), **settings).values.astype(int)

    return imagery


def test_runs_agree_where_they_overlap_and_show_no_seam(imagery):
    wide, narrow = imagery(500400, 500600), imagery(500470, 500530)
    assert np.abs(wide[..., 70:130] - narrow).max() <= 1
    steps = np.abs(np.diff(wide)).mean((0, 1))
    # Every 48 columns two windows meet; the VAE's own pattern repeats every 8.
    assert steps[47::48].mean() < 1.15 * steps[7::8].mean()
