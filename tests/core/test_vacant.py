from dataclasses import replace

import numpy as np

from geogen.core.landcover import COVER_INDEX, Layout
from geogen.core.vacant import with_vacant_land_as_grass


def covers(layout):
    layout = with_vacant_land_as_grass(layout)
    return layout.covers[layout.pixel_regions()]


def test_only_an_expanse_of_housing_land_becomes_grass_and_windows_agree():
    regions = np.zeros((600, 600), np.int32)
    regions[:, 100:120] = regions[:, 220:240] = regions[400:420, 400:420] = 1
    names = np.array([COVER_INDEX["residential"], COVER_INDEX["building"]], np.uint8)
    layout = Layout(regions, names, np.ones(2, np.uint64), *np.zeros((2, 2), np.float32))
    whole = covers(layout)
    is_grass = whole == COVER_INDEX["grass"]
    assert is_grass[:150, 140:].all()
    assert not is_grass[:, 40:130].any()
    assert not is_grass[195:215, 195:215].any()
    part = covers(replace(layout, regions=regions[200:, 212:]))
    assert np.array_equal(part[60:, 60:], whole[160:, 166:])
