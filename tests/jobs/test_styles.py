import pytest

from geogen.jobs.styles import climate_zone, style_for

STYLES = ("pardubice", "chateaugiron", "kvarnbyn", "american-suburb", "arid", "asian-town", "woodland")
PLACES = {
    "Prague": (14.4, 50.1, "pardubice"),
    "Bolzano": (11.3, 46.5, "pardubice"),
    "Rennes": (-1.7, 48.1, "chateaugiron"),
    "Gothenburg": (12.0, 57.7, "kvarnbyn"),
    "Boston": (-71.1, 42.4, "american-suburb"),
    "Boston, with longitudes up to 360": (288.9, 42.4, "american-suburb"),
    "Perth": (115.9, -32.0, "american-suburb"),
    "Phoenix": (-112.1, 33.4, "arid"),
    "Cairo": (31.2, 30.0, "arid"),
    "Bangkok": (100.5, 13.8, "asian-town"),
    "São Paulo": (-46.6, -23.5, "asian-town"),
    "Yellowknife": (-114.4, 62.5, "woodland"),
}


@pytest.mark.parametrize("place", PLACES)
def test_a_place_gets_the_style_of_its_climate_and_continent(place):
    *position, style = PLACES[place]
    assert style_for(*position, STYLES).style == style


def test_a_missing_style_gives_way_to_the_first():
    assert style_for(31.2, 30.0, ["mine", "pardubice"]).style == "mine"


def test_the_sea_takes_the_climate_of_the_coast():
    assert [climate_zone(*place) for place in [(29.5, 31.4), (-30, 30), (0, 90)]] == ["BWh", "Ocean", "Ocean"]
