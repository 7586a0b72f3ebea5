import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import pixel_shuffle

from geogen.networks.bands.grid import BandGrid, axis
from geogen.networks.bands.measured import Cells
from geogen.networks.bands.projection import enlarge, project, reduce
from geogen.networks.bands.unfolding import unfold

SIDES = st.integers(1, 30)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_the_reduction_is_a_tent_that_is_cut_off_at_the_border():
    impulses = torch.eye(12)[None, :, None].expand(-1, -1, 4, -1)
    weights = reduce(impulses)[0, :, 0].T.numpy()
    np.testing.assert_allclose(weights[1], np.array([0, 0, 1, 3, 5, 7, 7, 5, 3, 1, 0, 0]) / 32, atol=1e-7)
    np.testing.assert_allclose(weights[0, :6], np.array([5, 7, 7, 5, 3, 1]) / 28, atol=1e-7)


@given(SIDES, SIDES)
def test_one_projection_is_exact_and_a_second_changes_nothing(height, width):
    low, high = torch.rand(2, 3, height, width), torch.rand(2, 3, 4 * height, 4 * width)
    once = project(high, low)
    torch.testing.assert_close(reduce(once), low)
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
def test_unfolding_equals_bicubic_plus_a_pixel_shuffle(height, width, margin, dtype):
    low, gain = torch.rand(2, 1, 4, height + 2 * margin, width + 2 * margin)
    detail = torch.rand(1, 64, *low.shape[2:]).to(dtype, memory_format=torch.channels_last)
    plain = enlarge(low) + pixel_shuffle(detail * gain.repeat_interleave(16, 1), 4)
    expected = plain[0, :, 4 * margin :, 4 * margin :][:, : 4 * height, : 4 * width]
    torch.testing.assert_close(unfold(low[0], detail[0], gain[0], margin), expected)
