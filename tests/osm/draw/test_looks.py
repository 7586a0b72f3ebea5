import numpy as np
import pytest
import shapely
from shapely import LineString, box

from geogen.core.landcover import COVER_INDEX, Roof
from geogen.osm.opening import open_map
from tests.support.osm_maps import EAST, NAMES, NORTH, TOWN, cover_at, grid, opened, osm_elements, write_xml

FILLER = ["unmapped", "open", "residential", "pier"]
AREA = box(20, 30, 120, 94)
LINE = LineString([(-50, 60), (250, 60)])


def drawn(tmp_path, geometry, text):
    """The layout of one feature, and that feature's row."""
    tags = dict(pair.split("=") for pair in text.split("|"))
    layout = opened(tmp_path, [(geometry, tags)]).layout(grid(size=140), fields=True)
    return layout, np.flatnonzero(~np.isin(NAMES[layout.covers], FILLER) & ~layout.invented)[0]


@pytest.mark.parametrize(
    ("text", "height", "roof", "heading"),
    [
        ("building=yes", 0, Roof.UNKNOWN, 0),
        ("building=yes|height=40 ft|roof:shape=flat", 12.19, Roof.FLAT, 0),
        ("building=house|building:levels=12|roof:shape=hipped", 37, Roof.HIPPED, 0),
        ("building=house|roof:orientation=across", 7, Roof.GABLED, 1),
        ("building=warehouse|height=tall", 9, Roof.FLAT, 0),
    ],
)
def test_a_building_has_its_height_and_roof(tmp_path, text, height, roof, heading):
    layout, row = drawn(tmp_path, AREA, text)
    assert (layout.heights[row], layout.roofs[row]) == (pytest.approx(height, abs=0.01), roof)
    assert abs(np.sin(layout.headings[row])) == pytest.approx(heading, abs=0.01)


@pytest.mark.parametrize(
    ("text", "cover", "looks_right"),
    [
        ("building=yes|roof:colour=red", "building", lambda r, g, b: r > 1.6 * max(g, b)),
        ("building=yes|roof:colour=#00F", "building", lambda r, g, b: b > 1.6 * max(r, g) and r > 40),
        ("building=yes|roof:colour=Dark Grey", "building", lambda r, g, b: 60 < r < 100 and abs(r - b) < 5),
        ("building=yes|roof:material=roof_tiles", "building", lambda r, g, b: r > g > b),
        ("building=yes|roof:colour=pretty", "building", lambda r, g, b: np.isnan(r)),
        ("building=greenhouse", "greenhouse", lambda r, g, b: min(r, g, b) > 180),
        ("leisure=swimming_pool", "pool", lambda r, g, b: b > 2 * r),
        ("leisure=pitch|sport=soccer", "pitch", lambda r, g, b: g > 1.3 * max(r, b)),
        ("leisure=pitch|sport=tennis", "pitch", lambda r, g, b: r > g > b),
        ("leisure=pitch|sport=tennis|surface=grass", "pitch", lambda r, g, b: g > max(r, b)),
        ("natural=beach", "beach", lambda r, g, b: r > g > b > 160),
        ("natural=water|intermittent=yes", "dry_bed", lambda r, g, b: r > b > 120),
        ("natural=wood|leaf_type=needleleaved", "forest", lambda r, g, b: r < b < g < 80),
        ("landuse=farmland|crop=wheat", "farmland", lambda r, g, b: r > g > b),
    ],
)
def test_tags_state_a_colour(tmp_path, text, cover, looks_right):
    layout, row = drawn(tmp_path, AREA, text)
    assert NAMES[layout.covers[row]] == cover
    assert looks_right(*layout.colours[row])


@pytest.mark.parametrize(
    ("geometry", "text", "least", "most"),
    [
        (LINE, "railway=rail", 0.35, 0.55),
        (LINE, "highway=primary|lanes=4", 0.03, 0.07),
        (LINE, "highway=residential", 0, 0),
        (AREA, "leisure=pitch", 0.03, 0.07),
        (AREA - box(60, 20, 130, 70), "leisure=pitch", 0, 0),
        (AREA, "amenity=parking", 0.08, 0.35),
        (AREA - box(60, 20, 130, 70), "power=plant|plant:source=solar", 0.5, 0.65),
        (AREA, "building=greenhouse", 0.15, 0.25),
    ],
)
def test_marks_lie_within_their_feature_and_change_no_cover(tmp_path, geometry, text, least, most):
    layout, row = drawn(tmp_path, geometry, text)
    plain = open_map(grid(), osm=tmp_path / "map.geojson").layout(grid(size=140))
    inside, marked = plain.covers[plain.regions] == layout.covers[row], layout.regions > row
    assert np.array_equal(layout.covers[layout.regions] == layout.covers[row], inside)
    assert least <= marked.sum() / inside.sum() <= most
    assert not layout.keys[row + 1 :].any()
    assert not np.isnan(layout.colours[row + 1 :]).any()


def test_marks_are_the_same_in_every_window(tmp_path):
    turned = shapely.affinity.rotate
    features = [(turned(box(0, 0, 90, 60), 20), {"amenity": "parking"}), (LINE, {"highway": "trunk"})]
    features.append((turned(box(90, 80, 190, 150), 50), {"power": "plant", "plant:source": "solar"}))
    source = opened(tmp_path, features)

    def colours(geobox):
        layout = source.layout(geobox, fields=True)
        return np.nan_to_num(layout.colours)[layout.regions]

    whole = colours(grid())
    for row, column in [(130, 10), (155, 50), (60, 120), (131, 100)]:
        part = colours(grid()[row : row + 17, column : column + 23])
        assert np.array_equal(part, whole[2 * row :, 2 * column :][:34, :46])


def test_a_feature_keeps_its_key_when_reshaped_or_crossed(tmp_path):
    def keys(name, field, *others):
        elements = osm_elements([(field, {"landuse": "farmland"}), *others])
        layout = open_map(grid(), osm=write_xml(tmp_path / name, elements, (0, 0, 200, 200))).layout(grid())
        return set(layout.keys[layout.covers == COVER_INDEX["farmland"]])

    before = keys("before.osm", AREA)
    assert len(before) == 1
    assert keys("after.osm", box(5, 5, 180, 150), (LINE, {"highway": "primary"})) == before


def test_vectors_are_what_the_layout_shows(tmp_path):
    source = opened(tmp_path, TOWN)
    vectors, layout = source.vectors(grid()), source.layout(grid())
    x, y = np.meshgrid(EAST + np.arange(0.25, 200), NORTH + 200 - np.arange(0.25, 200))
    covers = np.zeros(x.shape, int)
    for geometry, cover in zip(vectors.geometries, vectors.covers, strict=True):
        covers[shapely.contains_xy(geometry, x, y)] = cover
    assert (covers == layout.covers[layout.pixel_regions()]).mean() > 0.998
    assert set(source.vectors(grid(20, 120, size=30)).serials) < set(vectors.serials)


def test_the_blank_shore_of_a_harbour_is_a_quay(tmp_path):
    features = [(LineString([(-900, 50), (900, 50)]), {"natural": "coastline"})]
    features.append((LineString([(-900, 75), (900, 75)]), {"highway": "secondary"}))
    features.append((LineString([(0, 50), (0, -20)]), {"man_made": "pier"}))
    source = opened(tmp_path, features, reach=(-800, -800, 800, 800))
    assert [cover_at(source, x, 60) for x in (40, 400)] == ["pier", "open"]
