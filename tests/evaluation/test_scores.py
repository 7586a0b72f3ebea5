import numpy as np
import pytest
import torch
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from geogen.datasets.folder import Chip, unit_range
from geogen.errors import InputError
from geogen.evaluation import judge
from geogen.evaluation.comparison import Comparison, Judges, Reference
from geogen.evaluation.enlargement import score_enlargement
from geogen.evaluation.segmenter import segmenter_for
from geogen.evaluation.sets import validation_sets
from geogen.evaluation.synthesis import score_synthesis
from geogen.networks.card import Card
from tests.support.scenes import reduced, truth
from tests.support.scored_datasets import LOOKS, Bicubic, Painter, texture, town, write_dataset

JUDGES = Judges(torch.device("cpu"))


def card(map_style):
    return Card("painter", "synth", "compact", 1.0, map_style=map_style)


def only_set(dataset):
    [ground] = validation_sets([dataset])
    return ground


def test_psnr_and_ssim_are_scikit_images():
    image, real = (unit_range(town(seed).image[:50, :60]) for seed in (0, 1))
    comparison = Comparison(baseline=False)
    comparison.add(image, Reference(real, np.ones((50, 60), bool), JUDGES))
    ssim = structural_similarity(image, real, data_range=1, channel_axis=2)
    psnr = peak_signal_noise_ratio(real, image, data_range=1)
    assert comparison.scores() == pytest.approx({"psnr": psnr, "ssim": ssim}, rel=1e-5)


def test_invalid_ground_counts_for_nothing():
    real = unit_range(town(0).image)
    image, valid = real.copy(), np.ones(real.shape[:2], bool)
    image[:, 200:], valid[:, 200:] = 1, False
    comparison = Comparison(baseline=False)
    assert comparison.add(image, Reference(real, valid, JUDGES)) == pytest.approx(0, abs=1e-6)
    assert comparison.scores() == pytest.approx({"psnr": 100, "ssim": 1})


def test_cached_tokens_are_the_same_and_need_no_network(monkeypatch):
    tiles = unit_range(town(5).image)[None, :, :112]
    first = judge.cached_tokens(tiles, JUDGES.device)
    monkeypatch.setattr(judge, "tokens", None)
    assert first.shape == (1, 384)
    assert np.array_equal(judge.cached_tokens(tiles, JUDGES.device), first)


def test_synthesis_scores_tell_a_faithful_model_from_a_careless_one(towns):
    faithful, careless = Painter(), Painter(LOOKS[[0, 2, 0]])  # roofs for roads, and grass for buildings
    models = {"model": faithful, "careless": careless}
    scores = score_synthesis(
        only_set(towns), models, card("geogen"), JUDGES, segmenter=segmenter_for(towns)
    ).scores
    assert scores["model"]["kernel_distance"] < scores["flat_colours"]["kernel_distance"] / 2
    for method in ("model", "real"):
        assert scores[method]["roads_found"] > 0.95
        assert (scores[method]["buildings_found"], scores[method]["buildings_invented"]) == (1, 0)
    assert scores["careless"]["buildings_found"] == 0
    assert scores["careless"]["roads_found"] < scores["model"]["roads_found"]
    assert faithful.origins[0] == (-1_000_016 - 96, 500_000 - 96)


def test_the_segmenter_is_seeded_cached_and_leaves_torchs_generator_alone(towns, tmp_path, monkeypatch):
    first, state, steps = segmenter_for(towns).state_dict(), torch.get_rng_state(), []
    segmenter_for(towns, lambda *step: steps.append(step))
    assert not steps
    monkeypatch.setenv("GEOGEN_CACHE", str(tmp_path))
    again = segmenter_for(towns, lambda *step: steps.append(step)).state_dict()
    assert steps
    assert all(torch.equal(first[name], again[name]) for name in first)
    assert torch.equal(state, torch.get_rng_state())


def test_a_dataset_without_the_models_kind_of_map_is_refused(towns):
    with pytest.raises(InputError, match="carto style"):
        score_synthesis(only_set(towns), {"model": Painter()}, card("carto"), JUDGES)


def test_enlargement_is_projected_and_its_spread_ranks_its_error(tmp_path):
    image = np.full((112, 112, 3), 60.0) + texture((112, 112, 3), 0)
    image[:, 56:] += 100
    dataset = write_dataset(tmp_path, "superres", [Chip(image.astype(np.uint8), np.ones((112, 112), bool))])
    models = {"model": Bicubic(noisy_above=0.45), "plain": Bicubic()}
    result = score_enlargement(only_set(dataset), models, JUDGES, spread=True)
    scores = result.scores
    assert "sigma of 2" in result.facts["input"]
    assert scores["bicubic"]["perceptual_distance"] == 1
    assert scores["bicubic"]["psnr"] < scores["back_projection"]["psnr"]
    assert scores["plain"]["psnr"] == pytest.approx(scores["back_projection"]["psnr"], abs=0.2)
    assert scores["model"]["reflectance_error"] < 1e-5 < scores["bicubic"]["reflectance_error"]
    assert scores["model"]["spread_correlation"] > 0.3 > scores["bicubic"]["spread_correlation"]


def true_pair_scores(folder, reference, low):
    chip = Chip(reference.astype(np.uint16), np.ones(reference.shape[:2], bool), low=low.astype(np.uint16))
    return score_enlargement(
        only_set(write_dataset(folder, "superres", [chip])), {"model": Bicubic()}, JUDGES
    )


def test_true_pairs_and_near_infrared_on_chips_too_small_for_a_token(tmp_path):
    checks = np.indices((60, 60)).sum(0)[..., None] % 2 * 2 - 1
    result = true_pair_scores(tmp_path, 4000 + checks * [100, 100, 100, 1000], np.full((15, 15, 4), 4000))
    scores = result.scores["model"]
    assert result.facts == {"tiles": 0, "input": "true pairs"}
    assert (scores["psnr"], scores["nir_psnr"]) == pytest.approx((40, 20), abs=0.05)
    assert scores["perceptual_distance"] is None


def test_a_true_pair_scores_the_same_whatever_its_references_shift_haze_and_rim(tmp_path):
    true = truth(3, 40, 40).transpose(1, 2, 0)
    low = reduced(true.transpose(2, 0, 1)).transpose(1, 2, 0)
    spoiled = np.roll(true, (2, -1), (0, 1)) * np.linspace(0.8, 1.3, 160)[:, None, None]
    spoiled[:4] = 500
    clean, other = (
        true_pair_scores(tmp_path / name, reference, low).scores["bicubic"]["psnr"]
        for name, reference in {"clean": true, "spoiled": spoiled}.items()
    )
    assert other == pytest.approx(clean, abs=0.2)
