import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, stats

from geogen.evaluation import judge, metrics
from geogen.evaluation.fidelity import Fidelity
from geogen.evaluation.segmenter import BUILDING, ROAD
from geogen.evaluation.sets import Frame
from geogen.networks.bands.projection import enlarge, reduce
from geogen.networks.interface import Tiling


def rows(count, width, seed):
    return np.random.default_rng(seed).normal(size=(count, width)).astype(np.float32)


@pytest.mark.parametrize("count", [2, 7, 1030])
def test_kernel_distance_leaves_out_pairs_of_one_place(count):
    ours, real = rows(count, 8, 0) + 0.5, rows(count, 8, 1)
    apart = ~np.eye(count, dtype=bool)
    pairs = ((ours, ours), (real, real), (ours, real))
    first, second, cross = (((a.astype(float) @ b.T / 8 + 1) ** 3)[apart].mean() for a, b in pairs)
    assert metrics.kernel_distance(ours, real) == pytest.approx(first + second - 2 * cross)
    assert metrics.kernel_distance(real, real) == pytest.approx(0, abs=1e-9)
    assert metrics.kernel_distance(ours[:1], real[:1]) is None


def test_frechet_distance_is_the_textbook_formula():
    ours, real = rows(40, 6, 0) @ rows(6, 6, 2) + 1, rows(50, 6, 1)
    first, second = np.cov(ours.T), np.cov(real.T)
    shift = np.square(ours.mean(0) - real.mean(0)).sum()
    expected = shift + np.trace(first + second - 2 * linalg.sqrtm(first @ second).real)
    assert metrics.frechet_distance(ours, real) == pytest.approx(expected, rel=1e-5)


@given(st.integers(0, 1000))
def test_rank_correlation_is_spearmans_with_ties(seed):
    first, second = rows(2, 50, seed).round()
    assert metrics.rank_correlation(first, second) == pytest.approx(stats.spearmanr(first, second)[0])
    assert metrics.rank_correlation(first * 0, second) is None


def test_back_projection_comes_closer_to_its_input():
    low = torch.from_numpy(rows(16, 16, 0))[None, None]
    bicubic, corrected = (
        (reduce(high) - low).abs().mean() for high in (enlarge(low), metrics.back_projection(low))
    )
    assert corrected < bicubic / 10


def test_tiles_neither_overlap_nor_touch_invalid_ground():
    image, valid = rows(250, 340 * 3, 0).reshape(250, 340, 3), np.ones((250, 340), bool)
    valid[111, 112] = False
    tiles = judge.cut_tiles(image, valid)
    assert tiles.shape == (5, 112, 112, 3)
    assert np.array_equal(tiles[1], image[:112, 224:336])


def test_fidelity_counts_what_is_found_and_invented():
    mapped, seen = np.zeros((2, 100, 100), np.uint8)
    mapped[10:14], seen[12:16, :48] = ROAD, ROAD  # within the tolerance, and with it half of the length
    mapped[30:40, 10:20] = mapped[30:40, 50:60] = seen[31:41, 11:21] = BUILDING
    seen[70:80, 10:20] = seen[70:73, 50:53] = seen[90:, 90:] = BUILDING  # invented; too small; not valid
    valid = np.ones((100, 100), bool)
    valid[90:] = False
    fidelity = Fidelity(res=1.0)
    fidelity.add(seen, mapped, valid)
    expected = {"roads_found": 0.5, "buildings_found": 0.5, "buildings_invented": 1 / 0.009}
    assert fidelity.scores() == pytest.approx(expected)


@given(
    origin=st.tuples(st.integers(-999, 999), st.integers(-999, 999)),
    shape=st.tuples(st.integers(1, 30), st.integers(1, 30)),
    margin=st.integers(0, 40),
    context=st.sampled_from([0, 16, 32]),
    align=st.sampled_from([1, 4, 16]),
)
def test_a_frame_is_aligned_and_keeps_the_chip_and_its_true_context(origin, shape, margin, context, align):
    axes = (
        np.arange(start - margin, start + side + margin) for start, side in zip(origin, shape, strict=True)
    )
    places = np.stack(np.meshgrid(*axes, indexing="ij"), -1)
    frame = Frame.around(origin, shape, Tiling(64, context, align))
    filled = frame.fill(places, margin)
    assert not any(value % align for value in (*frame.origin, *filled.shape[:2]))
    if margin >= context + align:
        assert tuple(filled[0, 0]) == frame.origin
    result = frame.cut(filled[context:, context:].transpose(2, 0, 1))
    assert np.array_equal(result.transpose(1, 2, 0), places[margin:, margin:][: shape[0], : shape[1]])
