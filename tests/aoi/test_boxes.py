import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geogen.aoi.area import LIMIT_KM2, required, resolve_area
from geogen.aoi.grid import output_grid
from geogen.errors import InputError

EDINBURGH = (-3.2, 55.94, -3.18, 55.95)


@pytest.mark.parametrize(
    "bbox",
    [
        "-3.2,55.94,-3.18,55.95",
        " -3.2, 55.94, -3.18, 55.95,\r\n",
        "-3.2 55.94 -3.18 55.95",
        "-3.2;55.94;-3.18;55.95",
        "-3.2\t55.94\t-3.18\t55.95",
        "[-3.2, 55.94, -3.18, 55.95]",
        "((-3.2,55.94), (-3.18,55.95))",
        "'-3.2,55.94,-3.18,55.95'",
        "−3.2,\u00a055.94,–3.18,55.95",
        "-3.2°, +55.94°, -3.18°, 55.95°",
        "-3,2; 55,94; -3,18; 55,95",
        "-3,2 55,94 -3,18 55,95",
        "\ufeff-3.2，55.94，-3.18，55.95",
        "-32e-1,55.94,-3.18,55.95",
        list(EDINBURGH),
        np.array(EDINBURGH),
    ],
)
def test_a_box_means_the_same_however_it_is_typed(bbox):
    assert resolve_area(bbox=bbox).degrees == EDINBURGH


@pytest.mark.parametrize(
    ("bbox", "cause"),
    [
        ("35.6,139.7,35.7,139.8", "swapped.*139.7,35.6,139.8,35.7"),
        ("7,43,8", "not four numbers"),
        ("7,41,43,72,7,44,43,75", "not four numbers"),
        ("Monaco", "not four numbers"),
        ("", "not four numbers"),
        ("nan,43,8,44", "not four numbers"),
        ((7, 43, float("inf"), 44), "not four numbers"),
        (7, "not four numbers"),
        ("7,43,7,44", "no width"),
        ("7,43,8,43", "no height"),
        ("8,43,7,44", "west beyond its east"),
        ("7,44,8,43", "south above its north"),
        ("356.8,55.9,356.9,56", "from -180 to 180"),
        ("500000,5500000,501000,5501000", "--bbox-crs"),
    ],
)
def test_a_bad_box_is_refused_with_its_cause(bbox, cause):
    with pytest.raises(InputError, match=cause):
        resolve_area(bbox=bbox)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "No area"),
        ({"bbox": EDINBURGH, "place": "Leith"}, "--bbox and --place"),
        ({"bbox": EDINBURGH, "bbox_crs": 27700}, "looks like degrees"),
        ({"bbox_crs": 27700}, "Give both"),
        ({"bbox": EDINBURGH, "bbox_crs": "EPSG:99999999"}, "not a known coordinate system"),
        ({"bbox": EDINBURGH, "bbox_crs": 5703}, "does not place points"),
        ({"bbox": (1e9, 1e9, 2e9, 2e9), "bbox_crs": 32632}, "not on Earth"),
    ],
)
def test_options_that_name_no_single_area_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        required(resolve_area(**options))


def test_the_label_shows_where_an_undetectable_swap_landed():
    assert "7.4250°N 43.7350°E" in resolve_area(bbox="43.72,7.41,43.75,7.44").label


@pytest.mark.parametrize(
    "options",
    [
        {"bbox": "-180,-90,180,90"},
        {"bbox": "-180,-85,180,85"},
        {"bbox": "-20037508,-20037508,20037508,20037508", "bbox_crs": 3857},
    ],
)
def test_the_whole_world_is_too_large_whatever_the_limit(options):
    world = resolve_area(**options)
    assert world.km2 == pytest.approx(510e6, rel=0.01)
    with pytest.raises(InputError, match=r"too large.*100,000 km².*--max-area"):
        world.check_size(LIMIT_KM2)
    with pytest.raises(InputError, match="too large"):
        output_grid(world, None, None, 1)


@given(st.floats(-179, 179), st.floats(-84, 84))
def test_size_is_ground_size_in_any_crs(longitude, latitude):
    area = resolve_area(bbox=(longitude, latitude, longitude + 0.02, latitude + 0.02))
    mercator = area.geometry.to_crs(3857).boundingbox.bbox
    assert area.km2 == pytest.approx((0.02 * 111.3) ** 2 * np.cos(np.radians(latitude)), rel=0.015)
    assert resolve_area(bbox=mercator, bbox_crs=3857).km2 == pytest.approx(area.km2, rel=1e-3)


def test_an_area_exactly_at_the_limit_passes():
    area = resolve_area(bbox=(490_000, 5_500_000, 510_000, 5_525_000), bbox_crs=32632)
    area.check_size(500)
    with pytest.raises(InputError, match="too large"):
        area.check_size(499)


def test_a_plain_box_loads_no_table_library():
    code = (
        "import sys; from geogen.aoi.area import resolve_area; from geogen.aoi.grid import output_grid;"
        "output_grid(resolve_area(bbox='7,50,7.1,50.1'), None, None, 1);"
        "print(*sys.modules.keys() & {'pandas', 'geopandas', 'xarray', 'pyogrio', 'requests'})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
