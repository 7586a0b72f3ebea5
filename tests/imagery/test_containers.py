"""NetCDF, Zarr, ENVI, arrays and folders: one scene a date, each in its place."""

import shutil
from datetime import date
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio.shutil
import xarray as xr
from rasterio import Affine

import geogen
from geogen.errors import InputError
from geogen.imagery.opening import open_scene, open_scenes
from tests.support.containers import cube, write_netcdf, write_zarr
from tests.support.scenes import CRS, FOUR, TRANSFORM, error, ground, write, write_bands

PIXELS = ground(4, 12, 16).astype("int16")
DAYS = np.array(["2024-06-01T10:00", "2024-06-06T10:00", "2024-06-11T10:00"], "datetime64[ns]")
TEN_METRES = dict.fromkeys(FOUR, 10)


def series(axis="time", days=DAYS):
    return xr.concat(
        [cube(PIXELS + day, FOUR) for day in range(len(days))], xr.DataArray(days, dims=axis, name=axis)
    )


def assert_holds(scene, pixels=PIXELS):
    assert scene.grid.crs == CRS and scene.grid.affine.almost_equals(TRANSFORM)
    read = scene.read(scene.whole, scene.slots)
    assert np.array_equal([read[index].values for index in scene.slots], pixels)
    scene.close()


LAYOUTS = {
    "a variable a band": lambda data: data.to_dataset("band"),
    "one cube": lambda data: data.to_dataset(name="reflectance"),
    "bands last": lambda data: data.transpose(..., "band").to_dataset(name="reflectance"),
    "x before y": lambda data: data.to_dataset("band").transpose(..., "x", "y"),
    "rows northwards": lambda data: data.to_dataset("band").sortby("y"),
    "a crs attribute": lambda data: (
        data.to_dataset("band").drop_vars("spatial_ref").drop_encoding().assign_attrs(crs=CRS)
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_netcdf_series_is_one_scene_a_date(tmp_path, layout):
    scenes = open_scenes(write_netcdf(tmp_path / "cube.nc", LAYOUTS[layout](series("t"))))
    assert [scene.date for scene in scenes] == [date(2024, 6, day) for day in (1, 6, 11)]
    for day, scene in enumerate(scenes):
        assert_holds(scene, PIXELS + day)


@pytest.mark.parametrize("axis", ["time", "t", "acquired"])
def test_a_series_gives_one_result_a_date(tmp_path, axis):
    data = series(axis).to_dataset("band")
    results = geogen.superres(write_netcdf(tmp_path / "cube.nc", data), as_array=False, steps=1)
    assert [path.name for path in results.outputs] == [
        f"cube_2024-06-{d:02}_superres.tif" for d in (1, 6, 11)
    ]
    with xr.open_dataset(tmp_path / "cube.nc") as opened:
        arrays = geogen.superres(opened.reset_coords("spatial_ref").rename(spatial_ref="crs"), steps=1)
    assert arrays[0].rio.crs == CRS
    assert [array.ACQUISITION_DATE for array in arrays] == ["2024-06-01", "2024-06-06", "2024-06-11"]
    assert error(arrays[2].values, PIXELS + 2).max() <= 0.5


def test_steps_that_share_a_time_or_have_none(tmp_path):
    twins = series(days=DAYS[[0, 0]])
    for given in (twins, write_netcdf(tmp_path / "twins.nc", twins.to_dataset("band"))):
        assert len({scene.step for scene in open_scenes(given)}) == 2
    assert [len(scene.bands) for scene in open_scenes(series("run", [1, 2]).to_dataset("band"))] == [4, 4]


def test_what_gdal_writes_and_names(tmp_path):
    rasterio.shutil.copy(write(tmp_path / "stack.tif", PIXELS), tmp_path / "gdal.nc", driver="netCDF")
    assert_holds(open_scene(tmp_path / "gdal.nc"))
    path = write_netcdf(tmp_path / "a b.nc", cube(PIXELS, FOUR).to_dataset("band"))
    assert [band.id for band in open_scene(f'NETCDF:"{path}":B08').bands] == ["B08"]


@pytest.mark.parametrize("zipped", [False, True])
def test_esas_zarr_product(tmp_path, zipped):
    def group(pixels, names, metres=10, **attrs):
        data = (
            cube(pixels, names, TRANSFORM @ Affine.scale(metres / 10))
            .drop_vars("spatial_ref")
            .to_dataset("band")
        )
        return data.map(lambda variable: variable.assign_attrs(attrs))

    scaling = {"scale_factor": 1e-4, "add_offset": -0.1, "_FillValue": 0}
    fine, coarse = ["b04", "b03", "b02", "b08"], PIXELS[:2, ::2, ::2]
    root = write_zarr(
        tmp_path / "product.zarr",
        {
            "measurements/reflectance/r10m": group(PIXELS, fine, **scaling),
            "measurements/reflectance/r20m": group(coarse, ["b04", "b11"], 20, **scaling),
            "conditions/mask/l2a_classification/r20m": group(coarse[:1] * 0 + 4, ["scl"], 20),
            "conditions/mask/detector_footprint/r10m": group(PIXELS * 0 + 3, fine),
        },
        other_metadata={"horizontal_CRS_code": CRS},
        stac_discovery={"properties": {"datetime": "2024-06-01T10:00:00Z"}},
    )
    if zipped:
        root = shutil.make_archive(tmp_path / "sent.zarr", "zip", tmp_path, root.name)
    scene = open_scene(root)
    assert [band.id for band in scene.bands] == ["B02", "B03", "B04", "B08", "B11", "SCL"]
    assert (scene.date, scene.nodata, scene.levels[0]) == (date(2024, 6, 1), 0, (1000, 4000))
    assert_holds(scene)


def test_snaps_product(tmp_path):
    folder = tmp_path / "subset.data"
    for name, pixels in zip(["B4", "B3", "B2", "B8"], PIXELS, strict=True):
        write(folder / f"{name}.img", pixels, [name], driver="ENVI")
        write(folder / f"view_zenith_{name}.img", pixels * 0, [f"view_zenith_{name}"], driver="ENVI")
    write(folder / "quality_scene_classification.img", PIXELS[0] * 0 + 4, driver="ENVI")
    (tmp_path / "subset.dim").write_text("<Dimap_Document/>")
    scene = open_scene(tmp_path / "subset.dim")
    assert [band.id for band in scene.bands] == ["B02", "B03", "B04", "B08", "SCL"]
    assert_holds(scene)
    assert open_scene(folder / "B4.hdr").bands[0].id == "B04"


@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
def test_geogens_own_containers_open_again_with_a_remark(tmp_path, caplog, suffix):
    shown = np.tri(12, 16, 8, bool)
    made = geogen.superres(
        write(tmp_path / "a.tif", PIXELS, FOUR, mask=shown), out=tmp_path / f"b{suffix}", steps=1
    )
    scene = open_scene(tmp_path / f"b{suffix}")
    red = scene.read(scene.whole, [scene.slots[0]])[scene.slots[0]]
    assert len(scene.bands) == 4 and scene.grid.affine.almost_equals(made.rio.transform())
    assert np.array_equal(red.valid, made.valid) and (red.values == made[0]).values[red.valid].all()
    geogen.superres(tmp_path / f"b{suffix}", dry_run=True)
    assert "itself generated" in caplog.text


def test_stackstacs_coordinates_are_corners(tmp_path):
    centred = (
        cube(PIXELS, FOUR).drop_vars("spatial_ref").drop_encoding().assign_attrs(crs=CRS, transform=TRANSFORM)
    )
    corners = centred.assign_coords(x=centred.x - 5, y=centred.y + 5)
    clipped = corners.drop_attrs().assign_attrs(spec=SimpleNamespace(transform=TRANSFORM)).rio.write_crs(CRS)
    saved = write_netcdf(
        tmp_path / "a.nc", corners.assign_attrs(transform=list(TRANSFORM)).to_dataset(name="s")
    )
    bare = corners.drop_attrs().assign_coords(epsg=32633)
    for given in (centred, corners, clipped, bare, saved, corners.drop_vars(["x", "y"])):
        assert_holds(open_scene(given))
    for given in (centred, corners):
        assert open_scene(given[:, 3:, 5:]).grid.affine == TRANSFORM @ Affine.translation(5, 3)


def test_longitude_and_latitude_need_no_stated_crs():
    degrees = Affine(1e-4, 0, 15, 0, -1e-4, 50)
    data = cube(PIXELS, FOUR, degrees).drop_vars("spatial_ref").drop_encoding().rename(x="lon", y="lat")
    grid = open_scene(data.transpose("band", "lon", "lat")).grid
    assert grid.crs == "EPSG:4326" and grid.affine.almost_equals(degrees, 1e-9)


def test_bands_whose_names_hold_dates_are_a_series(tmp_path):
    names = [f"{day}T100559_T33TWL_{band}" for day in (20240601, 20240606) for band in FOUR]
    _, later = open_scenes(write(tmp_path / "bands.tif", np.concatenate([PIXELS, PIXELS + 1]), names))
    assert later.step == "2024-06-06"
    assert_holds(later, PIXELS + 1)


def test_every_stack_in_a_folder_is_a_scene(tmp_path):
    names = ["tile_A1", "tile_B1", "tile_B2", "june/stack", "july/stack"]
    for name in names:
        write(tmp_path / "in" / f"{name}.tif", PIXELS, FOUR)
    write(tmp_path / "in/tile_A1_mask.tif", PIXELS[0] % 2)
    write_netcdf(tmp_path / "in/more.nc", cube(PIXELS, FOUR).to_dataset("band"))
    plans = geogen.superres(tmp_path / "in", out=tmp_path / "out", dry_run=True)
    assert {path.name for path in plans.outputs} == {
        f"{n.replace('/', '_')}_superres.tif" for n in (*names, "more")
    }


@pytest.mark.parametrize(
    ("visible", "infrared", "count"),
    [
        ("june_{band}.tif", "december_{band}.tif", 2),
        ("2023/{band}.tif", "2024/{band}.tif", 2),
        ("{band}.tif", "{band}_after.tif", 2),
        ("north_{band}.tif", "south_{band}.tif", 2),
        ("clip_{band}.tif", "{band}_resampled_10m.tif", 1),
        ("farm_{band}.tif", "farm_{band}_fixed.tif", 1),
        ("R10m/{band}.tif", "R20m/{band}.tif", 1),
        ("{band}/{band}.tif", "{band}/{band}.tif", 1),
    ],
)
def test_band_files_of_two_dates_are_never_joined(tmp_path, visible, infrared, count):
    write_bands(tmp_path / "b11-test", dict.fromkeys(FOUR[:3], 10), visible, size=6)
    write_bands(tmp_path / "b11-test", {"B11": 20}, infrared, size=6)
    assert len(open_scenes(tmp_path)) == len(open_scenes(sorted(tmp_path.rglob("*.tif")))) == count


def test_refusals_name_the_true_cause(tmp_path):
    table = write_netcdf(tmp_path / "table.nc", xr.Dataset({"a": ("n", [1.0, 2]), "b": ("n", [3.0, 4])}))
    uneven = write_netcdf(tmp_path / "uneven.nc", cube(PIXELS, FOUR).isel(x=[0, 1, 2, 9]).to_dataset("band"))
    (tmp_path / "lone.hdr").write_text("ENVI")
    latin = tmp_path / "K\udcf6ln.tif"
    write(tmp_path / "a.tif", PIXELS).rename(latin)
    cases = {
        table: "no variable with rows",
        uneven: "unevenly",
        tmp_path / "lone.hdr": "only a header",
        latin: "UTF-8",
    }
    for path, cause in cases.items():
        with pytest.raises(InputError, match=cause):
            open_scene(path)
