"""Every command, with --overwrite, among files that are not geogen's."""

import os
import shutil
import time
from pathlib import Path

import geopandas
import pytest
import rasterio.shutil
import rioxarray
import shapely

import geogen
from geogen.core.cache import DAY, cache_entry, drop_expired
from geogen.errors import OutputError
from tests.support.orthophotos import landscape, placed, write_sheet
from tests.support.stac_server import stac_server
from tests.support.village import CRS, EAST, MAP, NORTH, bounds, village

SAVED = Path(__file__).parents[1] / "compatibility" / "format-1"
LOOKALIKES = (
    "thesis.txt",
    "a" * 24 + ".tif",
    f"{'a' * 24}-{'b' * 8}.sqlite",
    f".{'c' * 32}-map.sqlite",
    "sub/x.npy",
)


def plant(folder, *names):
    """Files that are two months old, each holding its own path."""
    paths = [folder / name for name in names]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'"{path}"')
        os.utime(path, (time.time() - 60 * DAY,) * 2)
    return paths


def intact(paths):
    return all(path.read_text() == f'"{path}"' for path in paths)


@pytest.fixture(autouse=True)
def shared_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GEOGEN_CACHE", str(tmp_path / "cache"))
    rooms = ("", "maps", "overpass", "places", "scenes", "locks", "eval")
    theirs = [path for room in rooms for path in plant(tmp_path / "cache" / room, *LOOKALIKES)]
    yield
    assert intact(theirs)


@pytest.fixture
def scene(tmp_path):
    pixels = landscape(16, 4).astype("uint16") * 10
    return write_sheet(tmp_path / "scene.tif", pixels, placed(10), names=("B04", "B03", "B02", "B08"))


@pytest.fixture
def photo(tmp_path):
    return write_sheet(
        tmp_path / "photo.tif", landscape(256), rasterio.Affine(1, 0, EAST + 300, 0, -1, NORTH + 600), CRS
    )


def test_geogens_own_entries_still_expire(tmp_path):
    old, new = (cache_entry("maps", key, suffix=".sqlite") for key in ("old", "new"))
    plant(old.parent, old.name, f".{'0' * 32}-{old.name}")
    new.touch()
    drop_expired(old.parent, 30 * DAY)
    assert new.exists() and not list(old.parent.glob(f"*{old.name}"))


def test_a_file_replaces_only_itself_and_its_sidecars(tmp_path, scene, photo):
    extract = Path(shutil.copy(MAP, tmp_path / "cache" / "maps"))
    os.utime(extract, (0, 0))
    place = village(400, 440, 32, 32) | {"osm": extract}
    plan = geopandas.GeoSeries([shapely.box(*bounds(400, 440, 20, 12))], crs=CRS)
    with stac_server() as stac:
        stac.add()
        fetched = {
            "bbox": (500_100, 4_999_700, 500_260, 4_999_860),
            "bbox_crs": CRS,
            "date": "2024",
            "catalog": stac.url,
        }
        runs = {
            "a.tif": lambda **o: geogen.synth(**place, steps=1, **o),
            "b.png": lambda **o: geogen.render(**place, **o),
            "c.mbtiles": lambda **o: geogen.render(**place, **o),
            "d.tif": lambda **o: geogen.superres(scene, steps=1, **o),
            "e.nc": lambda **o: geogen.superres(**fetched, steps=1, **o),
            "f.jpg": lambda **o: geogen.fetch(**fetched, **o),
            "h.tif": lambda **o: geogen.edit(photo, add={"building": plan}, osm=MAP, steps=1, **o),
            "g.html": lambda **o: geogen.view(scene, **o),
        }
        for name, run in runs.items():
            stem, suffix = name.split(".")
            near = (
                f"{stem}_spread.tif",
                f"{stem}_spread.{suffix}",
                f"{stem}.qml",
                f"{stem}.prj",
                f"{name}.bak",
            )
            hidden = (f".{name}.lock", f".{name}.geogen/notes.txt", f".{name}.geogen/draft/notes.txt")
            theirs, (out,) = plant(tmp_path / "out", *near, *hidden), plant(tmp_path / "out", name)
            run(out=out, overwrite=True)
            assert intact(theirs) and out.stat().st_mtime > time.time() - DAY, name
    assert extract.read_bytes() == MAP.read_bytes()


@pytest.mark.parametrize("command", ["dataset", "train", "eval", "superres"])
def test_a_folder_is_replaced_only_if_all_of_it_is_geogens(tmp_path, scene, photo, command):
    data, model = SAVED / "superres-dataset", SAVED / "superres-model"
    run, index, extras = {
        "dataset": (
            lambda **o: geogen.dataset("synth", imagery=photo, osm=MAP, **o),
            ["manifest.json", "footprints.geojson"],
            ["train/mine.npz", "README.md"],
        ),
        "train": (
            lambda **o: geogen.train(data, start=model, steps=1, batch=1, device="cpu", **o),
            ["card.json", "model.safetensors"],
            ["samples/mine.jpg", "best.safetensors"],
        ),
        "eval": (
            lambda **o: geogen.eval(data, model=model, quick=True, device="cpu", **o),
            ["metrics.json", "report.html"],
            ["weights/last.pt"],
        ),
        "superres": (
            lambda **o: geogen.superres(scene, steps=1, **o),
            [".zattrs"],
            ["B04/notes", "mine/0.0"],
        ),
    }[command]
    theirs = plant(tmp_path / "theirs.zarr", *index)
    with pytest.raises(OutputError, match="holds other files"):
        run(out=tmp_path / "theirs.zarr", overwrite=True)
    assert intact(theirs)

    out = tmp_path / "ours.zarr"
    run(out=out)
    for name in extras:
        added = plant(out, name)
        with pytest.raises(OutputError, match="holds other files"):
            run(out=out, overwrite=True)
        assert intact(added)
        added[0].unlink()
        if not any(added[0].parent.iterdir()):
            added[0].parent.rmdir()
    settings = plant(out, ".DS_Store")
    run(out=out, overwrite=True)
    assert intact(settings)


def test_no_command_replaces_what_a_nested_vrt_reads(tmp_path, scene):
    before = scene.read_bytes()
    rasterio.shutil.copy(scene, tmp_path / "inner.vrt", driver="VRT")
    outer = tmp_path / "outer.vrt"
    outer.write_text((tmp_path / "inner.vrt").read_text().replace("scene.tif", "inner.vrt"))
    for run in (
        lambda **o: geogen.superres(outer, **o),
        lambda **o: geogen.superres(rioxarray.open_rasterio(outer), **o),
        lambda **o: geogen.synth(like=outer, osm=MAP, **o),
        lambda **o: geogen.synth(**village(0, 0, 9, 9), scene=outer, **o),
        lambda **o: geogen.edit(outer, remove=MAP, **o),
        lambda **o: geogen.fetch(like=outer, date="2024", catalog=tmp_path / "none.json", **o),
        lambda **o: geogen.render(like=outer, osm=MAP, **o),
    ):
        with pytest.raises(OutputError, match="an input"):
            run(out=scene, overwrite=True)
    assert scene.read_bytes() == before
