import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import pixel_shuffle

from geogen.networks.bands.grid import BandGrid, axis
from geogen.networks.bands.measured import Cells
from geogen.networks.bands.projection import project, reduce
from geogen.networks.bands.unfolding import unfold
from geogen.networks.bands.valid_range import Range, settle

SIDES = st.integers(1, 30)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@given(SIDES, SIDES)
def test_one_projection_is_exact_and_a_second_changes_nothing(height, width):
    low, high = torch.rand(2, 3, height, width), torch.rand(2, 3, 4 * height, 4 * width)
    once = project(high, low)
    torch.testing.assert_close(once.view(2, 3, height, 4, width, 4).mean((3, 5)), low)
    torch.testing.assert_close(project(once, low), once)


def test_gradients_pass_through_a_projection_first_used_for_sampling():
    low, high = torch.rand(1, 1, 37, 2, dtype=torch.float64), torch.rand(1, 1, 148, 8, dtype=torch.float64)
    with torch.inference_mode():
        project(high, low)
    assert torch.autograd.gradcheck(project, (high.requires_grad_(), low.requires_grad_()), fast_mode=True)


@given(SIDES, SIDES, st.sampled_from([1, 2, 6]))
def test_a_band_grid_reduces_as_torch_does_whatever_lies_past_the_scene(height, width, step):
    sides = [(Cells(0, step, size), -8, 16 + 8 * (size * step // 8), size * step) for size in (height, width)]
    grid = BandGrid(*(axis(*side) for side in sides))
    canvas = torch.rand(*(4 * side[2] for side in sides))
    scene = canvas[32 : 32 + 4 * step * height, 32 : 32 + 4 * step * width]
    torch.testing.assert_close(grid.reduce(canvas), reduce(scene[None, None], 4 * step)[0, 0])
    low = torch.rand(height, width)
    grid.project(canvas, low)
    torch.testing.assert_close(reduce(scene[None, None], 4 * step)[0, 0], low)


@given(SIDES, SIDES, st.sampled_from([0, 3]), st.sampled_from([torch.float32, torch.bfloat16]))
def test_unfolding_equals_a_pixel_shuffle(height, width, margin, dtype):
    gain = torch.rand(1, 4, height + 2 * margin, width + 2 * margin)
    output = torch.rand(1, 64, *gain.shape[2:]).to(dtype, memory_format=torch.channels_last)
    plain = pixel_shuffle(output * gain.repeat_interleave(16, 1), 4)
    expected = plain[0, :, 4 * margin :, 4 * margin :][:, : 4 * height, : 4 * width]
    torch.testing.assert_close(unfold(output[0], gain[0], margin), expected)


def test_the_smooth_surface_under_a_slope_has_no_ripple():
    slope = torch.arange(160.0).expand(1, 1, 8, -1)
    torch.testing.assert_close(project(0 * slope, reduce(slope))[..., 32:-32], slope[..., 32:-32])


@given(SIDES, st.sampled_from([1, 1.7, 2, 6]), st.floats(0, 0.99), st.sampled_from([None, (-1, 1)]))
def test_settling_keeps_every_mean_and_leaves_no_value_out_of_range(side, step, phase, bounds):
    cells = Cells.meeting(0, side, -phase * step, step)[1]
    grid = BandGrid(*[axis(cells, 0, side, side)] * 2)
    low = grid.cut(torch.rand(cells.size, cells.size)) ** 3
    high = grid.project(3 * torch.randn(4 * side, 4 * side), low)
    settle(high, low, grid, *Range(np.dtype("float32"), None, 0, 0.3, bounds).around(low, step))
    torch.testing.assert_close(grid.reduce(high), low)
    assert high.abs().max() <= 1 if bounds else high.min() >= 0.599 * low.min()


def test_a_measurement_beyond_its_bounds_is_kept():
    low = torch.tensor([[0.5, 1.3], [-2, 0]])
    grid = BandGrid.of(low)
    high = grid.lift(low)
    settle(high, low, grid, *Range(np.dtype("float32"), None, -1, 1, (-1, 1)).around(low, 1))
    torch.testing.assert_close(grid.reduce(high), low)
    assert high[:4, :4].max() <= 1
