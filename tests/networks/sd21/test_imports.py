import json

import numpy as np
import pytest
import rasterio
from PIL import Image

from geogen.datasets.folder import MAP_MARGIN
from geogen.datasets.importers.opening import open_import
from geogen.errors import InputError
from geogen.networks.interface import Metadata
from tests.support.paper_layouts import write_fmow, write_pix2pix


@pytest.mark.parametrize("map_first", [False, True])
def test_pix2pix_halves_are_told_apart(tmp_path, map_first):
    image, drawn = write_pix2pix(tmp_path, map_first=map_first)
    (tmp_path / "train" / "._1.png").write_bytes(b"a resource fork")
    found = open_import(tmp_path, "synth")
    assert [record.split for record in found.records] == ["train", "train", "val"]
    assert len({record.id for record in found.records}) == 3
    chip = found.read(found.records[0])
    assert np.array_equal(chip.image, image)
    assert np.array_equal(chip.map[MAP_MARGIN:-MAP_MARGIN, MAP_MARGIN:-MAP_MARGIN], drawn)


def test_wide_imagery_is_not_taken_for_pix2pix(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (64, 128, 3), np.uint8)
    Image.fromarray(noise).save(tmp_path / "sheet.png")
    assert open_import(tmp_path, "superres") is None
    write_pix2pix(tmp_path / "placed")
    (tmp_path / "placed" / "train" / "1.pgw").touch()
    assert open_import(tmp_path / "placed", "synth") is None


def test_fmow_gives_the_central_square_with_its_metadata(tmp_path):
    write_fmow(tmp_path)
    found = open_import(tmp_path, "superres")
    assert [(record.split, record.label) for record in found.records] == [
        ("train", "airport"),
        ("train", "crop_field"),
        ("val", "airport"),
    ]
    # 256 pixels of 0.5 m become 512 of 0.25 m, and the input is four times coarser.
    assert found.records[0].metadata == Metadata(10.5, 45.5, 1.0, 12, 2016, 7, 21)
    assert found.res == 0.25
    chip = found.read(found.records[0])
    assert chip.image.shape == (512, 512, 3)
    assert chip.image[:, :8].mean() > 60  # the black strips at the sides are cut off


def test_fmow_without_place_date_or_class(tmp_path):
    write_fmow(tmp_path)
    note = min(tmp_path.rglob("*.json"))
    fields = {"gsd": 1, "img_width": 384, "img_height": 256, "cloud_cover": float("nan")}
    note.write_text(json.dumps(fields), encoding="utf-8-sig")
    record = open_import(tmp_path, "superres").records[0]
    assert (record.metadata, record.label) == (Metadata(pixel_size=2.0), None)


def test_a_layout_without_a_split_has_a_site_held_out(tmp_path):
    write_fmow(tmp_path)
    found = open_import(tmp_path / "train", "superres")
    assert sorted(record.split for record in found.records) == ["train", "val"]


def test_fmow_sentinel_makes_true_pairs(tmp_path):
    write_fmow(tmp_path / "rgb")
    bands = np.zeros((13, 16, 24), np.uint16)
    bands[3] = np.arange(24) * 100
    for split in ("train", "val"):
        site = tmp_path / "sentinel" / split / "airport" / "airport_0"
        site.mkdir(parents=True)
        place = {"crs": "EPSG:4326", "transform": rasterio.Affine(1e-4, 0, 10, 0, -1e-4, 45)}
        with rasterio.open(
            site / "airport_0_7.tif", "w", "GTiff", 24, 16, 13, dtype="uint16", **place
        ) as file:
            file.write(bands)
    found = open_import(tmp_path / "rgb", "superres", scene=tmp_path / "sentinel")
    assert [record.split for record in found.records] == ["train", "val"]
    chip = found.read(found.records[0])
    assert chip.low.shape == (128, 128, 3)
    assert chip.low[:, -8:, 0].mean() > chip.low[:, :8, 0].mean() + 50  # red is band 4
    assert chip.low[..., 1].mean() == pytest.approx(chip.image[..., 1].mean(), abs=1)


@pytest.mark.parametrize("text", ["{", "[1]", '{"timestamp": "soon"}', '{"raw_location": "here"}', None])
def test_bad_metadata_is_named(tmp_path, text):
    write_fmow(tmp_path)
    note = min(tmp_path.rglob("*.json"))
    note.write_text(text) if text else note.unlink()
    with pytest.raises(InputError, match=note.name):
        open_import(tmp_path, "superres")


def test_a_cut_off_picture_is_named(tmp_path):
    write_fmow(tmp_path)
    picture = min(tmp_path.rglob("*.jpg"))
    picture.write_bytes(picture.read_bytes()[:2000])
    found = open_import(tmp_path, "superres")
    with pytest.raises(InputError, match=picture.name):
        found.read(found.records[0])


def test_the_wrong_task_names_the_right_one(tmp_path):
    write_fmow(tmp_path / "fmow")
    write_pix2pix(tmp_path / "maps")
    with pytest.raises(InputError, match="geogen dataset superres"):
        open_import(tmp_path / "fmow", "synth")
    with pytest.raises(InputError, match="geogen dataset synth"):
        open_import(tmp_path / "maps", "superres")
