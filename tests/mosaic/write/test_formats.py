"""Each format, read back by GDAL or by its own library."""

import io
import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import mercantile
import numpy as np
import pytest
import rasterio
from affine import Affine
from odc.geo.geobox import GeoBox
from PIL import Image
from pmtiles.reader import MmapSource, Reader, all_tiles
from rasterio.vrt import WarpedVRT

from geogen.core.display import display_colour
from geogen.errors import InputError, OutputError
from geogen.mosaic.engine import run_job
from geogen.mosaic.job import RGB, Band, Raster
from tests.support.toy_jobs import NORTH_UP, ArrayJob, PatternJob, pattern, utm_grid

TAGS = {
    "GENERATED": "yes",
    "DIGITAL_SOURCE_TYPE": "http://cv.iptc.org/newscodes/digitalsourcetype/trainedAlgorithmicMedia",
    "TIFFTAG_SOFTWARE": "geogen 0",
    "SETTINGS": '{"steps": 2, "style": "a"}',
    "CREDITS": "© Ann <b>& Bo</b>, ČÚZK",
}
ROTATED = NORTH_UP @ Affine.rotation(25)
SOUTH_UP = NORTH_UP @ Affine.scale(1, -1)


def picture(transform=NORTH_UP, gaps=True, height=300, width=1100):
    """Smooth colours, which resampling keeps, and a gap in the first corner."""
    rows, columns = np.indices((height, width))
    pixels = np.uint8([128 + 100 * np.sin(rows / 20), 128 + 100 * np.sin(columns / 20), 128 + 0 * rows])
    valid = (rows >= 64) | (columns >= 64) | (not gaps)
    described = Raster(utm_grid(height, width, transform), "uint8", RGB, masked=True, tags=TAGS)
    return ArrayJob(described, pixels, valid), pixels, valid


def reflectance(transform=NORTH_UP, **options):
    bands = tuple(
        Band(name, 1e-4, -0.1, colour=c) for name, c in (("B02", "blue"), ("B03", "green"), ("B04", "red"))
    )
    bands += (Band("scene class", categorical=True, classes={4: "plants", 6: "open water"}),)
    pixels = pattern(0, 0, 1030, 40, 4, "uint16") * 20 + 1000
    pixels[:, :5, :5] = 0
    tags = TAGS | {"BOA_ADD_OFFSET": "-1000"}
    described = Raster(
        utm_grid(1030, 40, transform), "uint16", bands, **{"nodata": 0, "tags": tags} | options
    )
    return described, pixels


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(("suffix", "error"), [(".png", 0), (".JPG", 1.5)])
def test_a_picture_keeps_its_place_gaps_and_tags(tmp_path, suffix, error, gaps):
    job, pixels, valid = picture(ROTATED, gaps)
    out = tmp_path / f"Köln #1{suffix}"
    array = run_job(job, [out]).array()
    with rasterio.open(out) as file:
        assert file.driver == ("JPEG" if error else "PNG") and file.crs == "EPSG:32633"
        assert file.transform.almost_equals(ROTATED, 1e-8) and file.tags().items() >= TAGS.items()
        assert np.abs(file.read([1, 2, 3]).astype(int) - pixels)[:, valid].mean() <= error
        assert np.array_equal(file.dataset_mask() > 0, valid)
        assert {*map(str, tmp_path.iterdir())} == set(file.files)
    with Image.open(out) as alone:
        assert b"trainedAlgorithmicMedia" in alone.info["xmp"]
        assert (json.loads(alone.info["comment"]) if error else alone.info).items() >= TAGS.items()
    assert np.array_equal(array, pixels * valid) and np.array_equal(array.valid, valid)


def test_replacing_a_picture_leaves_no_old_sidecar(tmp_path):
    run_job(picture(height=100, width=100)[0], [tmp_path / "a.jpg"])
    assert names(tmp_path) == ["a.jgw", "a.jpg", "a.jpg.aux.xml", "a.jpg.msk"]
    (tmp_path / "a.jpg").unlink()
    run_job(picture(gaps=False, height=100, width=100)[0], [tmp_path / "a.jpg"])
    assert names(tmp_path) == ["a.jgw", "a.jpg", "a.jpg.aux.xml"]


def test_reflectance_becomes_true_colour(tmp_path):
    described, pixels = reflectance()
    array = run_job(ArrayJob(described, pixels), [tmp_path / "a.png"]).array()
    with rasterio.open(tmp_path / "a.png") as file:
        shown, tags = file.read(), file.tags()
    expected = display_colour(pixels[[2, 1, 0]] * 1e-4 - 0.1)
    assert np.abs(shown[:3] - expected)[:, 5:].max() < 0.51 and np.array_equal(shown[3] > 0, pixels[0] > 0)
    assert "BOA_ADD_OFFSET" not in tags and np.array_equal(array, pixels)


def test_a_sixteen_bit_photo_keeps_its_colours(tmp_path):
    job, pixels, _ = picture(height=100, width=100)
    run_job(ArrayJob(replace(job.rasters[0], dtype="uint16"), pixels * np.uint16(257)), [tmp_path / "a.png"])
    assert np.array_equal(np.asarray(Image.open(tmp_path / "a.png")), pixels.transpose(1, 2, 0))


@pytest.mark.parametrize("transform", [NORTH_UP, ROTATED, SOUTH_UP])
def test_mbtiles_lie_in_place_on_every_level(tmp_path, transform):
    job, pixels, valid = picture(transform, height=200, width=300)
    run_job(job, [tmp_path / "a.mbtiles"], as_array=False)
    for level, error in ((17, 1), (15, 6)):
        place = {"crs": "EPSG:32633", "transform": transform, "width": 300, "height": 200}
        with (
            rasterio.open(tmp_path / "a.mbtiles", zoom_level=level) as file,
            WarpedVRT(file, resampling=rasterio.enums.Resampling.bilinear, **place) as warped,
        ):
            found = warped.read()
        assert np.abs(found[:3].astype(int) - pixels)[:, 80:-10, 10:-10].mean() < error
        assert ((found[3] > 127) == valid).mean() > 0.95 and not found[3, :50, :50].any()
    with rasterio.open(tmp_path / "a.mbtiles") as file:
        tags = file.tags()
    assert tags.items() >= TAGS.items() and (tags["minzoom"], tags["maxzoom"]) == ("14", "17")
    assert tags["attribution"] == "Generated imagery; © Ann &lt;b&gt;&amp; Bo&lt;/b&gt;, ČÚZK"


def test_pmtiles_hold_the_same_tiles_in_order(tmp_path):
    job, pixels, _ = picture()
    for name in ("a.pmtiles", "a.mbtiles"):
        run_job(job, [tmp_path / name], as_array=False)
    with (
        (tmp_path / "a.pmtiles").open("rb") as file,
        closing(sqlite3.connect(tmp_path / "a.mbtiles")) as other,
    ):
        reader = Reader(source := MmapSource(file))
        header, metadata, tiles = reader.header(), reader.metadata(), dict(all_tiles(source))
        rows = other.execute("SELECT * FROM tiles")
        assert tiles == {(z, x, 2**z - 1 - y): png for z, x, y, png in rows}
    assert header["clustered"] and header["tile_type"].name == "PNG" and metadata.items() >= TAGS.items()
    middle = job.rasters[0].grid[150:151, 550:551].geographic_extent.centroid.coords[0]
    assert header["min_lon_e7"] < middle[0] * 1e7 < header["max_lon_e7"]
    pixel = mercantile.tile(*middle, header["max_zoom"] + 8)
    tile = Image.open(io.BytesIO(tiles[header["max_zoom"], pixel.x >> 8, pixel.y >> 8]))
    assert tile.getpixel((pixel.x & 255, pixel.y & 255))[:3] == pytest.approx(pixels[:, 150, 550], abs=4)


@pytest.mark.parametrize("transform", [NORTH_UP, SOUTH_UP])
@pytest.mark.parametrize("name", ["a.nc", "a.zarr"])
def test_each_band_is_a_variable_with_its_values_and_units(tmp_path, name, transform):
    described, pixels = reflectance(transform, masked=True)
    job, out = ArrayJob(described, pixels, pixels[0] > 0), tmp_path / name
    run_job(job, [out])
    assert np.array_equal(run_job(job, [out], overwrite=True).array(), pixels) and names(tmp_path) == [name]
    planes = dict(zip(["B02", "B03", "B04", "scene_class", "valid"], [*pixels, pixels[0] > 0], strict=True))
    for variable, plane in planes.items():
        with rasterio.open(
            f'NETCDF:"{out}":{variable}' if name == "a.nc" else f'ZARR:"{out}":/{variable}'
        ) as file:
            assert file.crs == "EPSG:32633" and tuple(file.bounds) == described.grid.boundingbox.bbox
            assert np.array_equal(file.read(1), plane[:: 1 if transform is NORTH_UP else -1])
            if variable == "B04":
                assert (file.scales, file.offsets, file.nodata) == ((1e-4,), (-0.1,), 0)
                tags = {key.removeprefix("NC_GLOBAL#"): value.strip() for key, value in file.tags().items()}
    assert (tags if name == "a.nc" else json.loads((out / ".zattrs").read_text())).items() >= TAGS.items()


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
def test_classes_keep_their_values_colours_and_names(tmp_path, name):
    band = Band(
        "cover", categorical=True, palette={1: (9, 8, 7), 90: (1, 2, 3)}, classes={1: "wood", 90: "a & b"}
    )
    pixels = np.where(pattern(0, 0, 600, 300) > 50, 1, 90).astype("uint8")
    run_job(ArrayJob(Raster(utm_grid(600, 300), "uint8", (band,), 255), pixels), [tmp_path / name])
    assert "<Category>a &amp; b</Category>" in (tmp_path / f"{name}.aux.xml").read_text()
    with rasterio.Env(GDAL_PAM_ENABLED=False), rasterio.open(tmp_path / name) as file:
        assert np.array_equal(file.read(), pixels) and file.colormap(1)[90] == (1, 2, 3, 255)
        assert file.tags()["CLASS_90"] == "a & b" and file.nodata == 255
        assert set(np.unique(file.read(out_shape=(150, 75)))) == {1, 90}


@pytest.mark.parametrize(
    ("name", "grid", "message"),
    [
        ("a.jpg", utm_grid(10, 70_000), "at most 65,500 px"),
        ("a.nc", utm_grid(10, 10, ROTATED), "rotated"),
        ("a.pmtiles", GeoBox((10, 10), Affine.identity(), None), "no CRS"),
        ("a.mbtiles", GeoBox((10, 10), Affine(1, 0, 0, 0, -1, 900), "EPSG:3031"), "poles"),
        ("a.gif", utm_grid(10, 10), r"no \.gif rasters"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_before_any_work(tmp_path, name, grid, message):
    job = PatternJob(Raster(grid, "uint8", RGB))
    with pytest.raises((InputError, OutputError), match=message):
        run_job(job, [tmp_path / name])
    assert not job.windows and not names(tmp_path)


@pytest.mark.parametrize("suffix", [".tif", ".png", ".nc", ".zarr"])
def test_only_geogens_own_spread_is_replaced_or_removed(tmp_path, suffix):
    image = Raster(utm_grid(20, 20), "uint8", RGB, tags=TAGS)
    mark = {"TIFFTAG_IMAGEDESCRIPTION": "Spread of 2 generated samples. It ranks the errors."}
    outs = [tmp_path / f"a{suffix}", tmp_path / f"a_spread{suffix.replace('png', 'tif')}"]
    both = PatternJob(image, replace(image, dtype="float32", tags=TAGS | mark))
    for _ in range(2):
        run_job(both, outs, overwrite=True)
    run_job(PatternJob(image, inputs=outs[1:]), outs[:1], overwrite=True)
    assert outs[1].exists()
    run_job(PatternJob(image), outs[:1], overwrite=True)
    assert not outs[1].exists()
    outs[1].write_text("theirs")
    run_job(PatternJob(image), outs[:1], overwrite=True)
    with pytest.raises(OutputError, match=r"did not write|not a folder"):
        run_job(both, outs, overwrite=True)
    assert outs[1].read_text() == "theirs"


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".nc", ".zarr"])
def test_a_disk_that_fills_while_gdal_writes_is_an_error(tmp_path, monkeypatch, suffix):
    resource = pytest.importorskip("resource")
    copy, limits = rasterio.shutil.copy, resource.getrlimit(resource.RLIMIT_FSIZE)

    def copy_to_a_small_disk(*arguments, **options):
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
        try:
            copy(*arguments, **options)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    monkeypatch.setattr(rasterio.shutil, "copy", copy_to_a_small_disk)
    noise = np.random.default_rng(0).integers(0, 255, (3, 300, 300), "uint8")
    with pytest.raises(OutputError, match="Check the disk"):
        run_job(ArrayJob(Raster(utm_grid(300, 300), "uint8", RGB), noise), [tmp_path / f"a{suffix}"])
    assert not list(tmp_path.glob("a*"))


@pytest.mark.parametrize(
    ("dtype", "crs"), [("int8", "EPSG:4326"), ("uint32", "EPSG:2180"), ("float32", "EPSG:4326")]
)
@pytest.mark.parametrize("name", ["a.nc", "a.zarr"])
def test_one_band_of_any_type_and_axis_order_opens_directly(tmp_path, name, crs, dtype):
    grid = GeoBox((8, 12), Affine(1e-4, 0, 15, 0, -1e-4, 50), crs)
    pixels = pattern(0, 0, 8, 12, dtype=dtype)
    pixels[0, 0, 0] = {"i": -3, "u": 0, "f": np.nan}[pixels.dtype.kind]
    run_job(ArrayJob(Raster(grid, dtype, (Band(),)), pixels), [tmp_path / name])
    with rasterio.open(tmp_path / name) as file:
        assert file.crs.to_epsg() == grid.crs.epsg and file.transform.almost_equals(grid.affine, 1e-9)
        np.testing.assert_array_equal(file.read(), pixels, strict=True)
