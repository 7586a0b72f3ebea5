"""Scenes as people have them: names, folders, products and their traps."""

import shutil
from datetime import date

import numpy as np
import pytest
from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp

from geogen.errors import InputError
from geogen.imagery.opening import open_scene, open_scenes
from geogen.imagery.sentinel2.bands import band_id, band_in_file_name, split_names
from geogen.imagery.sentinel2.product import Product, find_date
from tests.support.scenes import CRS, FOUR, TRANSFORM, enlarge, error, ground, grown, write, write_bands

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
TEN_METRES = dict.fromkeys(FOUR, 10)


def product(root, level="2A", baseline="05.10", offsets=True):
    safe = root / f"S2B_MSIL{level}_20230813T100559_N0510_R022_T33TWL_20230813T130000.SAFE"
    granule = safe / "GRANULE" / f"L{level}_T33TWL_A033600"
    name = "R{metres}m/T33TWL_20230813T100559_{band}_{metres}m.jp2" if level == "2A" else "T33TWL_{band}.jp2"
    bands = write_bands(granule / "IMG_DATA", TEN_METRES | {"B8A": 20, "B01": 60}, name)
    write_bands(granule / "QI_DATA", {"B04": 10}, "MSK_DETFOO_{band}.jp2")
    if level == "2A":
        write_bands(granule / "IMG_DATA", {"B04": 20, "SCL": 20, "AOT": 10}, name, seed=1)
    kind, scale = ("BOA", "BOA_QUANTIFICATION_VALUE") if level == "2A" else ("RADIO", "QUANTIFICATION_VALUE")
    listed = "".join(f'<{kind}_ADD_OFFSET band_id="{i}">{-1000 - i}</{kind}_ADD_OFFSET>' for i in range(13))
    (safe / f"MTD_MSIL{level}.xml").write_text(
        f'<n1:Product xmlns:n1="urn:psd"><PRODUCT_START_TIME>2023-08-13T10:05:59Z</PRODUCT_START_TIME>'
        f"<PROCESSING_BASELINE>{baseline}</PROCESSING_BASELINE><{scale}>10000</{scale}>{listed * offsets}"
        "<Cloud_Coverage_Assessment>12.5</Cloud_Coverage_Assessment></n1:Product>"
    )
    return safe, bands


@pytest.mark.parametrize(
    ("band", "names"),
    {
        "B04": ["B4", "b04", " Red ", "B04_10m", "SR_B4", "B4_cloud_free", "B4, central wavelength 665 nm"],
        "B8A": ["B8a", "B08A", "nir08", "narrow NIR"],
        "B05": ["rededge1", "Red Edge 1"],
        "B11": ["B11", "swir16", "SWIR-1"],
        "SCL": ["scl", "SCL_20m"],
        None: ["", "Band 4", "band_1", "B13", "B8/B4", "MSK_DETFOO_B04", "stackstac-b4e66b9a", "NDVI"],
    }.items(),
)
def test_names_that_mean_the_same(band, names):
    assert {band_id(name) for name in names} == {band}


def test_names_in_file_names_and_options():
    stems = [
        "T22HBD_20210122T133229_B8A_20m",
        "2025-09-04-00:00_L2A_B02_(Raw)",
        "farm_nir",
        "red_river",
        "S2B",
    ]
    assert list(map(band_in_file_name, stems)) == ["B8A", "B02", "nir", None, None]
    for typed in ["B4,B3", " B4 , B3, ", "B4 B3", "B4;B3", "['B4', 'B3']", ("B4", "B3")]:
        assert split_names(typed, "--bands") == ["B4", "B3"]
    with pytest.raises(InputError, match="twice"):
        split_names("B4,red", "--bands")


@pytest.mark.parametrize(
    ("count", "slots"),
    {
        3: (0, 1, 2, None),
        4: (0, 1, 2, 3),
        10: (2, 1, 0, 6),
        11: (3, 2, 1, 7),
        13: (3, 2, 1, 7),
        23: (3, 2, 1, 7),
    }.items(),
)
def test_an_unnamed_stack_is_guessed_from_its_count(tmp_path, count, slots):
    assert open_scene(write(tmp_path / "stack.tif", ground(count, 4, 4))).slots == slots


@pytest.mark.parametrize(("count", "said"), [(1, "on its own"), (5, "on its own"), (4, "B04, B03, B02, B08")])
def test_a_guess_is_printed_and_not_written(tmp_path, caplog, count, said):
    pixels = ground(count, 16, 16)
    high, facts = enlarge(write(tmp_path / "stack.tif", pixels))
    assert said in caplog.text and facts["descriptions"] == (None,) * count
    assert error(high, pixels).max() < 0.5


def test_bands_names_a_stack_or_a_list_of_files(tmp_path):
    pixels = ground(2)
    named, _ = enlarge(write(tmp_path / "named.tif", pixels, ["B08", "B04"]))
    files = [write(tmp_path / name, band) for name, band in zip(["one.tif", "two.tif"], pixels, strict=True)]
    for scene in (write(tmp_path / "junk.tif", pixels, ["x", "x"]), files):
        high, facts = enlarge(scene, bands="nir,red")
        assert np.array_equal(high, named) and facts["descriptions"] == ("nir", "red")


def test_near_infrared_that_gdal_calls_alpha_is_data(tmp_path):
    pixels = (ground() // 16).astype("uint8")
    pixels[3, :5] = 0
    high, facts = enlarge(write(tmp_path / "rgbn.tif", pixels))
    assert facts["masks"].all() and ColorInterp.alpha not in facts["colorinterp"]
    assert error(high[:3], pixels[:3]).max() < 0.5


def test_a_true_alpha_band_is_a_mask(tmp_path):
    pixels = (ground() // 16).astype("uint8")
    pixels[3] = 255 * np.tri(40, 48)
    high, facts = enlarge(write(tmp_path / "rgba.tif", pixels))
    assert np.array_equal(high[3], grown(pixels[3])) and np.array_equal(facts["masks"][0], high[3] > 0)
    assert error(high[:3], pixels[:3], pixels[3] > 0).max() < 1


@pytest.mark.parametrize("level", ["2A", "1C"])
def test_a_product_and_its_zip_carry_the_offsets_of_their_xml(tmp_path, level):
    safe, bands = product(tmp_path / "tree", level)
    high, facts = enlarge(safe)
    names = ("B01", "B02", "B03", "B04", "B08", "B8A")
    assert facts["descriptions"] == names + ("SCL",) * (level == "2A")
    assert facts["offsets"][:6] == pytest.approx([-(1000 + i) / 1e4 for i in (0, 1, 2, 3, 7, 8)])
    assert facts["scales"] == (1e-4,) * 6 + (1,) * (level == "2A") and facts["nodata"] == 0
    assert (facts["tags"]["ACQUISITION_DATE"], facts["tags"]["CLOUD_COVER"]) == ("2023-08-13", "12.5")
    assert facts["path"] == safe.with_name(f"{safe.stem}_superres.tif")
    assert error(high[4:5], bands["B08"]).mean() < 5

    zipped, same = enlarge(shutil.make_archive(tmp_path / "a {zip}.SAFE", "zip", safe.parent, safe.name))
    assert np.array_equal(zipped, high) and same["offsets"] == facts["offsets"]
    assert open_scene(safe / f"MTD_MSIL{level}.xml").name == safe.name
    assert open_scene(next(safe.rglob("T33*_B02*.jp2"))).bands[0].info.offset == -0.1001


@pytest.mark.parametrize(("baseline", "offset"), [("02.12", 0), ("04.00", -0.1)])
def test_the_baseline_decides_where_the_xml_lists_no_offset(tmp_path, baseline, offset):
    safe, _ = product(tmp_path, baseline=baseline, offsets=False)
    assert open_scene(safe).bands[1].info.offset == offset


def test_real_product_xml(real_data):
    products = [
        Product.parse(xml.read_bytes(), "") for xml in sorted(real_data.glob("*/safe-metadata/*/*.xml"))
    ]
    found = {p.tags["PROCESSING_BASELINE"]: (p.quantification, *set(p.offsets.values())) for p in products}
    assert found == {"02.12": (1e4, 0), "04.00": (1e4, -1000), "05.09": (1e4, -1000)}


def test_band_files_are_grouped_by_footprint_date_and_name(tmp_path):
    for pattern in ("a_20230101_{band}.tif", "a_20230202_{band}.tif", "b_20230202_{band}.tif"):
        write_bands(tmp_path, TEN_METRES, pattern, size=6)
    write_bands(
        tmp_path, TEN_METRES, "east_{band}.tif", size=6, transform=TRANSFORM @ Affine.translation(6, 0)
    )
    (tmp_path / "._a_20230101_B04.tif").write_bytes(b"what macOS leaves on other disks")
    scenes = open_scenes(tmp_path)
    assert sorted(scene.name for scene in scenes) == ["a_20230101", "a_20230202", "b_20230202", "east"]
    assert {len(scene.bands) for scene in scenes} == {4}


def test_a_list_keeps_its_order_and_an_earlier_result_is_no_input(tmp_path):
    write_bands(tmp_path / "scene", TEN_METRES, size=8)
    _, facts = enlarge([tmp_path / "scene/B08.tif", tmp_path / "scene/B04.tif"])
    assert facts["descriptions"] == ("B08", "B04")
    assert enlarge(tmp_path / "scene/B04.tif")[1]["path"].name == "B04_superres.tif"
    assert open_scene(tmp_path / "scene").grid.shape.yx == (8, 8)


@pytest.mark.parametrize("unit", [1, 1e-4, 1e-12])
def test_floats_give_the_same_picture_in_any_unit(tmp_path, unit):
    pixels = ground().astype("float32")
    pixels[3] /= 1000
    expected, _ = enlarge(write(tmp_path / "numbers.tif", pixels.round().astype("uint16"), FOUR), steps=1)
    high, _ = enlarge(write(tmp_path / "floats.tif", pixels * unit, FOUR), steps=1)
    assert np.abs(high / unit - expected).mean() < (1 if unit > 1e-5 else 10)


def test_a_scene_without_a_place_runs(tmp_path):
    scene = write(tmp_path / "plain.tif", ground(3), crs=None, transform=None)
    high, facts = enlarge(scene)
    assert facts["crs"] is None and error(high, ground(3)).max() < 0.5
    with pytest.raises(InputError, match="not placed"):
        enlarge(scene, bbox="15,45,15.01,45.01")


def test_control_points_stand_for_a_transform_only_if_one_fits(tmp_path):
    points = [GroundControlPoint(row, col, *TRANSFORM @ (col, row)) for row in (0, 40) for col in (0, 48)]
    _, facts = enlarge(write(tmp_path / "tied.tif", ground(), FOUR, gcps=points, transform=None))
    assert facts["crs"] == CRS and facts["transform"].almost_equals(TRANSFORM @ Affine.scale(0.25), 1e-5)
    points[0].x += 60
    with pytest.raises(InputError, match="gdalwarp"):
        open_scene(write(tmp_path / "bent.tif", ground(), FOUR, gcps=points, transform=None))


def test_metadata_comes_from_tags_before_names(tmp_path):
    tags = {"datetime": "2021-06-07T10:00:00Z", "CLOUDY_PIXEL_PERCENTAGE": "3"}
    facts = open_scene(write(tmp_path / "S2_20200102.tif", ground(), FOUR, tags=tags)).metadata
    np.testing.assert_allclose(facts.as_array(), [15, 45.15, 10, 3, 2021, 6, 7], atol=0.01)
    written = {"TIFFTAG_DATETIME": "2024:01:01 00:00:00"}
    assert find_date(written, ["tile_20231399_2020-01-02.tif"]) == date(2020, 1, 2)
    assert find_date(written, ["scene.tif"]) is None
