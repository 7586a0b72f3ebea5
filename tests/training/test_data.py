from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import avg_pool2d

from geogen.core.landcover import COVER_INDEX
from geogen.datasets.folder import Chip
from geogen.training.data.crops import Crops, Item, turned
from geogen.training.data.pairs import plain_pairs, stacked_chip, varied_pairs
from geogen.training.data.sensor import simulate_sensor, varied_sensor
from geogen.training.data.synth.tints import learn_tints
from tests.support.orthophotos import landscape
from tests.support.scored_datasets import BUILDING, GRASS, LOOKS, town, write_dataset


def tensor(values):
    array = np.asarray(values)
    return torch.from_numpy(array.astype(np.float32) if array.dtype.kind == "f" else array)


def test_a_polygon_is_tinted_its_true_colour_and_invalid_ground_does_not_count():
    chip = town(0)
    chip.image[:, :60], chip.valid[:, :60] = 255, False
    tints = learn_tints([chip] * 8, None)
    np.testing.assert_allclose(tints.colours, LOOKS[[GRASS, BUILDING]], atol=3)
    np.testing.assert_allclose(tints.guide(chip)[40, 116, 3:], LOOKS[BUILDING], atol=3)
    assert np.isnan(tints.palette.covers[COVER_INDEX["water"]]).all()


@pytest.mark.parametrize(("cover", "shown"), [("farmland", True), ("water", True), ("forest", False)])
def test_an_unmapped_patch_within_even_ground_is_shown_in_the_tint(cover, shown):
    chip = town(0)
    layout = replace(
        chip.layout,
        regions=0 * chip.layout.regions,
        covers=np.uint8([COVER_INDEX[cover]] * 3),
        areas=np.float32([50_000] * 3),
    )
    chip = replace(chip, layout=layout, image=np.full_like(chip.image, 60))
    chip.image[50:58, 50:58] = 200
    tint = learn_tints([chip], None).guide(chip)[..., 3:]
    assert (tint[54, 54] == 200).all() == shown
    np.testing.assert_allclose(tint[100, 20], 60, atol=3)


def test_a_new_style_borrows_only_the_covers_that_it_lacks():
    chip = town(0)
    lake = replace(chip, layout=replace(chip.layout, covers=np.uint8([COVER_INDEX["water"]] * 3)))
    darker = replace(chip, image=chip.image // 2)
    base = learn_tints([lake, darker], None).palette
    palette = learn_tints([chip], base).palette
    np.testing.assert_array_equal(palette.covers[COVER_INDEX["water"]], base.covers[COVER_INDEX["water"]])
    np.testing.assert_allclose(palette.covers[COVER_INDEX["grass"], :3], LOOKS[GRASS], atol=3)


def test_the_eight_orientations_differ_and_the_first_is_upright():
    crop = torch.arange(9).reshape(1, 3, 3, 1)
    turns = turned(crop.expand(8, -1, -1, -1), torch.arange(8))
    assert torch.equal(turns[:1], crop)
    assert len(turns.unique(dim=0)) == 8


def test_a_set_of_imagery_counts_as_the_root_of_its_size(tmp_path):
    chip = Chip(np.zeros((8, 8, 3), np.uint8), np.ones((8, 8), bool))
    sets = [write_dataset(tmp_path / f"{count}", "superres", [], [chip] * count) for count in (1, 9)]
    items = [Item(dataset, record) for dataset in sets for record in dataset.chips]
    crops = Crops(items, lambda item: (torch.zeros(8, 8, 1), chip.valid), 8)
    _, drawn = crops.draw(np.random.default_rng(0), 2000)
    assert np.mean([item is items[0] for item in drawn]) == pytest.approx(0.25, abs=0.03)


def test_a_true_pair_is_used_in_place_of_the_simulated_sensor(tmp_path):
    rng = np.random.default_rng(0)
    high, low = (rng.integers(0, 10_000, (side, side, 3), np.uint16) for side in (128, 32))
    dataset = write_dataset(tmp_path, "superres", [], [Chip(high, np.ones((128, 128), bool), low=low)])
    item = Item(dataset, dataset.chips[0])
    pairs = plain_pairs(stacked_chip(item, 128, with_low=True)[0][None], [item], tensor)
    np.testing.assert_allclose(pairs.low[0, :3].permute(1, 2, 0), low / 10_000, atol=1e-3)


def test_training_sees_swapped_single_and_missing_bands_and_missing_metadata(tmp_path):
    image = np.broadcast_to(np.uint8([200, 120, 40]), (32, 32, 3))
    dataset = write_dataset(tmp_path, "superres", [], [Chip(image, np.ones((32, 32), bool))])
    items = [Item(dataset, dataset.chips[0])] * 200
    crops = stacked_chip(items[0], 32, with_low=False)[0].expand(200, -1, -1, -1)
    pairs = varied_pairs(crops, items, np.random.default_rng(0), tensor)
    red, _, blue, _ = pairs.high[:, :, 0, 0].T
    assert ((blue > red) & (red > 0)).any()
    assert set(pairs.present.sum(1).tolist()) == {1, 2, 3, 4}
    assert pairs.present.gather(1, pairs.display).all()
    assert pairs.metadata.isnan().all(1).any()


def test_made_up_near_infrared_follows_or_opposes_the_visible_bands(tmp_path):
    image = np.random.default_rng(0).integers(70, 110, (32, 32, 1), np.uint8).repeat(3, 2)
    dataset = write_dataset(tmp_path, "superres", [], [Chip(image, np.ones((32, 32), bool))])
    items = [Item(dataset, dataset.chips[0])] * 200
    crops = stacked_chip(items[0], 32, with_low=False)[0].expand(200, -1, -1, -1)
    pairs = varied_pairs(crops, items, np.random.default_rng(0), tensor)
    whole = pairs.high[pairs.present.all(1)].flatten(2)
    correlations = np.array([np.corrcoef(bands[1], bands[3])[0, 1] for bands in whole])
    assert (correlations > 0.7).any() and (correlations < -0.7).any() and (abs(correlations) < 0.3).any()


def test_the_simulated_sensor_has_a_real_ones_noise_and_no_bias():
    high = torch.from_numpy(landscape(128, bands=4) / np.float32(255)).float().expand(64, -1, -1, -1)
    clean = simulate_sensor(high)
    change = varied_sensor(high, np.random.default_rng(0), tensor) - clean
    contrast = (clean - avg_pool2d(clean, 9, 1, 4, count_include_pad=False)).std()
    assert 0.2 < change.std() / contrast < 0.5
    assert change.mean().abs() < 0.01 * contrast
