import json
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

import geogen
from geogen.errors import InputError, ModelError, OutputError
from geogen.networks.folders import find_model
from tests.support.scored_datasets import town, write_dataset


def small(seed):
    return town(seed, (112, 112))


def test_the_folder_holds_the_metrics_and_no_path(towns, tmp_path):
    metrics = geogen.eval(towns.path, out=tmp_path / "report")
    assert json.loads((tmp_path / "report" / "metrics.json").read_bytes()) == metrics
    assert list(metrics["scores"]) == ["model", "scene", "flat_colours", "bicubic_scene", "real"]
    assert metrics["model"]["sha256"] == find_model(None, "synth").sha256
    assert "Somebody's imagery" in metrics["credits"]
    assert "4 whole tiles" in metrics["notes"][0]
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["metrics.json", "report", "report.html"]
    for path in (tmp_path / "report").iterdir():
        assert towns.path.parent.name not in path.read_text(encoding="utf-8")
    assert geogen.eval(towns, quick=True)["headline"] == metrics["headline"]
    with pytest.raises(OutputError, match="--overwrite"):
        geogen.eval(towns, out=tmp_path / "report")


def test_the_sweep_equals_its_single_runs_and_the_style_follows_the_dataset(tmp_path):
    style = find_model(None, "synth").card.styles[-1]
    dataset = write_dataset(tmp_path, "synth", [small(0)], name=style)
    metrics = geogen.eval(dataset, sweep=True)
    rows = [row for method, row in metrics["scores"].items() if method.startswith("weights")]
    assert len({row["psnr"] for row in rows}) == 5
    alone = geogen.eval(dataset, map_weight=0, wavelet_weight=1, style=style, quick=True)
    assert alone["scores"]["model"] == metrics["scores"]["weights_0.0_1.0"]
    assert metrics["sets"][0]["settings"]["style"] == style
    assert "no map fidelity" in metrics["notes"][-1]


def test_datasets_weigh_the_same_whatever_their_size(tmp_path):
    one = write_dataset(tmp_path / "one", "superres", [small(0)], name="one")
    two = write_dataset(tmp_path / "two", "superres", [small(8), small(9)], name="two")
    metrics = geogen.eval([one, two.path], out=tmp_path / "report")
    first, second = (each["scores"]["model"]["psnr"] for each in metrics["sets"])
    scores = metrics["scores"]
    assert scores["model"]["psnr"] == pytest.approx((first + second) / 2)
    assert metrics["headline"]["db_over_bicubic"] == scores["model"]["psnr"] - scores["bicubic"]["psnr"]
    assert scores["model"]["reflectance_error"] < 0.0005
    assert "simulated" in (tmp_path / "report" / "report.html").read_text(encoding="utf-8")


def test_what_cannot_be_scored_leaves_nothing(towns, tmp_path):
    broken = shutil.copytree(find_model(None, "synth").path, tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(b"cut short")
    other = write_dataset(tmp_path / "other", "superres", [small(0)])
    damaged = write_dataset(tmp_path / "damaged", "synth", [small(0), small(1)])
    (damaged.path / "val" / "val1.npz").write_bytes(b"")
    blank = replace(small(0), valid=~small(0).valid)
    for dataset, options, kind, message in [
        (tmp_path, {}, InputError, "not a finished dataset"),
        (write_dataset(tmp_path / "t", "synth", [], [small(0)]), {}, InputError, "no validation chips"),
        (write_dataset(tmp_path / "b", "superres", [blank]), {}, InputError, "no valid ground"),
        ([towns, other], {}, InputError, "Score them apart"),
        (other, {"sweep": True}, InputError, "--sweep"),
        (damaged, {"quick": True}, InputError, "missing or damaged"),
        (towns, {"model": "superres-compact"}, ModelError, "is for superres"),
        (towns, {"model": broken}, ModelError, "broken"),
    ]:
        with pytest.raises(kind, match=message):
            geogen.eval(dataset, out=tmp_path / "report", **options)
        assert not list(tmp_path.glob("*report*"))
    with pytest.raises(OutputError, match="is an input"):
        geogen.eval(towns, out=towns.path, overwrite=True)


def test_it_needs_no_geospatial_package():
    code = "import sys, geogen.api.eval, geogen.evaluation.scoring, geogen.evaluation.report"
    code += "; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"rasterio", "shapely", "pyproj", "odc", "xarray", "affine"}
