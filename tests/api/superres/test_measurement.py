"""The measurement survives: agreement, range, masks and place, for any shape, type and band order."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from rasterio import Affine
from scipy.ndimage import gaussian_filter

from geogen.networks.bands.projection import enlarge as enlarge_bicubic
from tests.support.scenes import (
    FOUR,
    TRANSFORM,
    enlarge,
    error,
    ground,
    grown,
    reduced,
    truth,
    write,
    write_bands,
)

TYPES = {"uint8": 0.08, "uint16": 1, "int16": 1, "int32": 1, "uint32": 1, "float32": 1e-4, "float64": 1e-4}
"""Each with the stored value of one digital number."""
TRANSFORMS = [
    TRANSFORM,
    TRANSFORM @ Affine.scale(1, -1),
    TRANSFORM @ Affine.rotation(27),
    TRANSFORM @ Affine.translation(0.37, 0.11) @ Affine.scale(0.9, 1.3),
]


@st.composite
def scenes(draw):
    names = draw(st.permutations([*FOUR, "B05", "swir16"]))[: draw(st.integers(1, 6))]
    shape = draw(st.tuples(*[st.sampled_from([1, 2, 3, 9, 17, 33, 50])] * 2))
    dtype, seed = draw(st.sampled_from(list(TYPES))), draw(st.integers(0, 99))
    pixels = (ground(len(names), *shape, seed) * TYPES[dtype]).astype(dtype)
    valid = np.random.default_rng(seed).random(pixels.shape) >= draw(st.sampled_from([0, 0.02, 0.4]))
    if draw(st.booleans()):
        valid &= ~np.tri(*shape, -shape[0] // 2 - 1, dtype=bool)
    nodata = draw(st.sampled_from([np.nan, -9999] if "float" in dtype else [0, np.iinfo(dtype).max]))
    pixels[~valid] = nodata
    return pixels, valid, names, nodata, draw(st.sampled_from(TRANSFORMS))


@given(scene=scenes())
def test_any_scene_keeps_its_place_bands_mask_and_values(tmp_path, scene):
    pixels, valid, names, nodata, transform = scene
    high, facts = enlarge(write(tmp_path / "scene.tif", pixels, names, nodata=nodata, transform=transform))

    assert facts["transform"].almost_equals(transform @ Affine.scale(0.25), 1e-9)
    assert (high.dtype, facts["crs"].to_epsg(), facts["descriptions"]) == (pixels.dtype, 32633, tuple(names))
    np.testing.assert_equal(facts["nodata"], nodata)
    assert np.array_equal(facts["masks"], grown(valid))
    allowed = 1e-6 if pixels.dtype.kind == "f" else 1
    assert (error(high, pixels, valid) <= allowed).all()


def test_reordered_bands_give_the_same_pixels(tmp_path):
    pixels, names, order = ground(5), np.array([*FOUR, "B11"]), [4, 2, 3, 0, 1]
    first, _ = enlarge(write(tmp_path / "a.tif", pixels, names.tolist()))
    second, _ = enlarge(write(tmp_path / "b.tif", pixels[order], ["swir1", "blue", "B8", "b4", "Green"]))
    assert np.array_equal(first[order], second)


def test_one_nan_gives_sixteen_invalid_pixels_and_disturbs_no_others(tmp_path):
    pixels = ground().astype("float32") / 1e4
    clean, _ = enlarge(write(tmp_path / "clean.tif", pixels, FOUR), steps=1)
    pixels[1, 20, 20] = np.nan
    high, facts = enlarge(write(tmp_path / "holed.tif", pixels, FOUR), steps=1)
    assert np.isnan(high).sum() == np.isnan(high[1, 80:84, 80:84]).sum() == 16
    assert facts["nodata"] is None
    assert np.nanmean(np.abs(high - clean)) < 1e-4


@pytest.mark.parametrize("declared", [{"nodata": 0}, {}, {"mask": np.tri(40, 48, 6, dtype=bool)}])
def test_a_swath_edge_has_no_halo(tmp_path, declared):
    inside = np.tri(40, 48, 6, dtype=bool)
    pixels = (np.full((4, 40, 48), 2000) * inside).astype("uint16")
    high, facts = enlarge(write(tmp_path / "edge.tif", pixels, FOUR, **declared), steps=1)
    assert np.abs(high[:, grown(inside)] - 2000.0).max() < 20
    assert not high[:, ~grown(inside)].any()
    assert facts["nodata"] == declared.get("nodata")
    assert np.array_equal(facts["masks"][0], grown(inside)) == bool(declared)


def test_a_bright_roof_is_neither_clipped_nor_moved(tmp_path):
    scene = np.full((4, 160, 160), 600.0)
    scene[:, 70:81, 90:101] = 14_000
    pixels = reduced(scene).round().astype("uint16")
    high, _ = enlarge(write(tmp_path / "roof.tif", pixels, FOUR, nodata=0))
    assert high.min() > 0 and (high.max((1, 2)) >= pixels.max()).all()
    assert error(high, pixels).max() <= 1
    for band in high:
        assert np.argwhere(band > 7000).mean(0) == pytest.approx((75, 95), abs=0.5)


@pytest.mark.parametrize(
    ("dtype", "dark", "bright", "nodata"),
    [("uint8", 1, 255, 0), ("uint8", 1, 254, 255), ("int16", 1, 32767, -32768), ("int32", 1, 2**31 - 1, 0)],
)
def test_values_at_the_ends_of_a_type_neither_wrap_nor_become_nodata(tmp_path, dtype, dark, bright, nodata):
    pixels = np.full((3, 24, 24), dark, dtype)
    pixels[:, :, 12:] = bright
    high, facts = enlarge(write(tmp_path / "step.tif", pixels, nodata=nodata))
    assert facts["masks"].all()
    assert high.min() >= dark and high[..., :46].max() < bright / 2 < high[..., 50:].min()


def test_nodata_among_the_valid_values_is_stepped_over(tmp_path):
    pixels = np.tile(np.array([-3, -2, -1, 1, 2, 3], "int16").repeat(3), (1, 10, 1)) - 5
    high, facts = enlarge(write(tmp_path / "signed.tif", pixels, nodata=-5))
    assert facts["masks"].all() and high.min() < -5 < high.max()
    assert error(high, pixels).max() <= 1


def test_a_saturated_pixel_stays_one_and_leaves_no_ring(tmp_path):
    pixels = np.full((4, 20, 20), 2500, "uint16")
    pixels[3, 9, 9] = 65535
    high, _ = enlarge(write(tmp_path / "glint.tif", pixels, FOUR, nodata=0), steps=1)
    flagged = grown(pixels == 65535)
    assert (high[flagged] == 65535).all() and np.abs(high[~flagged] - 2500.0).max() < 20


@pytest.mark.parametrize("offset", [0, 1000])
def test_ndvi_stays_within_one_beside_dark_water(tmp_path, offset):
    reflectance = reduced((truth(4, 40, 40) - 1500).clip(0) * 8 + 5).round()
    scaling = {"scales": [1e-4] * 4, "offsets": [-offset / 1e4] * 4}
    pixels = (reflectance + offset).astype("uint16")
    high, facts = enlarge(write(tmp_path / "coast.tif", pixels, FOUR, **scaling))
    assert (list(facts["scales"]), list(facts["offsets"])) == tuple(scaling.values())
    red, nir = high[[0, 3]] - float(offset)
    assert np.abs((nir - red) / (nir + red)).max() < 1
    assert error(high, pixels).max() <= 1


@pytest.mark.parametrize("steps", [1, 2])
def test_a_large_bright_roof_has_no_dark_rim(tmp_path, steps):
    scene = np.full((4, 160, 160), 600.0)
    scene[:, 50:111, 45:118] = 5000
    pixels = reduced(gaussian_filter(scene, (0, 1.6, 1.6))).round().astype("uint16")
    high, _ = enlarge(write(tmp_path / "roof.tif", pixels, FOUR), steps=steps)
    assert high.min() >= 0.6 * 600 and high.max() < 1.2 * 5000


def test_negative_reflectance_is_kept(tmp_path):
    pixels = (ground().astype("float32") - 2400) / 1e4
    high, _ = enlarge(write(tmp_path / "negative.tif", pixels, FOUR))
    assert pixels.max() < 0 and error(high, pixels).max() < 1e-5


def test_coarse_bands_match_on_their_own_grid_and_borrow_detail(tmp_path):
    metres = dict.fromkeys(FOUR, 10) | {"B11": 20, "B09": 60}
    bands = write_bands(tmp_path / "all", metres, size=72)
    high, facts = enlarge(tmp_path / "all", steps=1)
    assert facts["descriptions"] == ("B02", "B03", "B04", "B08", "B09", "B11")
    for name, band in zip(facts["descriptions"], high, strict=True):
        assert error(band[None], bands[name], factor=4 * metres[name] // 10).max() < 0.5

    true = truth(len(metres), 72, 72)[4]
    unguided = enlarge_bicubic(torch.from_numpy(bands["B11"][None].astype("float32")), 8)
    assert (high[5] - true).std() < 0.8 * (unguided[0, 0].numpy() - true).std()


def test_a_coarse_grid_that_is_offset_stays_in_its_place(tmp_path):
    write_bands(tmp_path / "cut", dict.fromkeys(FOUR, 10))
    coarse = ground(1, 18, 18)
    write(tmp_path / "cut/B11.tif", coarse, transform=TRANSFORM @ Affine(2, 0, -1, 0, 2, 0))
    high, _ = enlarge(tmp_path / "cut", only="B11")
    assert np.abs(reduced(high[..., 4:-4], 8) - coarse[..., 1:])[..., 1:-1].max() < 0.5
    assert not high[..., -4:].any()  # ground that the band does not cover is not painted


def test_classes_and_late_unnamed_layers_are_only_repeated(tmp_path):
    pixels = ground(15, 12, 12)
    unnamed, _ = enlarge(write(tmp_path / "unnamed.tif", pixels))
    assert [np.array_equal(a, grown(b)) for a, b in zip(unnamed, pixels, strict=True)] == [False] * 13 + [
        True
    ] * 2
    named, _ = enlarge(write(tmp_path / "named.tif", pixels[:4], ["SCL", "B4", "QA60", "MSK_CLDPRB"]))
    assert [np.array_equal(a, grown(b)) for a, b in zip(named, pixels, strict=False)] == [
        True,
        False,
        True,
        True,
    ]
