import pytest
from hypothesis import given
from hypothesis import strategies as st

from geogen.core.landcover import COVER_INDEX
from geogen.osm.draw import carto_style
from geogen.osm.tag_tables import AREAS, LINES
from geogen.osm.tags import KEYS, area_symbol, line_symbol, way_symbols


def tags(text):
    return dict(pair.split("=") for pair in text.split("|"))


@pytest.mark.parametrize(
    ("text", "cover", "width"),
    [
        ("highway=residential", "minor_road", 5.5),
        ("highway=residential|width=7,5 m", "minor_road", 7.5),
        ("highway=residential|width=20 ft", "minor_road", 6.096),
        ("highway=residential|width=550", "minor_road", 5.5),
        ("highway=residential|width=narrow", "minor_road", 5.5),
        ("highway=primary|lanes=4", "major_road", 13.6),
        ("highway=primary|lanes=4|width=15", "major_road", 15),
        ("highway=primary|tunnel=no|layer=-1", "major_road", 9),
        ("highway=unclassified|surface=dirt", "track", 5),
        ("highway=track|tracktype=grade1", "service_road", 3),
        ("railway=rail|width=1.435", "railway", 5),
        ("aeroway=runway|surface=grass|width=30", "grass", 30),
        ("waterway=river|width=60", "water", 60),
    ],
)
def test_lines_have_their_real_width(text, cover, width):
    look = line_symbol(tags(text))
    assert (look.cover, look.width) == (cover, pytest.approx(width))


@pytest.mark.parametrize(
    "text",
    [
        "highway=primary|tunnel=yes",
        "highway=service|tunnel=building_passage",
        "highway=footway|indoor=yes",
        "highway=footway|covered=yes",
        "highway=proposed",
        "waterway=stream|tunnel=culvert",
        "railway=abandoned",
        "railway=subway|layer=-2",
        "amenity=parking|parking=underground",
        "building=yes|location=underground",
        "building=no",
        "boundary=administrative|name=Town",
        "natural=bay",
    ],
)
def test_what_cannot_be_seen_from_above_is_not_drawn(text):
    assert way_symbols(tags(text), closed=True) == (None, None)


@pytest.mark.parametrize(
    ("text", "inside", "along"),
    [
        ("highway=residential|junction=roundabout", None, "minor_road"),
        ("highway=pedestrian|area=yes", "apron", None),
        ("man_made=pier", "pier", None),
        ("landuse=meadow|barrier=hedge", "grass", "hedge"),
        ("amenity=school|building=yes", "building", None),
        ("leisure=park|natural=water", "water", None),
        ("aeroway=aerodrome", "grass", None),
        ("natural=coastline|landuse=forest", "forest", "sea"),
    ],
)
def test_closed_ways_are_areas_or_lines(text, inside, along):
    assert [look and look.cover for look in way_symbols(tags(text), closed=True)] == [inside, along]


@given(st.sampled_from([*AREAS, *LINES]), st.dictionaries(st.sampled_from(sorted(KEYS)), st.text(max_size=6)))
def test_any_values_give_a_known_cover_and_a_sane_width(kind, others):
    for look in filter(None, (area_symbol(others | tags(kind)), line_symbol(others | tags(kind)))):
        assert look.cover in COVER_INDEX
        assert 0 <= look.width <= 240


def test_the_carto_style_names_only_kinds_that_the_rules_give():
    derived = {"building=yes", "building=landmark", "natural=sea", "highway=minor_service"}
    assert {*carto_style.FILLS, *carto_style.LINES} - {*AREAS, *LINES} == derived
