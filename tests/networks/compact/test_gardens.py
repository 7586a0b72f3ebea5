from dataclasses import replace

import numpy as np
import pytest

from geogen.core.landcover import COVER_INDEX, Layout
from geogen.networks.compact.gardens import planted

GARDEN, BUILDING, GRASS, TREE = (COVER_INDEX[name] for name in ("residential", "building", "grass", "hedge"))


@pytest.fixture
def estate():
    regions = np.zeros((600, 600), np.int32)
    regions[:, 100:120] = regions[:, 220:240] = regions[400:420, 400:420] = 1
    names = np.array([GARDEN, BUILDING], np.uint8)
    return Layout(regions, names, np.ones(2, np.uint64), *np.zeros((2, 2), np.float32))


def covers(layout):
    return layout.covers[layout.pixel_regions()]


def test_gardens_get_trees_and_only_an_expanse_becomes_grass(estate):
    after = covers(planted(estate, 0, (0, 0)))
    assert 0.015 < (after == TREE).mean() < 0.06
    assert np.array_equal(after == BUILDING, covers(estate) == BUILDING)
    assert set(np.unique(after[:150, 140:])) == {GRASS, TREE}
    assert GRASS not in after[:, 40:130]
    assert not np.array_equal(after, covers(planted(estate, 1, (0, 0))))


def test_windows_agree(estate):
    whole = covers(planted(estate, 3, (-150, 600)))
    part = covers(planted(replace(estate, regions=estate.regions[200:, 212:]), 3, (-50, 706)))
    assert np.array_equal(part[60:, 60:], whole[160:, 166:])


def test_ground_that_a_scene_shows_is_left_alone(estate):
    seen = np.zeros((75, 75), bool)
    seen[:40] = True
    changed = covers(planted(estate, 0, (0, 0), seen)) != covers(estate)
    assert not changed[:160].any()
    assert changed[160:].any()
