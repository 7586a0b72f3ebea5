"""The folder appears whole, resumes, and replaces nothing that is not ours."""

import json
import subprocess
import sys

import numpy as np
import pyogrio
import pytest
from PIL import Image

import geogen
from geogen.datasets.folder import open_dataset
from geogen.datasets.pack import pack
from geogen.errors import InputError, OutputError
from tests.support.orthophotos import contents, landscape, placed, reassemble, write_sheet
from tests.support.osm_maps import EAST, NORTH, UTM
from tests.support.paper_layouts import write_fmow, write_pix2pix

SIDE = 672


@pytest.fixture
def ortho(tmp_path):
    return write_sheet(
        tmp_path / "in" / "ortho.tif", landscape(SIDE), placed(2.5), tags={"TIFFTAG_COPYRIGHT": "Survey"}
    )


def interrupt(stage, done, total):
    if done == 3:
        raise KeyboardInterrupt


def test_the_folder_describes_itself_without_machine_paths(ortho, tmp_path):
    dataset = geogen.dataset("superres", imagery=ortho, out=tmp_path / "set")
    assert open_dataset(tmp_path / "set") == dataset
    assert dataset.credits == ["Survey"]
    assert sorted(path.name for path in dataset.path.iterdir()) == [
        "contact-sheet.png",
        "footprints.geojson",
        "manifest.json",
        "train",
        "val",
    ]
    assert tmp_path.name not in (dataset.path / "manifest.json").read_text("utf-8")
    footprints = pyogrio.read_dataframe(dataset.path / "footprints.geojson").to_crs(UTM)
    assert list(footprints.split) == [record.split for record in dataset.chips]
    assert footprints.total_bounds == pytest.approx([EAST, NORTH - 1680, EAST + 1680, NORTH], abs=0.05)
    assert np.asarray(Image.open(dataset.path / "contact-sheet.png")).std() > 20


def test_an_interrupted_build_resumes_to_the_same_files(ortho, tmp_path):
    out = tmp_path / "resumed" / "set"
    with pytest.raises(KeyboardInterrupt):
        geogen.dataset("superres", imagery=ortho, out=out, progress=interrupt)
    assert not out.exists()
    assert not list(out.parent.rglob("manifest.json"))
    staged = {path: path.stat().st_mtime_ns for path in out.parent.rglob("*.npz")}
    assert len(staged) >= 3

    def not_cut_again(stage, done, total):
        assert {path: path.stat().st_mtime_ns for path in staged} == staged

    geogen.dataset("superres", imagery=ortho, out=out, progress=not_cut_again)
    geogen.dataset("superres", imagery=ortho, out=tmp_path / "direct" / "set")
    assert contents(out.parent) == contents(tmp_path / "direct")


@pytest.mark.parametrize("change", ["res", "pixels"])
def test_a_change_reuses_no_chip(ortho, tmp_path, change):
    with pytest.raises(KeyboardInterrupt):
        geogen.dataset("superres", imagery=ortho, out=tmp_path / "a" / "set", progress=interrupt)
    if change == "pixels":
        write_sheet(ortho, landscape(SIDE, seed=1), placed(2.5))
    for folder in "ab":
        geogen.dataset(
            "superres", imagery=ortho, out=tmp_path / folder / "set", res=2.6 if change == "res" else None
        )
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_only_a_dataset_is_replaced_and_only_when_asked(ortho, tmp_path):
    out = tmp_path / "set"
    first = geogen.dataset("superres", imagery=ortho, out=out)
    before = contents(out)
    with pytest.raises(OutputError, match="--overwrite"):
        geogen.dataset("superres", imagery=ortho, out=out)
    with pytest.raises(InputError):
        geogen.dataset("superres", imagery=ortho, out=out, val=ortho, overwrite=True)
    with pytest.raises(OutputError, match="an input"):
        pack(first, out=out, overwrite=True)
    assert contents(out) == before
    geogen.dataset("superres", imagery=ortho, out=out, val_share=0, overwrite=True)
    assert not (out / "val").exists()


@pytest.mark.parametrize("name", ["thesis.tex", "manifest.json", "footprints.geojson"])
def test_a_foreign_folder_is_never_replaced(ortho, tmp_path, name):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / name).write_text("{}")
    with pytest.raises(OutputError, match="never replaced"):
        geogen.dataset("superres", imagery=ortho, out=tmp_path / "mine", overwrite=True)
    assert contents(tmp_path / "mine") == {name: b"{}"}


def test_a_box_crops(ortho, tmp_path):
    box = EAST + 250, NORTH - 1000, EAST + 9000, NORTH - 500
    dataset = geogen.dataset(
        "superres", imagery=ortho, out=tmp_path / "set", bbox=box, bbox_crs=UTM, val_share=0
    )
    image, valid = reassemble(dataset, SIDE)
    assert valid[204:396, 104:668].all()
    assert valid.sum() == valid[200:400, 100:].sum()
    assert np.array_equal(image[:, valid], landscape(SIDE)[:, valid])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bbox": "2.3,48.8,2.4,48.9"}, r"ortho\.tif does not cover the box.*it covers 13\.89"),
        ({"imagery": "nowhere.tif"}, "no imagery at nowhere.tif"),
        ({"imagery": ""}, "empty path"),
        ({"imagery": "naip"}, "needs an area"),
        ({"res": 1}, "too coarse"),
        ({"res": 0}, "positive number"),
        ({"res": 500}, "no valid patch"),
        ({"val_share": 15}, "such as 0.15"),
        ({"max_area": 1}, "too large.*--max-area"),
        ({"collection": "naip"}, "STAC"),
        ({"scene": "a.tif", "date": "2024"}, "only one"),
        ({"date": "summer"}, "not a date"),
        ({"task": "synth", "date": "2024"}, "for superres"),
        ({"task": "segment"}, "synth or superres"),
    ],
)
def test_plain_errors_leave_nothing(ortho, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        geogen.dataset(**{"task": "superres", "imagery": ortho, "out": tmp_path / "set"} | options)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


@pytest.mark.parametrize(("crs", "message"), [(None, "has no CRS"), ("EPSG:4326", "not on Earth")])
def test_imagery_without_its_place(tmp_path, crs, message):
    file = write_sheet(tmp_path / "a.tif", landscape(SIDE), placed(1), crs)
    with pytest.raises(InputError, match=message):
        geogen.dataset("synth", imagery=file, osm=tmp_path / "unread.geojson", out=tmp_path / "set", res=1)


@pytest.mark.parametrize(("task", "write"), [("synth", write_pix2pix), ("superres", write_fmow)])
def test_the_papers_layouts_go_through_the_same_writer(tmp_path, task, write):
    write(tmp_path / "in")
    geogen.dataset(task, imagery=tmp_path / "in", out=tmp_path / "set")
    packed = pack(tmp_path / "set", out=tmp_path / "packed")
    assert [record.split for record in packed.chips] == ["train", "train", "val"]
    assert (packed.read(packed.chips[0]).map is not None) == (task == "synth")


def test_the_command(ortho, tmp_path):
    words = ["dataset", "superres", "--imagery", ortho, "--val-share", "0", "--credit", "A", "--credit", "B"]
    done = subprocess.run(
        [sys.executable, "-m", "geogen_cli", *words, "--out", tmp_path / "set", "--json"],
        capture_output=True,
        check=True,
    )
    dataset = open_dataset(json.loads(done.stdout)["output"])
    assert (dataset.credits, len(dataset.records("train")), dataset.records("val")) == (["A", "B"], 4, [])
