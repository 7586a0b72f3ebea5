import numpy as np
import pytest

from geogen.networks.bands.spread import spread

SHAPE = (1, 8, 8)
USABLE = np.ones(SHAPE, bool)


def test_without_a_mean_it_is_the_draws_deviation():
    first, *others = np.random.default_rng(0).normal(5000, 20, (200, 1, 64, 64)).astype(np.uint16)
    result = spread(first, others, None, np.ones(first.shape, bool))
    assert result.dtype == np.float32
    assert np.sqrt(np.square(result).mean()) == pytest.approx(20, rel=0.02)


def test_detail_that_every_draw_invents_alike_counts_and_stays_in_its_input_pixel():
    mean = np.full(SHAPE, 1000, np.uint16)
    draw = mean.copy()
    draw[0, 1, 1] -= 48
    result = spread(draw, [draw], mean, USABLE)[0]
    assert result[0, 0] == pytest.approx(np.sqrt(2 / 3 * 48**2 / 16))
    assert result[1, 1] > 2 * result[0, 0]
    assert not result[4:].any() and not result[:, 4:].any()


def test_an_unusable_pixel_has_none_and_spoils_no_neighbour():
    first, other, usable = np.zeros(SHAPE, np.float32), np.ones(SHAPE, np.float32), USABLE.copy()
    first[0, 0, 0] = other[0, 0, 0] = np.inf
    usable[0, 0, 0] = False
    result = spread(first, [other], None, usable)
    assert result[0, 0, 0] == 0
    np.testing.assert_allclose(result[usable], 0.5, atol=0.02)
