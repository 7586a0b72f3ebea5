"""Each band is treated as what the evidence shows it to be, and the run says so."""

import shutil

import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio import Affine

import geogen
from geogen.imagery.opening import open_scene
from geogen.imagery.sentinel2.bands import SPECTRAL
from tests.support.containers import cube, write_netcdf, write_zarr
from tests.support.scenes import FOUR, TRANSFORM, enlarge, error, ground, grown, write, write_bands

METRES = dict.fromkeys(FOUR, 10) | {"B11": 20, "B01": 60}


def stacked(bands):
    return np.concatenate([grown(pixels, SPECTRAL[name].metres // 10) for name, pixels in bands.items()])


def ids(path):
    return [band.id for band in open_scene(path).bands]


def test_repeated_bands_give_the_result_of_their_own_files(tmp_path, caplog):
    stack = write(tmp_path / "stack.tif", stacked(write_bands(tmp_path / "files", METRES)), METRES)
    assert np.array_equal(enlarge(stack)[0], enlarge(tmp_path / "files", only=list(METRES))[0])
    assert "B11 (2 × 2); B01 (6 × 6)" in caplog.text


@pytest.mark.parametrize(("row", "column", "names"), [(1, 4, METRES), (3, 5, None)])
def test_repeats_are_found_at_any_phase_and_a_gap_may_cut_them(tmp_path, row, column, names):
    pixels = stacked(write_bands(tmp_path, METRES, size=48))[:, row:, column:]
    pixels[:, np.tri(*pixels.shape[1:], -30, bool)] = 0
    path = write(tmp_path / "crop.tif", pixels, names, nodata=0)
    repeats = [band.repeat for band in open_scene(path).bands]
    assert repeats == [None] * 4 + [(k, -row % k, -column % k) for k in (2, 6)]
    high, _ = enlarge(path, steps=1)
    assert np.array_equal(high == 0, grown(pixels == 0))
    for band, k in ((4, 2), (5, 6)):
        top, left = -row % k, -column % k
        own = pixels[band, top::k, left::k][None, :3]
        assert error(high[None, band, 4 * top :, 4 * left :][:, : 12 * k], own, factor=4 * k).max() <= 0.5


def test_a_scene_that_is_all_repeated_has_no_plaid(tmp_path):
    pixels = ground(4, 20, 20)
    path = write(tmp_path / "5m.tif", grown(pixels, 2), FOUR, transform=TRANSFORM @ Affine.scale(0.5))
    high, facts = enlarge(path, steps=1)
    assert facts["transform"].a == 1.25 and error(high, pixels, factor=8).max() <= 0.5
    steps = np.abs(np.diff(high[0].astype(int)))
    assert steps[:, 7::8].mean() < 2 * steps.mean()


@pytest.mark.parametrize(
    ("classes", "unit"), [((4, 6, 9), 1), ((0, 1024, 2048), 1), ((10, 40, 80), 1), ((4, 5, 8), 1e-4)]
)
def test_unnamed_classes_are_only_repeated(tmp_path, caplog, classes, unit):
    pixels = ground(5)
    pixels[4] = np.take(classes, pixels[4] % 997 // 333)
    pixels = pixels if unit == 1 else (pixels * unit).astype("float32")
    high, _ = enlarge(write(tmp_path / "stack.tif", pixels), steps=1)
    assert np.array_equal(high[4], grown(pixels[4]))
    assert "classes or flags" in caplog.text and "assuming B04, B03, B02, B08." in caplog.text


def test_a_flat_band_over_water_keeps_its_place_in_the_stack(tmp_path):
    pixels = ground(12)
    pixels[9], pixels[4] = 1, 1 + pixels[4] % 3
    assert ids(write(tmp_path / "water.tif", pixels))[-4:] == ["B8A", "B09", "B11", "B12"]


@pytest.mark.parametrize(
    ("file", "name", "unit", "dtype"),
    [("ndvi", None, 1, "float32"), ("a", None, 1, "float32"), ("a", "NDWI_no_clouds", 10_000, "int16")],
)
def test_an_index_stays_within_its_bounds(tmp_path, file, name, unit, dtype):
    waves = ground(1).astype(float) - 1200
    pixels = (np.tanh(waves / 150) * 0.99 * unit).astype(dtype)
    pixels[:, 9:12, 9:12] = -9999 if unit == 1 else -32768
    high, _ = enlarge(write(tmp_path / f"{file}.tif", pixels, name and [name]))
    gap = pixels < -unit
    assert np.abs(high[~grown(gap)]).max() <= unit and np.array_equal(high < -unit, grown(gap))
    assert error(high, pixels, ~gap).max() < 1e-4 * unit and not np.array_equal(high, grown(pixels))


@pytest.mark.parametrize(
    ("fill", "dtype", "unit"),
    [
        (-10000, "int16", 1),
        (32767, "int16", 1),
        (-1, "int16", 1),
        (-9999, "float32", 1e-4),
        (65535, "float32", 1),
    ],
)
def test_a_fill_without_a_tag_is_a_gap(tmp_path, caplog, fill, dtype, unit):
    pixels = (ground() * unit).astype(dtype)
    pixels[:, np.tri(40, 48, -15, bool)] = fill
    high, facts = enlarge(write(tmp_path / "untagged.tif", pixels, FOUR), steps=1)
    assert facts["nodata"] is None and f"pixels of {fill} are taken for gaps" in caplog.text
    assert np.array_equal(
        high, enlarge(write(tmp_path / "tagged.tif", pixels, FOUR, nodata=fill), steps=1)[0]
    )


def test_water_a_little_below_zero_is_no_fill(tmp_path):
    pixels = ground().astype("int16")
    pixels[3, :8, :8] = -40
    scene = open_scene(write(tmp_path / "lake.tif", pixels, FOUR))
    assert scene.read(scene.whole, [3])[3].usable.all() and not scene.remarks


def test_black_in_a_picture_is_ground_unless_it_is_a_collar(tmp_path):
    pixels = (ground(3) // 8).astype("uint8")
    pixels[:, 20:24, 20:24], pixels[2, 30:] = 0, 0
    scene = open_scene(write(tmp_path / "dark.tif", pixels))
    assert all(band.usable.all() for band in scene.read(scene.whole, range(3)).values())
    pixels[:, :6] = 0
    scene = open_scene(write(tmp_path / "collar.tif", pixels))
    assert all(
        np.array_equal(band.usable, pixels.any(0)) for band in scene.read(scene.whole, range(3)).values()
    )


@pytest.mark.parametrize(
    ("names", "expected"),
    {
        "B4_no_clouds B3_no_clouds B2_cloud_mask B8_masked": "B04 B03 B02 B08",
        "red_median green_median blue_median nir_median": "B04 B03 B02 B08",
        "b1 b2 b3 b4": "B04 B03 B02 B08",
        "B01 B02 B03 B04": "B01 B02 B03 B04",
        "BLUE REDEDGE1 BROADNIR NIR": "B02 B05 B08 B8A",
        "nbart_red nbart_nir_1 nbart_swir_2 nbart_swir_3": "B04 B08 B11 B12",
    }.items(),
)
def test_names_are_read_in_their_producers_terms(tmp_path, names, expected):
    scene = open_scene(write(tmp_path / "stack.tif", ground(), names.split()))
    assert [band.id for band in scene.bands] == expected.split()
    assert not any(band.info.categorical for band in scene.bands)


def test_names_that_count_tag_no_colour_unless_b1_is_coarse(tmp_path, caplog):
    _, facts = enlarge(write(tmp_path / "stack.tif", ground(), ["b1", "b2", "b3", "b4"]), steps=1)
    assert facts["colorinterp"][3].name == "undefined" and "only count" in caplog.text
    assert "Copernicus Sentinel data" not in facts["tags"]["CREDITS"].split(";")[0]
    true = stacked(write_bands(tmp_path, {"B01": 60, "B02": 10, "B03": 10, "B04": 10}))
    assert ids(write(tmp_path / "true.tif", true, ["B1", "B2", "B3", "B4"])) == ["B01", "B02", "B03", "B04"]


@pytest.mark.parametrize(("mission", "first"), [("LC08", 2), ("LT05", 1)])
def test_landsat_has_its_own_numbers_and_no_copernicus_credit(tmp_path, mission, first):
    for number, pixels in enumerate(ground(), first):
        write(
            tmp_path / f"{mission}_L2SP_190025_SR_B{number}.TIF",
            pixels,
            transform=TRANSFORM @ Affine.scale(3),
        )
    scene = open_scene(tmp_path)
    assert scene.slots == (2, 1, 0, 3) and not scene.credits


def test_units_that_no_tag_states(tmp_path):
    def levels(name, pixels, names=FOUR, **options):
        return open_scene(write(tmp_path / name, pixels, names, **options)).levels[0]

    dark, names = ground() - ground().min((1, 2), keepdims=True) + 50, (*FOUR[:3], "B12")
    assert levels("old.tif", dark, names) == (0, 3000)
    assert levels("new.tif", dark + 1000, names) == levels("S2B_N0510_R022.tif", dark + 1000) == (1000, 4000)
    assert levels("desert.tif", dark + 2000, names) == (0, 3000)
    assert levels("twice.tif", dark, scales=[1e-4] * 4, offsets=[-0.1] * 4) == (0, 3000)
    assert levels("L2A_B04_(Raw).tiff", dark[:1], None) == (0, 0.3 * 65535)


def test_a_vrt_of_band_files_takes_their_names(tmp_path):
    write_bands(tmp_path, {"B08": 10, "B04": 10}, "T33TWL_{band}_10m.tif")
    bands = "".join(
        '<VRTRasterBand dataType="UInt16"><SimpleSource><SourceFilename relativeToVRT="1">'
        f"T33TWL_{band}_10m.tif</SourceFilename><SourceBand>1</SourceBand></SimpleSource></VRTRasterBand>"
        for band in ("B08", "B04")
    )
    (tmp_path / "stack.vrt").write_text(f'<VRTDataset rasterXSize="36" rasterYSize="36">{bands}</VRTDataset>')
    assert ids(tmp_path / "stack.vrt") == ["B08", "B04"]


def test_real_scenes_show_their_order_and_their_warp(real_data, tmp_path):
    with rasterio.open(real_data / "sentinel2/fields-austria.tif") as file:
        pixels = file.read()
    assert ids(write(tmp_path / "red.tif", pixels)) == list(FOUR)
    assert ids(write(tmp_path / "blue.tif", pixels[[2, 1, 0, 3]])) == ["B02", "B03", "B04", "B08"]
    for name, warped in {"fields-austria": False, "stackstac-export": False, "stack4-lonlat": True}.items():
        assert any(band.stepped for band in open_scene(real_data / f"sentinel2/{name}.tif").bands) == warped


def test_a_colour_table_is_kept(tmp_path):
    table = {0: (0, 0, 0, 255), 1: (10, 200, 30, 255), 2: (0, 0, 250, 255)}
    with rasterio.open(write(tmp_path / "cover.tif", (ground(1) % 3).astype("uint8")), "r+") as file:
        file.write_colormap(1, table)
    with rasterio.open(enlarge(tmp_path / "cover.tif")[1]["path"]) as file:
        assert table.items() <= file.colormap(1).items()


STYLES = [
    lambda band: band,
    lambda band: band.replace("B0", "B"),
    lambda band: f"{band.lower()}_{SPECTRAL[band].metres}m",
    lambda band: SPECTRAL[band].names[0],
    lambda band: f"{SPECTRAL[band].names[0].upper()}_median",
]
ENCODINGS = [  # the type, the scale and offset that give reflectance, and whether the file states them
    ("int16", 1e-4, 0, False),
    ("int16", 1e-4, -0.1, True),
    ("int32", 2e-5, -0.2, True),
    ("float32", 1, 0, False),
    ("float32", 1e-4, 0, False),
    ("float64", 1e-4, -0.1, True),
]


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("measured")
    bands = write_bands(folder, METRES, size=24)
    return dict(zip(METRES, stacked(bands) / 1e4, strict=True)), geogen.superres(folder) / 1e4


@settings(max_examples=40)
@given(
    st.permutations(list(METRES)),
    st.sampled_from(STYLES),
    st.sampled_from(ENCODINGS),
    st.sampled_from(["GTiff", "ENVI", "files", "zip", "netCDF", "cube", "Zarr", "array", "dataset"]),
)
def test_any_order_naming_type_scale_and_container_gives_the_same_reflectances(
    measured, tmp_path_factory, order, style, encoding, container
):
    (reflectances, expected), (dtype, scale, offset, stated) = measured, encoding
    folder, names = tmp_path_factory.mktemp("any"), list(map(style, order))
    pixels = (np.stack([reflectances[band] for band in order]) - offset) / scale
    pixels = (pixels if dtype.startswith("float") else pixels.round()).astype(dtype)

    def tags(count):
        return {"scales": [scale] * count, "offsets": [offset] * count} if stated else {}

    array = cube(pixels, names)
    attrs = {"scale_factor": scale, "add_offset": offset} if stated else {}
    dataset = (
        array.to_dataset("band")
        .map(lambda variable: variable.assign_attrs(attrs))
        .rio.write_crs(array.rio.crs)
    )
    if container in ("GTiff", "ENVI"):
        scene = write(folder / "stack.img", pixels, names, driver=container, **tags(len(names)))
    elif container in ("files", "zip"):
        for name, band in zip(names, pixels, strict=True):
            scene = write(folder / "bands" / f"farm_{name}.tif", band, **tags(1)).parent
        scene = shutil.make_archive(scene, "zip", scene) if container == "zip" else scene
    elif container in ("netCDF", "cube"):
        scene = write_netcdf(folder / "a.nc", dataset if container == "netCDF" else array.assign_attrs(attrs))
    elif container == "Zarr":
        scene = write_zarr(folder / "a.zarr", {"": dataset}, crs=str(array.rio.crs))
    else:
        scene = array.assign_attrs(attrs) if container == "array" else dataset

    high = geogen.superres(scene, only=list(expected.band.values))
    assert high.rio.transform().almost_equals(expected.rio.transform())
    assert np.abs(high.values * scale + offset - expected.values).max() < 1.6e-4
