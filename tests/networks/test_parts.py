import numpy as np
import pytest
import pywt
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from geogen.errors import ModelError
from geogen.networks.devices import explain_out_of_memory, pick_device
from geogen.networks.layers.wavelets import WAVELET_REACH, wavelet_details
from geogen.networks.noise import position_noise
from geogen.networks.sampler import Step, cosine_step, sample
from geogen.training.data.sensor import simulate_sensor

CPU = torch.device("cpu")
places = st.integers(-(10**7), 10**7)


@given(seed=st.integers(0, 99))
def test_the_wavelet_transform_is_pywavelets_db2_of_the_grey_map(seed):
    picture = np.random.default_rng(seed).random((3, 32, 48), np.float32)
    grey = np.tensordot([0.299, 0.587, 0.114], picture, 1)
    expected = np.mean([details for _, details in pywt.swt2(grey, "db2", level=2)], axis=0)
    inner = (..., *[slice(WAVELET_REACH, -WAVELET_REACH)] * 2)
    found = wavelet_details(torch.from_numpy(picture)[None])[0].numpy()
    np.testing.assert_allclose(found[inner], expected[inner], atol=1e-5)


def test_the_wavelet_transform_does_not_wrap_around():
    picture = torch.zeros(1, 3, 32, 32)
    picture[..., :8] = 1
    assert wavelet_details(picture)[..., 16:].abs().max() == 0


@given(row=places, column=places, down=st.integers(0, 7), across=st.integers(0, 7))
def test_noise_depends_on_the_ground_and_not_the_window(row, column, down, across):
    whole = position_noise((3,), (row, column), (5, 12, 12), CPU)
    part = position_noise((3,), (row + down, column + across), (5, 4, 4), CPU)
    assert torch.equal(part, whole[..., down : down + 4, across : across + 4])


def test_noise_is_standard_white_and_changes_with_the_seed():
    noise, other = (position_noise((seed,), (-100, -100), (4, 200, 200), CPU) for seed in (0, 1))
    assert abs(noise.mean()) < 0.01
    assert abs(noise.std() - 1) < 0.01
    for first, second in ((noise, other), (noise[..., 1:], noise[..., :-1]), (noise[:, 0], noise[:, 1])):
        assert abs((first * second).mean()) < 0.02


@pytest.mark.parametrize("fresh", [0.0, 0.5, 1.0])
def test_every_state_has_its_steps_signal_and_noise(fresh):
    levels = [cosine_step(time) for time in (1000, 700, 400, 100)]
    schedule = [Step(level.time, level.signal, level.noise, fresh * level.noise) for level in levels]
    clean, states = torch.full((1, 4, 100, 100), 2.0), []

    def denoise(state, step):
        states.append(state)
        return clean

    sample(denoise, schedule, lambda index: position_noise((index,), (0, 0), (4, 100, 100), CPU))
    for state, step in zip(states, schedule, strict=True):
        assert state.mean() == pytest.approx(2 * step.signal, abs=0.02)
        assert state.std() == pytest.approx(step.noise, abs=0.02)


def test_the_sensor_is_a_centred_gaussian():
    high = np.random.default_rng(0).random((64, 64), np.float32)
    # A low pixel's centre lies between four fine ones, whose mean adds a variance of a quarter.
    blurred = gaussian_filter(high, np.sqrt(2.0**2 - 0.25))
    expected = blurred.reshape(16, 4, 16, 4)[:, 1:3, :, 1:3].mean((1, 3))
    found = simulate_sensor(torch.from_numpy(high)[None, None], 2.0)[0, 0].numpy()
    np.testing.assert_allclose(found[3:-3, 3:-3], expected[3:-3, 3:-3], atol=1e-3)


@pytest.mark.parametrize("name", ["gpu", "cuda:99", "meta"])
def test_a_device_that_is_not_there_is_a_plain_error(name):
    with pytest.raises(ModelError, match="cpu"):
        pick_device(name)


def test_only_running_out_of_memory_is_explained_as_such():
    with pytest.raises(ModelError, match=r"memory\. Use less"), explain_out_of_memory("Use less."):
        raise torch.OutOfMemoryError("CUDA out of memory")
    with pytest.raises(RuntimeError, match="shapes"), explain_out_of_memory("Use less."):
        raise RuntimeError("shapes differ")
