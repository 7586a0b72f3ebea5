"""Reference imagery brought into agreement with a real scene."""

import numpy as np
import pytest
from affine import Affine

import geogen
from geogen.datasets.folder import unit_range
from geogen.errors import InputError
from tests.support.orthophotos import as_reflectance, landscape, placed, reassemble, sensed, write_sheet

SIDE = 112
GROUND = landscape(8 * SIDE, 4)
BANDS = ("B04", "B03", "B02", "B08")
REFLECTANCE = as_reflectance(GROUND)


def write_scene(path, reflectance=None, classes=None, left=0):
    """With the +1000 offset, noise, and another blur than the one that geogen assumes."""
    low = sensed(REFLECTANCE, 8, 0.55) if reflectance is None else reflectance
    numbers = low * 10_000 + 1000 + np.random.default_rng(0).normal(0, 15, low.shape)
    layers = numbers if classes is None else np.concatenate([numbers, classes[None]])
    tags = {"BOA_ADD_OFFSET": "-1000", "ACQUISITION_DATE": "2023-08-15"}
    return write_sheet(
        path,
        layers.round().astype(np.uint16),
        placed(10, left),
        names=(*BANDS, "SCL")[: len(layers)],
        tags=tags,
    )


def build(tmp_path, scene, shift=(0, 0), pixels=GROUND, **options):
    imagery = write_sheet(tmp_path / "ortho.tif", pixels, placed(1.25, *(10 * np.array(shift))))
    return geogen.dataset(
        "superres", imagery=imagery, scene=scene, out=tmp_path / "set", **{"val_share": 0} | options
    )


@pytest.mark.parametrize("shift", [(0, 0), (0.37, -0.62), (-0.13, 0.9), (2.3, 1.55)])
def test_a_known_shift_is_recovered_and_removed(tmp_path, shift):
    dataset = build(tmp_path, write_scene(tmp_path / "s2.tif"), shift)
    assert list(dataset.build["shifts"].values()) == [pytest.approx(shift, abs=0.03)]
    image, valid = reassemble(dataset, 4 * SIDE)
    truth = REFLECTANCE.reshape(4, 4 * SIDE, 2, 4 * SIDE, 2).mean(axis=(2, 4))
    assert valid.mean() > 0.9
    assert np.abs(image / 10_000 * 0.3 - truth)[:, valid].mean() < 0.002


def test_the_scene_is_stored_as_measured_with_its_date(tmp_path):
    dataset = build(tmp_path, write_scene(tmp_path / "s2.tif"), (0.4, 0.4), GROUND[:3], val_share=0.15)
    low = sensed(REFLECTANCE, 8, 0.55)
    assert dataset.records("val")
    for record in dataset.chips:
        chip = dataset.read(record)
        left, top = ~placed(10) @ (Affine(*record.transform) @ (0, 0))
        assert chip.low.shape == (chip.valid.shape[0] / 4, chip.valid.shape[1] / 4, 3)
        measured = low[:3, round(top) :, round(left) :][:, : chip.low.shape[0], : chip.low.shape[1]]
        assert np.abs(unit_range(chip.low) * 0.3 - np.moveaxis(measured, 0, -1)).mean() < 0.0015
        assert (record.metadata.year, record.metadata.month, record.bands) == (
            2023,
            8,
            ["red", "green", "blue"],
        )
    assert "Copernicus" in dataset.credits[-1]


def test_clouds_and_changed_ground_are_dropped(tmp_path):
    low, classes = sensed(REFLECTANCE, 8, 0.55), np.full((SIDE, SIDE), 4)
    classes[20:40, 20:40] = 10  # thin cirrus, which only the classes show
    low[:, 60:100, 10:50] = 0.6  # a cloud that they miss
    low[0, 30:45, 70:90] += 0.06  # a harvested field
    dataset = build(tmp_path, write_scene(tmp_path / "s2.tif", low, classes), (0.5, -0.3))
    valid = reassemble(dataset, 4 * SIDE)[1][::4, ::4]
    assert not (valid[20:40, 20:40].any() or valid[60:100, 10:50].any() or valid[30:45, 70:90].any())
    assert valid.mean() > 0.65
    assert list(dataset.build["shifts"].values()) == [pytest.approx((0.5, -0.3), abs=0.05)]


@pytest.mark.parametrize(
    ("scene", "message"),
    [
        ({"classes": np.full((SIDE, SIDE), 9)}, "under cloud"),
        ({"reflectance": sensed(landscape(8 * SIDE, 4, seed=5) / 1000, 8)}, "does not match"),
        ({"left": 50_000}, r"s2\.tif does not cover the imagery"),
        ({"reflectance": np.full((2, SIDE, SIDE), 0.1)}, "lacks red, green or blue"),
    ],
)
def test_a_scene_that_will_not_do(tmp_path, scene, message):
    with pytest.raises(InputError, match=message):
        build(tmp_path, write_scene(tmp_path / "s2.tif", **scene))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ortho.tif", "s2.tif"]
