"""The bundled synth model, through the interface that the jobs use."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from geogen.core.landcover import COVER_INDEX, COVERS, SUPERSAMPLING, Layout
from geogen.networks.compact.scene_covers import SceneCovers
from geogen.networks.compact.synth import restore
from geogen.networks.folders import find_model
from geogen.networks.interface import SCENE_CELL, Sampling, SceneColours
from geogen.networks.loading import load_synthesizer
from geogen.training.data.synth.scenes import Sensor

STYLES = find_model(None, "synth").card.styles
PALETTES = restore(find_model(None, "synth"))[1]


def synthesizer(**settings):
    return load_synthesizer(find_model(None, "synth"), Sampling(**settings), "cpu")


def ground(cover, side, area=0.0):
    regions = np.zeros((side * SUPERSAMPLING,) * 2, np.int32)
    covers, keys = np.uint8([COVER_INDEX[cover]]), np.uint64([7 * bool(area)])
    return Layout(regions, covers, keys, np.float32([area]), np.float32([0.3]))


def generated(cover, side=128, area=0.0, origin=(0, 0), **settings):
    model = synthesizer(**settings)
    return model(ground(cover, side + 2 * model.tiling.context, area), origin).astype(float)


def test_woods_are_green_and_rough_and_water_is_smooth():
    woods, water = generated("forest"), generated("water")
    assert woods.mean((1, 2)).argmax() == 1
    assert woods[1].std() > 2 * water[1].std()


@pytest.mark.parametrize("style", STYLES)
def test_the_sea_is_blue(style):
    red, green, blue = generated("sea", 64, style=style).mean((1, 2))
    assert blue > green > red + 10


def test_woods_do_not_repeat():
    green = generated("forest", 384)[1]
    edges = np.diff(green, axis=0)[:, :-1] + np.diff(green, axis=1)[:-1]
    for lag in (16, 32, 64):
        assert abs(np.corrcoef(edges[:, lag:].ravel(), edges[:, :-lag].ravel())[0, 1]) < 0.15


@pytest.mark.parametrize("steps", [1, 2])
def test_neighbouring_windows_join(steps):
    whole = generated("forest", 192, origin=(-320, 48), steps=steps)
    part = generated("forest", 64, origin=(-320 + 64, 48 + 96), steps=steps)
    assert abs(whole[:, 64:128, 96:160] - part).max() <= 1


@pytest.mark.parametrize("setting", [{"seed": 1}, {"map_weight": 1.0}, {"steps": 2}])
def test_each_setting_changes_the_picture(setting):
    assert abs(generated("forest", 64, **setting) - generated("forest", 64)).mean() > 0.5


def test_roofs_vary_by_identity_and_not_by_company():
    palette = PALETTES[0]
    count = 300
    keys, areas = np.arange(1, count + 1, dtype=np.uint64), np.full(count, 120, np.float32)
    covers = np.full(count, COVER_INDEX["building"], np.uint8)
    regions, tables = np.zeros((2, 2), np.int32), (covers, keys, areas, 0 * areas)
    town = palette.drawn_colours(Layout(regions, *tables), seed=0)
    alone = palette.drawn_colours(Layout(regions, *(table[40:41] for table in tables)), seed=0)
    assert town[:, 3].std() > 20
    np.testing.assert_array_equal(alone[0], town[40])


def test_no_cover_reaches_the_model_in_a_colour_that_it_never_saw():
    for palette in PALETTES:
        assert np.isfinite(palette.covers[palette.stand_ins]).all()
        assert COVERS[palette.stand_ins[COVER_INDEX["sea"]]].kind == "water"
        assert COVERS[palette.stand_ins[COVER_INDEX["unmapped"]]].name in ("unmapped", "farmland", "grass")


def many(cover, area, count=400):
    keys, areas = np.arange(1, count + 1, dtype=np.uint64), np.full(count, area, np.float32)
    return Layout(
        np.zeros((2, 2), np.int32), np.full(count, COVER_INDEX[cover], np.uint8), keys, areas, 0 * areas
    )


@pytest.mark.parametrize("palette", PALETTES, ids=STYLES)
def test_no_roof_is_lawn_green_and_no_field_is_black(palette):
    for area in (30, 150, 3000):
        red, green, blue = palette.drawn_colours(many("building", area), 0)[:, 3:6].T
        assert not ((green > red + 2) & (green > blue + 3)).any()
    for cover in ("farmland", "grass", "unmapped"):
        assert palette.drawn_colours(many(cover, 40_000), 0)[:, 3:6].mean(1).min() > 60


def test_reshaping_does_not_recolour():
    for cover, before, after in (("building", 90, 300), ("farmland", 10_000, 90_000)):
        first, second = (PALETTES[1].drawn_colours(many(cover, area), 3) for area in (before, after))
        np.testing.assert_array_equal(first, second)


def scene_of(colour, side, clear=1.0):
    cells = np.ones((side // SCENE_CELL,) * 2, np.float32)
    return SceneColours(np.float32(colour)[:, None, None] * cells, clear * cells, clear * cells)


@pytest.mark.parametrize("colour", [(190, 160, 120), (60, 90, 55), (150, 100, 80)])
def test_even_ground_takes_the_colour_of_its_scene_and_gets_no_houses(colour):
    model = synthesizer()
    side = 64 + 2 * model.tiling.context
    layout, scene = ground("unmapped", side), scene_of(colour, side)
    np.testing.assert_allclose(model(layout, (0, 0), scene).mean((1, 2)), colour, atol=12)
    assert not len(model.find_buildings(layout, (0, 0), scene).keys)


def mottled(colour, infrared, spread, side=320):
    """A scene in which every band varies alike, by `spread` from one 10 m pixel to the next."""
    noise = np.random.default_rng(0).normal(0, spread, (side // 10,) * 2).astype(np.float32)
    noise = cv2.resize(noise, (side // SCENE_CELL,) * 2, interpolation=cv2.INTER_CUBIC)
    scene = scene_of(colour, side)
    return replace(scene, colour=scene.colour + noise, infrared=infrared and infrared + 2 * noise)


@pytest.mark.parametrize(
    ("colour", "infrared", "spread", "woods", "water"),
    [
        pytest.param((52, 72, 62), 175, 1.5, 1, 0, id="conifers"),
        pytest.param((52, 72, 62), None, 1.5, 1, 0, id="conifers in a true-colour picture"),
        pytest.param((58, 80, 66), 215, 0.1, 0, 0, id="a dark crop"),
        pytest.param((70, 100, 112), 180, 0.3, 0, 0, id="land under blue haze"),
        pytest.param((140, 145, 135), 105, 0.5, 0, 1, id="a muddy river"),
        pytest.param((50, 62, 60), 66, 0.5, 0, 1, id="a peaty lake"),
        pytest.param((25, 32, 50), None, 0.5, 0, 1, id="the sea in a true-colour picture"),
        pytest.param((190, 195, 195), 185, 0.5, 0, 0, id="a pale roof"),
    ],
)
def test_woods_and_water_are_told_apart(colour, infrared, spread, woods, water):
    covers = SceneCovers.of(mottled(colour, infrared, spread), "cpu")
    assert [covers.woods().mean(), covers.water().mean()] == pytest.approx([woods, water], abs=0.1)


@pytest.mark.parametrize(
    ("colour", "infrared", "spread"),
    [((78, 62, 55), None, 1.5), ((130, 125, 120), 80, 9), ((70, 105, 70), 215, 6)],
)
def test_no_houses_are_found_on_mottled_soil_rough_water_or_crops(colour, infrared, spread):
    assert not len(
        synthesizer().find_buildings(ground("unmapped", 320), (0, 0), mottled(colour, infrared, spread)).keys
    )


def test_the_whitest_scene_burns_nothing_out():
    model = synthesizer()
    layout = ground("unmapped", 320)
    assert model(layout, (0, 0), mottled((250, 250, 250), None, 4)).max() < 245


def test_a_scene_that_sees_nothing_changes_nothing():
    model = synthesizer()
    side = 64 + 2 * model.tiling.context
    layout = ground("forest", side)
    assert (model(layout, (0, 0), scene_of((255, 255, 255), side, 0.0)) == model(layout, (0, 0))).all()


def test_houses_are_found_where_the_scene_shows_roofs_and_the_map_has_none():
    model, side = synthesizer(), 320
    image = np.full((side, side, 3), (70, 92, 60), np.float32)
    corners = [(row, column) for row in range(100, 220, 34) for column in range(100, 220, 30)]
    for row, column in corners:
        image[row : row + 12, column : column + 15] = (190, 125, 105)
    scene = Sensor().scene(image / 255, 1.0, 0)
    layout = ground("unmapped", side)
    found = model.find_buildings(layout, (0, 0), scene)
    distances = np.linalg.norm(found.centres[:, None] - np.add(corners, (6, 7.5)), axis=2)
    assert (distances.min(0) < 6).mean() > 0.8
    assert (distances.min(1) < 12).all()
    mapped = replace(layout, covers=np.uint8([COVER_INDEX["water"]]))
    assert not len(model.find_buildings(mapped, (0, 0), scene).keys)
