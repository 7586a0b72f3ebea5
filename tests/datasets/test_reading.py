"""Imagery as people save it gives the chips of a clean file."""

import numpy as np
import pyproj
import pytest
import rasterio
from affine import Affine
from PIL import Image
from rasterio.warp import Resampling, calculate_default_transform, reproject

import geogen
from geogen.errors import InputError
from tests.support.orthophotos import landscape, placed, reassemble, write_sheet
from tests.support.osm_maps import UTM

SIDE = 480
FINE = landscape(2 * SIDE, 4)
EXPECTED = FINE.reshape(4, SIDE, 2, SIDE, 2).mean(axis=(2, 4))


def build(imagery, tmp_path, **options):
    return geogen.dataset("superres", imagery=imagery, out=tmp_path / "set", val_share=0, **options)


def assert_is_the_landscape(dataset, bands=(0, 1, 2)):
    image, valid = reassemble(dataset, SIDE)
    assert valid.all()
    assert np.abs(image - EXPECTED[list(bands)]).max() <= 0.51


def test_chips_are_area_averages_on_the_lattice(tmp_path):
    dataset = build(write_sheet(tmp_path / "ortho_2021-06-15.tif", FINE[:3], placed(1.25)), tmp_path)
    assert_is_the_landscape(dataset)
    assert [dataset.read(record).valid.shape for record in dataset.chips] == [
        (336, 336),
        (336, 144),
        (144, 336),
        (144, 144),
    ]
    metadata = dataset.chips[0].metadata
    assert (metadata.pixel_size, metadata.year, metadata.month, metadata.day) == (10, 2021, 6, 15)
    assert (metadata.longitude, metadata.latitude) == pytest.approx((13.8977, 49.6435), abs=1e-3)


def test_sheets_that_meet_inside_a_pixel_leave_no_seam(tmp_path):
    for top, bottom in ((0, 401), (401, 960)):
        for left, right in ((0, 333), (333, 960)):
            part = FINE[:3, top:bottom, left:right]
            write_sheet(
                tmp_path / "sheets" / f"{top}-{left}.tif", part, placed(1.25, left * 1.25, top * 1.25)
            )
    assert_is_the_landscape(build(tmp_path / "sheets", tmp_path))


@pytest.mark.parametrize("res", [1.25, 0.3125])
def test_near_infrared_marked_as_alpha_is_kept_and_masks_nothing(tmp_path, res):
    pixels = FINE.copy()
    pixels[3, 96:200, 96:200] = 0
    file = write_sheet(tmp_path / "naip.tif", pixels, placed(res))
    with rasterio.open(file) as written:
        assert written.colorinterp[3].name == "alpha"
    dataset, factor = build(file, tmp_path), round(2.5 / res)
    side = 2 * SIDE // factor
    image, valid = reassemble(dataset, side)
    assert valid.all()
    assert dataset.chips[0].bands == ["red", "green", "blue", "nir"]
    assert np.abs(image - pixels.reshape(4, side, factor, side, factor).mean(axis=(2, 4))).max() <= 1


def test_named_bands_are_put_in_order(tmp_path):
    names = ("Blue", "Green", "Red", "NIR")
    file = write_sheet(tmp_path / "a.tif", FINE[[2, 1, 0, 3]], placed(1.25), names=names)
    assert_is_the_landscape(build(file, tmp_path), (0, 1, 2, 3))


def test_grey_becomes_three_equal_bands(tmp_path):
    assert_is_the_landscape(
        build(write_sheet(tmp_path / "a.tif", FINE[:1], placed(1.25)), tmp_path), (0, 0, 0)
    )


def test_a_palette_is_looked_up(tmp_path):
    file = write_sheet(tmp_path / "a.tif", 255 - FINE[:1], placed(1.25))
    with rasterio.open(file, "r+") as raster:
        raster.write_colormap(1, {index: (255 - index,) * 3 for index in range(256)})
    assert_is_the_landscape(build(file, tmp_path), (0, 0, 0))


@pytest.mark.parametrize(
    ("dtype", "factor"),
    [("uint16", 257), ("uint16", 1), ("int16", 4095 / 255), ("float32", 1 / 255), ("float64", 1)],
)
def test_deeper_pixels_have_the_same_white(tmp_path, dtype, factor):
    pixels = (FINE[:3].astype(float) * factor).astype(dtype)
    image, valid = reassemble(build(write_sheet(tmp_path / "a.tif", pixels, placed(1.25)), tmp_path), SIDE)
    assert valid.all()
    assert np.abs(image / 10_000 * 255 - EXPECTED[:3]).max() < 0.1


@pytest.mark.parametrize("kind", ["alpha", "nodata", "nan", "mask", "black", "white"])
def test_a_gap_is_invalid_and_darkens_nothing(tmp_path, kind):
    gap = np.zeros(FINE.shape[1:], bool)
    gap[201:500, 301:600] = True
    pixels = np.where(gap, np.uint8(255 if kind == "white" else 0), FINE[:3])
    if kind == "alpha":
        pixels = np.concatenate([FINE[:3], ~gap[None] * np.uint8(255)])
    elif kind == "nan":
        pixels = np.where(gap, np.nan, FINE[:3]).astype(np.float32)
    file = write_sheet(
        tmp_path / "a.tif",
        FINE[:3] if kind == "mask" else pixels,
        placed(1.25),
        nodata=0 if kind == "nodata" else None,
    )
    if kind == "mask":
        with rasterio.open(file, "r+") as raster:
            raster.write_mask(~gap)
    image, valid = reassemble(build(file, tmp_path), SIDE)
    assert not valid[101:250, 151:300].any()
    assert valid.sum() >= SIDE**2 - 153**2
    error = image * (255 / 10_000 if kind == "nan" else 1) - EXPECTED[:3]
    assert np.abs(error[:, valid]).max() < 20
    assert np.abs(error[:, valid]).mean() < 0.3


def test_white_filler_in_twelve_bit_imagery_does_not_darken_it(tmp_path):
    pixels = FINE[:3].astype(np.uint16) * 16
    pixels[:, 800:] = 65535
    image, valid = reassemble(build(write_sheet(tmp_path / "a.tif", pixels, placed(1.25)), tmp_path), SIDE)
    assert not valid[400:].any()
    assert np.abs(image / 10_000 * 255 - EXPECTED[:3])[:, valid].mean() < 1


def test_a_shadow_at_the_nodata_value_and_a_white_roof_stay_valid(tmp_path):
    pixels = FINE[:3].copy()
    pixels[2, 100:300, 100:300], pixels[:, 400:430, 400:480] = 0, 255
    assert reassemble(build(write_sheet(tmp_path / "a.tif", pixels, placed(1.25), nodata=0), tmp_path), SIDE)[
        1
    ].all()


def test_a_south_up_sheet_is_turned(tmp_path):
    transform = placed(1.25) @ Affine(1, 0, 0, 0, -1, 2 * SIDE)
    assert_is_the_landscape(build(write_sheet(tmp_path / "a.tif", FINE[:3, ::-1], transform), tmp_path))


@pytest.mark.parametrize("turn", [None, 20, 45, 90])
def test_rotated_and_geographic_sheets_land_on_their_ground(tmp_path, turn):
    if turn is None:
        crs = "EPSG:4326"
        corners = (*(placed(1.25) @ (100, 860)), *(placed(1.25) @ (860, 100)))
        transform, *size = calculate_default_transform(UTM, crs, 1000, 1000, *corners)
    else:
        crs, size = UTM, (800, 800)
        transform = placed(1, 600, 600) @ Affine.rotation(turn) @ Affine.translation(-400, -400)
    pixels = np.zeros((3, *size[::-1]), np.uint8)
    grids = {"src_transform": placed(1.25), "src_crs": UTM, "dst_transform": transform, "dst_crs": crs}
    reproject(FINE[:3].copy(), pixels, resampling=Resampling.cubic, **grids)
    image, valid = reassemble(build(write_sheet(tmp_path / "a.tif", pixels, transform, crs), tmp_path), SIDE)
    assert valid.sum() > 0.9 * 320**2
    assert np.abs(image - EXPECTED[:3])[:, valid].mean() < 1.6


def test_another_datum_is_shifted_as_the_map_is(tmp_path):
    """Outside a national grid's own country, GDAL and pyproj choose differently."""
    east, north = pyproj.Transformer.from_crs(UTM, 2056, always_xy=True).transform(*placed(1) @ (600, 600))
    pixels = np.full((3, 601, 601), 100, np.uint8)
    pixels[:, 290:311, 290:311] = 200
    file = write_sheet(
        tmp_path / "a.tif", pixels, Affine(1, 0, east - 300.5, 0, -1, north + 300.5), "EPSG:2056"
    )
    image, valid = reassemble(build(file, tmp_path), SIDE)
    assert valid.sum() > 0.85 * 240**2
    assert np.argwhere(image[0] > 150).mean(axis=0) == pytest.approx((239.5, 239.5), abs=0.3)


def test_small_sheets_at_the_right_size_are_not_resampled(tmp_path):
    write_sheet(tmp_path / "sheets" / "a.tif", FINE[:3, :61, :61], placed(2.52, 0.7))
    dataset = build(tmp_path / "sheets", tmp_path)
    (record,) = dataset.chips
    assert Affine(*record.transform) == placed(2.52, 0.7)
    assert np.array_equal(dataset.read(record).image, np.moveaxis(FINE[:3, :60, :60], 0, -1))


def test_plain_pictures_need_their_pixel_size(tmp_path):
    picture = np.moveaxis(FINE[:3, :120, :120], 0, -1)
    Image.fromarray(picture).save(tmp_path / "a.png")
    with pytest.raises(InputError, match=r"a\.png has no CRS.*--res"):
        build(tmp_path / "a.png", tmp_path)
    dataset = build(tmp_path / "a.png", tmp_path, res=2.5)
    assert dataset.chips[0].crs is None
    assert np.array_equal(dataset.read(dataset.chips[0]).image, picture)


def test_a_world_file_needs_its_prj(tmp_path):
    Image.fromarray(np.moveaxis(FINE[:3], 0, -1)).save(tmp_path / "a.png", compress_level=0)
    east, north = placed(1.25) @ (0.5, 0.5)
    (tmp_path / "a.pgw").write_text(f"1.25\n0\n0\n-1.25\n{east}\n{north}\n")
    with pytest.raises(InputError, match="has no CRS"):
        build(tmp_path / "a.png", tmp_path, res=2.5)
    (tmp_path / "a.prj").write_text(pyproj.CRS(UTM).to_wkt("WKT1_ESRI") + "\r\n", "utf-8-sig")
    assert_is_the_landscape(build(tmp_path / "a.png", tmp_path))


def test_stray_files_in_a_folder_are_left_out(tmp_path, caplog):
    folder = tmp_path / "Ortofoto č. 1"
    write_sheet(folder / "ORTHO.TIF", FINE[:3], placed(1.25))
    write_sheet(folder / "heights.tif", FINE[:1].astype(np.float32), placed(1.25))
    write_sheet(folder / "sat.tif", FINE[1:], placed(1.25), tags={"GENERATED": "yes"})
    Image.new("RGB", (200, 200), "teal").save(folder / "preview.jpg")
    for name in ("readme.txt", "._ORTHO.TIF", "Thumbs.db", "index.geojson"):
        (folder / name).write_text("{}")
    for _ in range(2):
        dataset = geogen.dataset("superres", imagery=folder, out=folder / "set", val_share=0, overwrite=True)
    assert len(dataset.chips) == 4
    assert_is_the_landscape(dataset)
    assert "heights.tif, preview.jpg, sat.tif." in caplog.text


def test_a_sheet_that_lost_its_sidecar_is_named(tmp_path):
    for name in "ab":
        write_sheet(tmp_path / "sheets" / f"{name}.jpg", FINE[:3, :200, :200], placed(1.25), driver="JPEG")
    (tmp_path / "sheets" / "b.jpg.aux.xml").unlink()
    with pytest.raises(InputError, match=r"b\.jpg has no CRS"):
        build(tmp_path / "sheets", tmp_path)


@pytest.mark.parametrize(("name", "driver"), [("a.tif", "GTiff"), ("a.jpg", "JPEG"), ("a.png", "PNG")])
def test_a_truncated_sheet_is_an_error(tmp_path, name, driver):
    file = write_sheet(tmp_path / "sheets" / name, FINE[:3], placed(1.25), driver=driver)
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(InputError, match="cut short"):
        build(file, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["sheets"]


def test_real_sheets(tmp_path, real_data):
    dataset = build(real_data / "highres" / "train" / "naip-powerplants", tmp_path)
    chips = [dataset.read(record) for record in dataset.chips]
    assert len(chips) == 10
    assert all(chip.image.shape[2] == 4 and chip.valid.mean() > 0.99 for chip in chips)
