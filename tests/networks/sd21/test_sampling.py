import numpy as np
import pytest
import torch
from diffusers import ControlNetModel, DDIMScheduler, DDPMScheduler
from diffusers.schedulers import scheduling_ddpm

from geogen.errors import InputError
from geogen.networks.folders import find_model
from geogen.networks.interface import Sampling
from geogen.networks.layers.wavelets import wavelet_details
from geogen.networks.loading import load_synthesizer
from geogen.networks.noise import position_noise
from geogen.networks.sd21.cards import PROMPT
from geogen.networks.sd21.schedule import Schedule
from tests.support.stable_diffusion import diffusers_pipeline, stir

CPU = torch.device("cpu")
MAP = np.random.default_rng(0).integers(0, 256, (10, 10, 3), np.uint8).repeat(8, 0).repeat(8, 1)
ORIGIN = (-72, 120)  # with 8 pixels of context, the latent starts at (-8, 16)


def from_diffusers(pipeline, branches, weights, prompt=PROMPT, guidance=7.5):
    picture = torch.tensor(MAP).permute(2, 0, 1)[None] / 255
    seen = {"map": picture, "wavelet": wavelet_details(picture)}
    images = [seen[name][..., 8:-8, 8:-8] for name in branches]
    result = pipeline(
        prompt,
        image=images if len(images) > 1 else images[0],
        controlnet_conditioning_scale=weights,
        latents=position_noise((3, "sd21", 0), (-8, 16), (4, 8, 8), CPU),
        num_inference_steps=4,
        guidance_scale=guidance,
        output_type="pt",
    )
    return result.images[0].numpy() * 255


def window(model, **settings):
    return load_synthesizer(model, Sampling(seed=3, steps=4, **settings), "cpu")(MAP, ORIGIN)


@pytest.fixture(scope="module")
def pipeline(backbone, dual):
    return diffusers_pipeline(backbone, dual)


@pytest.mark.parametrize(
    ("settings", "weights"),
    [
        ({}, [0.5, 1.0]),
        ({"map_weight": 1.0, "wavelet_weight": 0.5}, [1.0, 0.5]),
        ({"map_weight": 0}, [0.0, 1.0]),
    ],
)
def test_a_window_equals_diffusers_pipeline(dual, pipeline, settings, weights):
    ours = window(dual, **settings)
    assert np.abs(ours - from_diffusers(pipeline, ["map", "wavelet"], weights)).max() < 0.55
    assert np.abs(ours - from_diffusers(pipeline, ["map", "wavelet"], [1.0, 1.0])).max() > 3


def test_prompt_and_guidance_are_diffusers_too(dual, pipeline):
    theirs = from_diffusers(pipeline, ["map", "wavelet"], [0.5, 1.0], "Snow", 1.0)
    assert np.abs(window(dual, prompt="Snow", guidance=1.0) - theirs).max() < 0.55


@pytest.mark.parametrize("order", ["rgb", "bgr"])
def test_a_stock_controlnet_runs_as_in_diffusers(backbone, pipeline, tmp_path, order):
    stir(ControlNetModel.from_unet(pipeline.unet, order)).save_pretrained(tmp_path)
    stock = find_model(tmp_path, "synth")
    assert (stock.card.preset, stock.card.map_style) == ("sd21", "carto")
    theirs = from_diffusers(diffusers_pipeline(backbone, stock), ["map"], 1.0, "Satellite image")
    assert np.abs(window(stock, backbone=str(backbone)) - theirs).max() < 0.55


def test_settings_that_cannot_be_honoured_are_refused(dual):
    with pytest.raises(InputError, match="every weight at 0"):
        window(dual, map_weight=0, wavelet_weight=0)
    with pytest.raises(InputError, match="Shorten it"):
        window(dual, prompt="a long way " * 30)


@pytest.mark.parametrize("prediction", ["epsilon", "v_prediction"])
@pytest.mark.parametrize("kind", [DDIMScheduler, DDPMScheduler])
def test_schedules_equal_diffusers(backbone, monkeypatch, kind, prediction):
    config = DDIMScheduler.load_config(backbone / "scheduler") | {"prediction_type": prediction}
    schedule, scheduler = Schedule(config, CPU), kind.from_config(config)
    noises = (position_noise((0, index), (0, 0), (4, 6, 6), CPU) for index in range(21))
    monkeypatch.setattr(scheduling_ddpm, "randn_tensor", lambda *_, **__: next(noises))

    def network(state, time):
        return torch.sin(state + time / 300)

    state = next(noises)
    scheduler.set_timesteps(20)
    for time in scheduler.timesteps:
        state = scheduler.step(network(state, time), time, state).prev_sample
    steps = schedule.ddim(20) if kind is DDIMScheduler else schedule.ddpm(20)
    assert torch.allclose(
        schedule.generate(network, steps, (0,), (0, 0), (4, 6, 6)), state, rtol=1e-3, atol=1e-3
    )

    clean, noise, times = torch.randn(2, 4, 3, 3), torch.randn(2, 4, 3, 3), torch.tensor([5, 900])
    noisy, target = schedule.corrupt(clean, noise, times)
    assert torch.allclose(noisy, scheduler.add_noise(clean, noise, times))
    assert torch.allclose(
        target, noise if prediction == "epsilon" else scheduler.get_velocity(clean, noise, times)
    )
    assert len(schedule.ddpm(1000)) == 999
