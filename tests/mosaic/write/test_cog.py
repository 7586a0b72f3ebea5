import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from odc.geo.geobox import GeoBox
from rasterio.enums import ColorInterp, MaskFlags

from geogen.mosaic.engine import run_job
from geogen.mosaic.job import RGB, Band, Raster
from geogen.mosaic.write import tiff
from tests.support.toy_jobs import NORTH_UP, ArrayJob, PatternJob, pattern, raster, read, utm_grid

DTYPES = ["uint8", "int8", "uint16", "int16", "uint32", "int32", "int64", "float32", "float64"]
SYSTEM_GDAL = Path("/usr/lib/python3/dist-packages/osgeo_utils/samples/validate_cloud_optimized_geotiff.py")


def write(folder, described, pixels, valid=None):
    return run_job(ArrayJob(described, pixels, valid), [folder / "out.tif"], overwrite=True).outputs[0]


@given(
    st.sampled_from([1, 2, 255, 256, 257, 1025]),
    st.integers(1, 600),
    st.integers(1, 5),
    st.sampled_from(DTYPES),
    st.booleans(),
)
def test_any_pixels_and_mask_come_back(tmp_path, height, width, bands, dtype, masked):
    random = np.random.default_rng(0)
    pixels = np.frombuffer(random.bytes(bands * height * width * np.dtype(dtype).itemsize), dtype)
    pixels = np.nan_to_num(pixels.reshape(bands, height, width))
    valid = random.random((height, width)) > (0.3 if masked else -1)
    with rasterio.open(
        write(tmp_path, raster(height, width, bands, dtype, masked=masked), pixels, valid)
    ) as file:
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        np.testing.assert_array_equal(file.read(), np.where(valid, pixels, 0))
        np.testing.assert_array_equal(file.read_masks(1) > 0, valid)


@pytest.mark.parametrize(
    "transform", [NORTH_UP, Affine(2.5, 0, 1000, 0, 2.5, 2000), NORTH_UP @ Affine.rotation(30)], ids=repr
)
def test_metadata_comes_back(tmp_path, transform):
    bands = (
        Band("B04", 1e-4, -0.1, "reflectance", {"WAVELENGTH": "665"}, "red"),
        Band(),
        Band("<&> ž", colour="blue"),
    )
    tags = {"CREDITS": '© "A" <b> & ČÚZK', "AREA_OR_POINT": "Point"}
    described = Raster(utm_grid(5, 7, transform), "int16", bands, nodata=-9999, tags=tags)
    with rasterio.open(write(tmp_path, described, pattern(0, 0, 5, 7, 3, "int16"))) as file:
        assert (file.crs, file.transform, file.nodata) == ("EPSG:32633", transform, -9999)
        assert file.tags() == {**tags, "AREA_OR_POINT": "Area"}
        assert file.descriptions == ("B04", None, "<&> ž")
        assert (file.scales, file.offsets) == ((1e-4, 1, 1), (-0.1, 0, 0))
        assert (file.units[0], file.tags(1)) == ("reflectance", {"WAVELENGTH": "665"})
        assert (file.colorinterp[0], file.colorinterp[2]) == (ColorInterp.red, ColorInterp.blue)
    assert [path.name for path in tmp_path.iterdir()] == ["out.tif"]


@pytest.mark.parametrize(
    "crs", ["EPSG:4326", "EPSG:2193", "EPSG:8857", "ESRI:54009", "+proj=laea +lat_0=12 +datum=WGS84", None]
)
def test_the_crs_is_in_the_file_itself(tmp_path, crs):
    described = Raster(GeoBox((2, 2), Affine(0.1, 0, 10, 0, -0.1, 50), crs), "uint8", (Band(),))
    with rasterio.open(write(tmp_path, described, pattern(0, 0, 2, 2))) as file:
        assert file.crs == (crs and rasterio.CRS.from_user_input(crs))


@pytest.mark.parametrize("bands", [(*RGB, Band("nir")), (Band(),) * 4])
def test_a_fourth_byte_band_is_not_alpha(tmp_path, bands):
    described = Raster(utm_grid(3, 3), "uint8", bands)
    with rasterio.open(write(tmp_path, described, np.zeros((4, 3, 3), "uint8"))) as file:
        assert file.mask_flag_enums[0] == [MaskFlags.all_valid]


def test_the_source_type_is_also_well_formed_xmp(tmp_path):
    described = raster(2, 2, tags={"DIGITAL_SOURCE_TYPE": "http://example.org/a&b"})
    content = write(tmp_path, described, pattern(0, 0, 2, 2)).read_bytes()
    packet = content[content.index(b"<x:xmpmeta") : content.index(b"</x:xmpmeta>") + 12]
    assert ElementTree.fromstring(packet).findtext(".//{*}DigitalSourceType") == "http://example.org/a&b"
    with rasterio.open(tmp_path / "out.tif") as file:
        assert "xml:XMP" in file.tag_namespaces()


def test_every_overview_is_the_mean_of_the_ground_under_it(tmp_path):
    height, width = 1152, 17408  # wide enough for three tiers of blocks
    rows, columns = np.ogrid[:height, :width]
    pixels = (rows * 3 + columns).astype("float32")[None]
    path = write(tmp_path, raster(height, width, dtype="float32"), pixels)
    with rasterio.open(path) as file:
        factors = file.overviews(1)
    assert factors == [2, 4, 8, 16, 32, 64, 128]
    for level, factor in enumerate(factors):
        corners = pixels[:, ::factor, ::factor]
        np.testing.assert_allclose(read(path, overview_level=level), corners + 2 * (factor - 1), atol=0.01)


@pytest.mark.parametrize("nodata", [0, -9999, float("nan"), None])
def test_overviews_average_no_gap_and_no_class(tmp_path, nodata):
    valid = np.random.default_rng(0).random((300, 300)) > 0.5
    classes = np.random.default_rng(1).choice([4, 8], valid.shape)
    pixels = np.where(valid, [np.full(valid.shape, 200), classes], nodata or 0).astype("float32")
    bands = (Band(), Band(categorical=True))
    described = Raster(utm_grid(300, 300), "float32", bands, nodata, masked=nodata is None)
    path = write(tmp_path, described, pixels, valid if nodata is None else None)
    with rasterio.open(path, overview_level=0) as file:
        half = file.read(masked=True)
    np.testing.assert_array_equal(~half.mask[0], valid.reshape(150, 2, 150, 2).any((1, 3)))
    assert set(half[0].compressed()) == {200}
    assert set(half[1].compressed()) == {4, 8}


@pytest.mark.parametrize("big", [False, True])
@pytest.mark.parametrize("masked", [False, True])
def test_the_layout_is_a_cog_for_gdals_own_validator(tmp_path, monkeypatch, big, masked):
    if big:
        monkeypatch.setattr(tiff, "CLASSIC_LIMIT", 10_000)
    path = tmp_path / "out.tif"
    run_job(PatternJob(raster(1100, 2100, 3, masked=masked)), [path])
    assert path.read_bytes()[2] == (43 if big else 42)
    np.testing.assert_array_equal(read(path), pattern(0, 0, 1100, 2100, 3))
    if not SYSTEM_GDAL.exists():
        pytest.skip("Debian's python3-gdal is not installed")
    command = ["/usr/bin/python3", SYSTEM_GDAL, "--full-check=yes", path]
    report = subprocess.run(command, capture_output=True, text=True)
    assert "is a valid cloud optimized GeoTIFF" in report.stdout, report
    assert "warning" not in (report.stdout + report.stderr).lower()
