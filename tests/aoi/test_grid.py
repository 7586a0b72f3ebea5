import geopandas
import pyproj
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from geogen.aoi.area import resolve_area
from geogen.aoi.grid import lattice_grid, lattice_origin, output_grid
from geogen.errors import InputError

SPHERICAL_MERCATOR = "+proj=merc +a=6378137 +b=6378137 +lat_ts=0 +lon_0=0 +units=m +nadgrids=@null"
NEW_YORK = (-74.0, 40.7, -73.99, 40.71)


def grid_of(bbox, bbox_crs=None, res=None, crs=None):
    return output_grid(resolve_area(bbox=bbox, bbox_crs=bbox_crs), res, crs, 1.0)


@pytest.mark.parametrize(
    ("bbox", "bbox_crs", "epsg"),
    [
        (NEW_YORK, None, 32618),
        ((115.85, -31.96, 115.86, -31.95), None, 32750),
        ((179.99, -16.8, 180, -16.79), None, 32760),
        ((0, -90, 90, -89.99), None, 32761),
        ((-180, 89.99, 180, 90), None, 32661),
        ((360000, 6780000, 360500, 6780500), "epsg:2154", 2154),
        ((530000, 180000, 530500, 180500), "EPSG:7405", 27700),
        ((825000, 5424000, 825500, 5424500), "3857", 32632),
        ((825000, 5424000, 825500, 5424500), "ESRI:102100", 32632),
        ((825000, 5424000, 825500, 5424500), SPHERICAL_MERCATOR, 32632),
    ],
)
def test_the_crs_is_the_areas_own_projection_or_the_local_one(bbox, bbox_crs, epsg):
    assert grid_of(bbox, bbox_crs).crs.epsg == epsg


@pytest.mark.parametrize("crs", [None, 2263, 3857, 4326, "OGC:CRS84", 5070])
def test_res_is_ground_metres_in_any_unit(crs):
    grid = grid_of(NEW_YORK, res=2, crs=crs)
    to_degrees = pyproj.Transformer.from_crs(grid.crs.proj, 4326, always_xy=True).transform
    corner, right, below = (to_degrees(*grid.pix2wld(*pixel)) for pixel in ((0, 0), (1, 0), (0, 1)))
    sides = [pyproj.Geod(ellps="WGS84").inv(*corner, *other)[2] for other in (right, below)]
    assert sides == pytest.approx([2, 2], rel=0.01)


def test_a_projected_box_on_whole_pixels_is_kept_exactly():
    grid = grid_of((500000.3, 5500000.2, 500100.3, 5500050.2), 32632, res=0.1)
    assert grid.shape.yx == (500, 1000)
    assert grid.boundingbox.bbox == pytest.approx((500000.3, 5500000.2, 500100.3, 5500050.2), abs=1e-6)


@given(st.floats(-179, 179), st.floats(-79, 83), st.floats(1e-7, 0.3), st.sampled_from([0.3, 1, 2.5]))
def test_the_grid_covers_the_area_and_is_its_own_lattice(longitude, latitude, size, res):
    area = resolve_area(bbox=(longitude, latitude, longitude + size, latitude + size))
    grid = output_grid(area, res, None, 1.0)
    outline = area.in_crs(grid.crs)
    assert grid.extent.buffer(res / 100).contains(outline)
    assert grid.width * res < outline.boundingbox.span_x + 2.01 * res
    if grid.crs == lattice_grid(grid, res).crs:
        assert lattice_grid(grid, res) == grid


def test_a_grid_on_a_zone_edge_still_runs_in_its_own_zone():
    grid = grid_of((5.99, 50.0, 6.01, 50.01))
    assert lattice_grid(grid, 1) == grid


def test_the_lattice_covers_a_foreign_grid_and_counts_absolutely():
    grid = grid_of(NEW_YORK, crs=2263)
    lattice = lattice_grid(grid, 0.5)
    assert lattice.crs.epsg == 32618
    assert lattice.extent.contains(grid.extent.to_crs(32618))
    row, column = lattice_origin(lattice)
    assert lattice.pix2wld(0, 0) == (column * 0.5, -row * 0.5)
    assert lattice_origin(lattice[10:, 20:]) == (row + 10, column + 20)


def test_a_projected_area_across_the_180th_meridian_works():
    fiji = (819000, 8140000, 821000, 8141000)
    area = resolve_area(bbox=fiji, bbox_crs=32760)
    assert area.km2 == pytest.approx(2, rel=0.01)
    west, _, east, _ = area.degrees
    assert (round(west, 1), round(east, 1)) == (180, -180)
    assert lattice_grid(grid_of(fiji, 32760), 1).width < 2100
    with pytest.raises(InputError, match="180th"):
        grid_of(fiji, 32760, crs=4326)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"res": 0}, "at least"),
        ({"res": -1}, "at least"),
        ({"res": float("nan")}, "at least"),
        ({"res": 1e-5}, "not degrees"),
        ({"crs": "utm please"}, "not a known"),
        ({"crs": 32649}, "far outside"),
        ({"crs": 27700}, "far outside"),
        ({"crs": "+proj=ortho +lon_0=106 +lat_0=-40"}, "outside"),
    ],
)
def test_a_grid_that_cannot_be_made_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        grid_of(NEW_YORK, **options)


HALVES = [shapely.box(179.997, -16.803, 180, -16.797), shapely.box(-180, -16.803, -179.997, -16.797)]


@pytest.mark.parametrize(
    "options",
    [
        {"bbox": "179.997,-16.803,-179.997,-16.797"},
        {"bbox": "179.997,-16.803,180.003,-16.797"},
        {"bbox": "-180.003,-16.803,-179.997,-16.797"},
        {"aoi": geopandas.GeoSeries(HALVES, crs=4326)},
        {"aoi": geopandas.GeoSeries(HALVES, crs=4326).to_crs(3857)},
        {"aoi": geopandas.GeoSeries([shapely.box(-179.997, -16.803, 179.997, -16.797)], crs=4326)},
    ],
)
def test_an_area_in_degrees_may_cross_the_180th_meridian(options):
    area = resolve_area(**options)
    area.check_size(0.5)
    grid = output_grid(area, 1, None, 1)
    assert grid.shape.yx == pytest.approx((675, 650), abs=5)
    assert area.mask(grid).mean() > 0.95
    assert area.degrees == pytest.approx((179.997, -16.803, -179.997, -16.797))
