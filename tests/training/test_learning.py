import pytest
import torch

from geogen.training.checkpoint import Position
from geogen.training.losses.features import repetition
from geogen.training.muon import Muon


def test_wallpaper_is_penalised_and_random_texture_is_not():
    noise = torch.randn(2, 3, 96, 96, generator=torch.Generator().manual_seed(0))
    assert repetition(noise, 16) < 0.01
    assert repetition(noise[..., :16, :16].repeat(1, 1, 6, 6), 16) == pytest.approx(1, abs=0.01)
    assert repetition(torch.full_like(noise, 0.5), 16) == 0


def test_muon_leaves_a_kernel_alone_in_a_step_that_did_not_use_it():
    used, resting = (torch.nn.Parameter(torch.ones(16, 16, 3, 3)) for _ in range(2))
    muon = Muon([resting, used], 0.1, 0.9, 0.02)
    used.grad = torch.ones_like(used)
    muon.step()
    assert (resting == 1).all()
    assert (used < 0.998).all()


@pytest.mark.parametrize(
    ("errors", "kept"), [([0.5, 0.30, 0.31], 2), ([0.5, 0.30, 0.31, 0.4], 2), ([0.3, 0.4], 0)]
)
def test_a_later_step_is_kept_unless_it_is_clearly_worse(errors, kept):
    history = [{"step": step, "error": error} for step, error in enumerate(errors)]
    assert Position(history=history).best["step"] == kept
