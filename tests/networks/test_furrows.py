import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geogen.core.landcover import COVER_INDEX, SUPERSAMPLING, Layout
from geogen.networks.compact.furrows import furrows

places = st.integers(-(10**7), 10**7)


def field(side, heading, cover="farmland", area=40_000):
    regions = np.zeros((side * SUPERSAMPLING,) * 2, np.int32)
    return Layout(regions, np.uint8([COVER_INDEX[cover]]), np.uint64([7]), *np.float32([[area], [heading]]))


@given(places, places, st.floats(0, np.pi))
def test_furrows_are_fixed_to_the_ground(row, column, heading):
    whole = furrows(field(48, heading), 0, (row, column))
    np.testing.assert_array_equal(furrows(field(16, heading), 0, (row + 9, column + 30)), whole[9:25, 30:46])


@pytest.mark.parametrize(("heading", "along"), [(0, (0, 1)), (np.pi / 2, (1, 0)), (np.pi / 4, (-1, 1))])
def test_furrows_follow_the_heading(heading, along):
    drawn = furrows(field(64, heading), 0, (-5_500_000, 500_000))
    assert drawn.std() > 0.5
    np.testing.assert_array_equal(np.roll(drawn, along, (0, 1))[1:-1, 1:-1], drawn[1:-1, 1:-1])


@pytest.mark.parametrize(("cover", "area"), [("forest", 1e6), ("water", 1e6), ("grass", 5000)])
def test_only_fields_are_ploughed(cover, area):
    assert not furrows(field(16, 1, cover, area), 0, (0, 0)).any()
