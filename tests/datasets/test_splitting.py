"""Validation ground is a fair sample, and training never touches it."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import geogen
from geogen.datasets.build.cells import valid_part
from geogen.datasets.build.split import BUFFER
from geogen.datasets.folder import TILE
from geogen.errors import InputError
from tests.support.orthophotos import landscape, placed, reassemble, valid_points, write_sheet


def build(imagery, tmp_path, **options):
    return geogen.dataset("superres", imagery=imagery, out=tmp_path / "set", **options)


def assert_apart(dataset):
    gap = shapely.distance(valid_points(dataset, "train"), valid_points(dataset, "val"))
    assert gap >= BUFFER * dataset.res


def test_two_square_kilometres_give_whole_tokens_and_a_buffer(tmp_path):
    dataset = build(write_sheet(tmp_path / "a.tif", landscape(1414), placed(1)), tmp_path)
    assert_apart(dataset)
    held = [dataset.read(record).valid for record in dataset.records("val")]
    assert all(valid.all() for valid in held)
    assert sum((valid.shape[0] // TILE) * (valid.shape[1] // TILE) for valid in held) >= 4
    assert dataset.build["km2"]["val"] == pytest.approx(0.3, abs=0.05)
    assert dataset.build["km2"]["train"] > 1.3


def test_town_and_country_are_both_held_out(tmp_path):
    pixels = landscape(1792).copy()
    pixels[:, :, 896:] = pixels[:, :, 896:] // 8 + 100
    valid = reassemble(build(write_sheet(tmp_path / "a.tif", pixels, placed(2.5)), tmp_path), 1792, "val")[1]
    assert valid.mean() == pytest.approx(0.15, abs=0.03)
    assert valid[:, :896].sum() == valid[:, 896:].sum()


@pytest.mark.parametrize(("side", "res", "sites"), [(61, 2.52, 12), (900, 2, 1)])
def test_the_years_of_a_site_share_a_split(tmp_path, side, res, sites):
    for site in range(sites):
        for year in (2018, 2020):
            place = placed(res, 1000 * site + (year - 2018) * 3)
            write_sheet(tmp_path / "sheets" / f"site{site}_{year}.tif", landscape(side, seed=year), place)
    dataset = build(tmp_path / "sheets", tmp_path)
    assert_apart(dataset)
    for split in ("train", "val"):
        years = [record.metadata.year for record in dataset.records(split)]
        assert years.count(2018) == years.count(2020) > 0


@pytest.mark.parametrize("named", [True, False])
def test_imagery_for_validation_is_cleared_from_training(tmp_path, named):
    folder = tmp_path / "sheets"
    write_sheet(folder / "train" / "a.tif", landscape(560), placed(2.5))
    write_sheet(folder / "val" / "b.tif", landscape(448), placed(1.25, 1120))
    dataset = build(folder / "train", tmp_path, val=folder / "val") if named else build(folder, tmp_path)
    assert_apart(dataset)
    assert reassemble(dataset, 700, "val")[1][:224, 448:672].all()
    assert reassemble(dataset, 700, "train")[1].sum() == 560**2 - (224 + BUFFER) * (112 + BUFFER)
    assert {record.source for record in dataset.chips} == {"set"}


def test_validating_on_the_training_imagery_is_refused(tmp_path):
    file = write_sheet(tmp_path / "a.tif", landscape(560), placed(2.5))
    with pytest.raises(InputError, match="on or beside the validation ground"):
        build(file, tmp_path, val=file)


def test_too_little_ground_to_split(tmp_path):
    with pytest.raises(InputError, match="--val-share 0"):
        build(write_sheet(tmp_path / "a.tif", landscape(200), placed(1)), tmp_path)


@given(st.lists(st.tuples(*[st.integers(0, 120)] * 4), max_size=4), st.integers(1, 130), st.integers(1, 130))
def test_trimming_keeps_whole_coarse_pixels_and_most_of_the_ground(gaps, height, width):
    valid = np.ones((height, width), bool)
    for top, bottom, left, right in gaps:
        valid[top:bottom, left:right] = False
    box = valid_part(valid)
    if box is None:
        assert valid.sum() * 0.9 < 38 * 130
    else:
        assert all(edge % 4 == 0 for span in box for edge in (span.start, span.stop))
        assert valid[box].sum() >= 0.9 * valid.sum() - 6 * (height + width)


@pytest.mark.parametrize("share", [0.05, 0.15, 0.3, 0.5, 1])
def test_a_small_region_is_split_near_the_share_asked_for(tmp_path, share):
    km2 = build(
        write_sheet(tmp_path / "a.tif", landscape(512), placed(2.5)), tmp_path, val_share=share
    ).build["km2"]
    assert km2["val"] / sum(km2.values()) == pytest.approx(share, abs=0.06)
