"""The command, the Python function, the web, and what they refuse."""

import json

import numpy as np
import pytest
import rasterio
import rioxarray

import geogen
from geogen.errors import GeogenError, InputError, OutputError, SourceError
from tests.support import stac_server as stac_support
from tests.support.command_line import imported, run
from tests.support.scenes import CRS, FOUR, TRANSFORM, enlarge, error, ground, write, write_bands

BOX = {"bbox": (500_160, 4_999_440, 500_640, 4_999_920), "bbox_crs": CRS}


@pytest.fixture
def scene(tmp_path):
    pixels = ground()
    pixels[:, :4, :9] = 0
    scaling = {"scales": [1e-4] * 4, "offsets": [-0.01] * 4}
    return write(tmp_path / "S2_20230813.tif", pixels, FOUR, nodata=0, **scaling)


def test_an_array_gives_the_commands_pixels(scene):
    result = run("superres", scene, "--json", PYTHONPROFILEIMPORTTIME="1")
    report = json.loads(result.stdout)
    assert report["output"] == str(scene.with_name("S2_20230813_superres.tif")) and report["rgb"] == [1, 2, 3]
    assert not imported(result) & {"xarray", "pandas", "geopandas", "requests"}

    with rioxarray.open_rasterio(scene) as given, rasterio.open(report["output"]) as file:
        array = geogen.superres(given)
        assert np.abs(array.values - file.read().astype(int)).max() <= 1
        assert (array.rio.crs, array.rio.transform(), array.rio.nodata) == (file.crs, file.transform, 0)
        assert (array.scale_factor, array.add_offset, tuple(array.band.values)) == (1e-4, -0.01, FOUR)
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        tags = file.tags()
    assert (tags["GENERATED"], tags["SOURCES"]) == ("yes", scene.name) and str(scene.parent) not in str(tags)
    assert tags["DIGITAL_SOURCE_TYPE"].endswith("/compositeWithTrainedAlgorithmicMedia")
    assert "Copernicus Sentinel data 2023" in tags["CREDITS"]


def test_arrays_of_any_layout(scene):
    with rioxarray.open_rasterio(scene) as opened:
        given = opened.load().drop_encoding().assign_coords(band=list(FOUR))
    expected = geogen.superres(given)
    dataset = given.to_dataset("band")
    for variant in (given.transpose("y", "x", "band"), given.expand_dims("time"), dataset, given.chunk(16)):
        assert geogen.superres(variant).identical(expected)

    mixed = given.assign_attrs(scales=(1, 2, 3, 4), long_name=FOUR)
    assert geogen.superres(mixed.sel(band=["B08", "B03"])).scales == (4, 2)

    flipped = geogen.superres(given[0, ::-2, 10:11])
    assert flipped.shape == (1, 80, 4) and flipped.rio.bounds()[0] == TRANSFORM.c + 100
    assert flipped.rio.transform().e == 5
    with pytest.raises(InputError, match="unevenly"):
        geogen.superres(given.isel(x=[0, 1, 2, 9]))
    with pytest.raises(InputError, match="no scene"):
        geogen.superres(given.values)


def test_bands_selected_from_an_array_keep_their_own_names(scene):
    with rioxarray.open_rasterio(scene, masked=True) as given:
        array = geogen.superres(given.sel(band=[4, 1]))
    assert tuple(array.band.values) == ("B08", "B04") and np.isnan(array).sum() == 2 * 16 * 36


def test_several_scenes_go_beside_their_inputs_or_into_a_folder(tmp_path, scene):
    write_bands(tmp_path / "bands", {"B04": 10, "B08": 10}, size=8)
    arrays = geogen.superres([tmp_path / "bands", scene])
    assert [array.shape for array in arrays] == [(2, 32, 32), (4, 160, 192)]
    assert not list(tmp_path.glob("*_superres.tif"))
    geogen.superres([tmp_path / "bands", scene], as_array=False)
    names = {"bands_superres.tif", "S2_20230813_superres.tif"}
    assert {path.name for path in tmp_path.glob("*_superres.tif")} == names
    geogen.superres([tmp_path / "bands", scene], out=tmp_path / "all", as_array=False)
    assert {path.name for path in (tmp_path / "all").iterdir()} == names
    with pytest.raises(OutputError, match="2 scenes"):
        geogen.superres([tmp_path / "bands", scene], out=tmp_path / "one.tif")
    with pytest.raises(OutputError, match="both be written"):
        geogen.superres([scene, write(scene.with_suffix(".tiff"), ground())], out=tmp_path / "new")


def test_a_dry_run_writes_nothing_and_needs_no_torch(scene):
    result = run("superres", scene, "--dry-run", PYTHONPROFILEIMPORTTIME="1")
    assert "192 × 160 px of 2.5 × 2.5" in result.stdout and "torch" not in imported(result)
    assert list(scene.parent.iterdir()) == [scene]


@pytest.mark.parametrize("name", ["scene.tif", "B04.jp2"])
@pytest.mark.parametrize("kept", [0, 0.001, 0.6, 0.98])
def test_a_truncated_file_is_one_plain_error_and_loses_nothing(tmp_path, name, kept):
    path = write(tmp_path / name, ground(1, 100, 100))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    (tmp_path / "out.tif").write_text("an earlier result")
    with pytest.raises(InputError, match=f"^{name} is cut short[^\n]*again.$"):
        geogen.superres(path, out=tmp_path / "out.tif", overwrite=True)
    assert (tmp_path / "out.tif").read_text() == "an earlier result"


def test_odd_characters_in_a_path_are_only_characters(tmp_path):
    high, facts = enlarge(write(tmp_path / "pole #1! (ž)" / "a&b; 100%[x].v2.TIF", ground(), FOUR))
    assert facts["path"].name == "a&b; 100%[x].v2_superres.tif" and high.shape == (4, 160, 192)


def test_an_input_is_never_overwritten(tmp_path, scene):
    write_bands(tmp_path / "bands", {"B04": 10, "B08": 10}, size=8)
    for given, out in [(scene, scene), (tmp_path / "bands", tmp_path / "bands/../bands/B08.tif")]:
        before = out.read_bytes()
        with pytest.raises(OutputError, match="is an input"):
            geogen.superres(given, out=out, overwrite=True)
        assert out.read_bytes() == before
    with rioxarray.open_rasterio(scene) as array, pytest.raises(OutputError, match="is an input"):
        geogen.superres(array, out=scene, overwrite=True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"scene": None}, "No scene was given"),
        ({"scene": "missing.tif"}, "no file or folder"),
        ({"bands": "B4,B3"}, "2 names, but .* has 4 bands"),
        ({"only": "B11"}, "no band B11.*B04, B03"),
        ({"bbox": "45.1,15,45.2,15.1"}, "outside it.*longitude first"),
        ({"samples": 0}, "--samples is 0"),
        ({"date": "2024-06"}, "one was given too"),
        ({"max_area": 0.01}, "too large"),
    ],
)
def test_refusals_name_their_cause(scene, options, cause):
    with pytest.raises(GeogenError, match=cause):
        geogen.superres(**{"scene": scene} | options)
    assert list(scene.parent.iterdir()) == [scene]


def test_a_cog_on_the_web_and_its_secrets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with stac_support.stac_server() as server:
        server.files["/data/scene.tif"] = stac_support.cog(ground(4, 48, 48), stac_support.tile_grid(size=48))
        address = server.url.replace("://", "://ann:hunter2@")
        high, facts = enlarge(f"{address}/data/scene.tif?sig=hunter2")
        assert error(high, ground(4, 48, 48)).max() < 0.5 and facts["path"].name == "scene_superres.tif"
        assert b"hunter2" not in facts["path"].read_bytes()

        server.files["/data/scene.tif"] = stac_support.cog(ground(4, 9, 9), stac_support.tile_grid(size=9))
        assert enlarge(f"{address}/data/scene.tif?sig=hunter2")[0].shape == (4, 36, 36)

        server.files["/cut.tif"] = server.files["/data/scene.tif"][:-200]
        for name, cause in [("gone.tif", "HTTP 404"), ("cut.tif", "cut.tif cannot be read")]:
            with pytest.raises(SourceError, match=cause) as caught:
                geogen.superres(f"{address}/{name}?sig=hunter2")
            assert "hunter2" not in str(caught.value)


def test_a_date_fetches_the_scene_first(tmp_path):
    with stac_support.stac_server() as server:
        server.add(bands=[*FOUR, "B11"])
        request = BOX | {"date": "2024-06", "catalog": server.url}
        fetched = geogen.fetch(**request, bands="B04,B11").values
        plan = geogen.superres(**request, only="red,swir16", dry_run=True).summary()
        high, facts = enlarge(None, **request, only="red,swir16", out=tmp_path / "out.tif")
    assert (len(plan["bands"]), plan["height"], plan["width"]) == high.shape
    assert error(high[:1], fetched[:1]).max() < 0.5
    assert error(high[1:], fetched[1:2, ::2, ::2], factor=8).max() < 0.5
    assert facts["tags"]["ACQUISITION_DATE"] == "2024-06-15" and facts["offsets"] == (-0.1, -0.1)
