import numpy as np
import pytest
import torch

from geogen.networks.compact.superres import MEAN_STEP, restore
from geogen.networks.folders import find_model
from geogen.training.compact.narrowing import narrowed
from geogen.training.data.sensor import simulate_sensor
from tests.support.orthophotos import landscape


@pytest.mark.parametrize(("fewer_channels", "fewer_blocks", "allowed"), [(0, 0, 0.01), (8, 1, 0.3)])
@torch.no_grad()
def test_a_narrowed_network_does_nearly_the_same_on_other_ground(fewer_channels, fewer_blocks, allowed):
    network = restore(find_model(None, "superres"))
    low = simulate_sensor(torch.from_numpy(landscape(512, bands=4) / np.float32(255))[None].float())
    fitted, other = (
        network.condition(part, torch.ones(1, 4), torch.full((1, 7), torch.nan)) for part in low.split(96, 2)
    )
    large = network.mean
    sizes = large.stem.out_channels - fewer_channels, len(large.blocks) - fewer_blocks
    small = narrowed(large, sizes, None, MEAN_STEP.time, fitted)
    wanted, made = (other.detail(each(None, MEAN_STEP.time, other)) for each in (large, small))
    assert (made - wanted).square().mean() < allowed * wanted.square().mean()
