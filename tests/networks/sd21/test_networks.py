import numpy as np
import pytest
import pywt
import torch
from hypothesis import given
from hypothesis import strategies as st

from geogen.networks.interface import Metadata
from geogen.networks.layers.embeddings import MetadataEmbedding
from geogen.networks.layers.wavevit import WaveViT, haar, inverse_haar
from geogen.networks.sd21.mwt import MWT, encoder_sizes
from geogen.networks.sd21.synth import Branch, controlled, new_controlnet
from geogen.training.data.degradation import degrade
from tests.support.stable_diffusion import FULL, TINY, TINY_WAVEVIT, build_unet


def count(network):
    return sum(parameter.numel() for parameter in network.parameters())


@pytest.fixture
def meta():
    with torch.device("meta"):
        yield


def test_full_size_controlnets(meta):
    unet = build_unet(FULL)
    branches = [Branch(name, new_controlnet(unet, 4)) for name in ("map", "wavelet")]
    assert count(unet) == 865_910_724
    assert count(branches[0].net) == 364_228_240
    maps, state = [torch.empty(1, 3, 512, 512)] * 2, torch.empty(1, 4, 64, 64)
    assert (
        controlled(unet, branches, maps, state, torch.empty(1), torch.empty(1, 77, 1024)).shape == state.shape
    )


def test_full_size_mwt(meta):
    unet = build_unet(FULL)
    mwt = MWT(unet, **encoder_sizes(unet), classes=63)
    # The published 33.5 M has two heads of 1,000 classes, where this has one projection to 1,024.
    assert count(mwt.wavevit) - 513 * 1024 + 2 * 513 * 1000 == pytest.approx(33.5e6, abs=0.05e6)
    assert len(mwt.sft) == sum(type(layer).__name__ == "ResnetBlock2D" for layer in unet.modules()) == 22
    assert count(mwt) == 158_229_215
    embeddings, scores = mwt.describe(torch.empty(1, 3, 128, 128), torch.empty(1, 7))
    assert [tuple(each.shape) for each in (*embeddings, scores)] == [(1, 1024), (1, 1024), (1, 63)]
    state = torch.empty(1, 4, 64, 64)
    taps = mwt.encoder(state, torch.empty(1, 3072))
    assert [tap.shape[1:] for tap in taps] == [(256, side, side) for side in (64, 32, 16, 8)]
    assert mwt(unet, state, torch.empty(1), torch.empty(1, 77, 1024), state, *embeddings).shape == state.shape


@torch.no_grad()
def test_a_new_mwt_leaves_the_unet_as_it_was_at_any_size():
    unet = build_unet(TINY)
    state, time, text = torch.randn(1, 4, 7, 13), torch.tensor([500.0]), torch.randn(1, 77, 16)
    before = unet(state, time, text).sample
    mwt = MWT(unet, **encoder_sizes(unet, ["wavevit", "metadata"]))
    assert torch.equal(mwt(unet, state, time, text, torch.randn_like(state)), before)


def test_haar_is_pywavelets_and_loses_nothing():
    image = torch.randn(1, 1, 6, 8)
    smooth, (horizontal, vertical, diagonal) = pywt.dwt2(image[0, 0].numpy(), "haar")
    assert np.allclose(haar(image)[0], [smooth, vertical, horizontal, diagonal], atol=1e-6)
    assert torch.allclose(inverse_haar(haar(image)), image, atol=1e-6)


@given(st.integers(4, 40), st.integers(4, 40))
def test_wavevit_takes_any_size_and_ignores_the_rest_of_the_batch(height, width):
    network, images = WaveViT(3, out_features=8, **TINY_WAVEVIT), torch.randn(2, 3, height, width)
    assert torch.allclose(network(images)[:1], network(images[:1]), atol=1e-4)


def test_metadata_fields_add_up_and_missing_ones_add_nothing():
    embedding = MetadataEmbedding(16)

    def embed(**fields):
        return embedding(torch.from_numpy(Metadata(**fields).as_array())[None])

    assert not embed().any()
    assert torch.allclose(embed(latitude=45, month=7), embed(latitude=45) + embed(month=7))
    assert not torch.allclose(embed(pixel_size=10), embed(pixel_size=20))
    assert torch.equal(embed(pixel_size=100), embed(pixel_size=500))


@given(st.integers(0, 10_000))
def test_the_degradation_repeats_and_keeps_the_picture(seed):
    high = torch.linspace(0.2, 0.8, 96).expand(3, 64, 96)
    low = degrade(high, np.random.default_rng(seed))
    assert low.shape == (3, 16, 24)
    assert torch.equal(low, degrade(high, np.random.default_rng(seed)))
    assert 0 < (low - high[:, ::4, 2::4]).abs().mean() < 0.12
