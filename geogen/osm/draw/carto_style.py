"""The colours and widths of the standard OSM map, after openstreetmap-carto (CC0)."""

from typing import NamedTuple

from geogen.osm.tag_tables import kinds

LAND, WATER, WHITE = "#f2efe9", "#aad3df", "#ffffff"
BUILDING_OUTLINE, BRIDGE_CASING, RAIL = "#b9a99c", "#000000", "#707070"
ZOOMS = (16, 17, 18)

_FILLS = {
    WATER: kinds(
        natural="water sea",
        waterway="riverbank dock river canal stream",
        landuse="reservoir basin salt_pond",
        leisure="swimming_pool",
        amenity="fountain",
    ),
    "#d9d0c9": kinds(building="yes", man_made="storage_tank silo gasometer water_tower"),
    "#c4b6ab": kinds(building="landmark"),
    "#ddecec": kinds(natural="glacier"),
    "#e0dfdf": kinds(landuse="residential"),
    "#f2dad9": kinds(landuse="commercial"),
    "#ffd6d1": kinds(landuse="retail"),
    "#ebdbe8": kinds(
        landuse="industrial railway", man_made="works wastewater_plant water_works", power="plant substation"
    ),
    "#add19e": kinds(landuse="forest", natural="wood"),
    "#c8d7ab": kinds(natural="scrub"),
    "#cdebb0": kinds(
        landuse="grass meadow village_green flowerbed", natural="grassland wetland", leisure="garden"
    ),
    "#d6d99f": kinds(natural="heath"),
    "#eef0d5": kinds(landuse="farmland greenhouse_horticulture"),
    "#f5dcba": kinds(landuse="farmyard"),
    "#aedfa3": kinds(landuse="orchard vineyard plant_nursery", barrier="hedge"),
    "#c9e1bf": kinds(landuse="allotments"),
    "#c8facc": kinds(leisure="park"),
    "#dffce2": kinds(
        leisure="playground recreation_ground stadium sports_centre dog_park", landuse="recreation_ground"
    ),
    "#88e0be": kinds(leisure="pitch track"),
    "#def6c0": kinds(leisure="golf_course miniature_golf", tourism="camp_site caravan_site"),
    "#aacbaf": kinds(landuse="cemetery", amenity="grave_yard"),
    "#ffffe5": kinds(amenity="school kindergarten college university hospital"),
    "#eeeeee": kinds(amenity="parking parking_space motorcycle_parking"),
    "#dfddce": kinds(landuse="garages"),
    "#c7c7b4": kinds(landuse="construction brownfield"),
    "#b6b592": kinds(landuse="landfill"),
    "#c5c3c3": kinds(landuse="quarry"),
    "#eee5dc": kinds(natural="bare_rock scree shingle"),
    "#f5e9c6": kinds(natural="sand", golf="bunker"),
    "#fff1ba": kinds(natural="beach"),
    "#e9e7e2": kinds(aeroway="aerodrome", amenity="bus_station"),
    "#dadae0": kinds(aeroway="apron"),
    "#bbbbcc": kinds(aeroway="runway taxiway taxilane helipad"),
    "#d0d0d0": kinds(landuse="religious"),
    "#dddde8": kinds(highway="pedestrian footway path living_street"),
    WHITE: kinds(highway="service minor_service residential unclassified"),
    "#bbbbbb": kinds(railway="platform", highway="platform"),
    "#b8b8b8": kinds(man_made="bridge"),
    LAND: kinds(man_made="pier breakwater groyne"),
}
FILLS = {kind: colour for colour, group in _FILLS.items() for kind in group}
"""For areas, and for lines that have no `Line`, which are drawn at their true width."""


class Line(NamedTuple):
    fill: str
    casing: str | None
    widths: tuple[float, float, float]
    """In pixels at each of `ZOOMS`, casing included."""
    edges: tuple[float, float, float] = (0.6, 0.8, 0.8)
    dash: tuple[float, float] | None = None
    """Pixels drawn, then pixels skipped."""


_MAIN, _LINK, _STREET = (10, 18, 21), (7.8, 12, 13), (6, 12, 13)
_MAIN_EDGES, _HALO = (0.7, 1, 1), (1, 1, 1)
_MOTORWAY, _TRUNK, _PRIMARY = ("#e892a2", "#dc2a67"), ("#f9b29c", "#c84e2f"), ("#fcd6a4", "#a06b00")
_SECONDARY, _TERTIARY, _MINOR = ("#f7fabf", "#707d05"), (WHITE, "#8f8f8f"), (WHITE, "#bbbbbb")
_PATH_HALO = "#f7f5f2"

# Bottom first.
_LINES = [
    (Line(WATER, None, (2, 2, 2)), kinds(waterway="ditch drain")),
    (Line(WATER, None, (3, 3, 3)), kinds(waterway="stream")),
    (Line(WATER, None, (6, 10, 12)), kinds(waterway="river canal")),
    (
        Line("#fa8072", _PATH_HALO, (3.3, 3.3, 3.3), _HALO, (3, 3)),
        kinds(highway="footway path steps bridleway"),
    ),
    (Line("#0000ff", _PATH_HALO, (2.9, 2.9, 3), _HALO, (3, 3)), kinds(highway="cycleway")),
    (Line("#996600", _PATH_HALO, (3.5, 3.5, 3.5), _HALO, (5, 4)), kinds(highway="track")),
    (Line(*_MINOR, (2, 3.5, 4.75)), kinds(highway="minor_service")),
    (Line(*_MINOR, (3.5, 7, 8.5)), kinds(highway="service busway road raceway")),
    (Line(*_TERTIARY, (7, 12, 13)), kinds(highway="tertiary_link")),
    (Line(*_SECONDARY, (7, 12, 13)), kinds(highway="secondary_link")),
    (Line(*_PRIMARY, _LINK), kinds(highway="primary_link")),
    (Line(*_TRUNK, _LINK), kinds(highway="trunk_link")),
    (Line(*_MOTORWAY, _LINK), kinds(highway="motorway_link")),
    (Line("#dddde8", "#999999", _STREET), kinds(highway="pedestrian")),
    (Line("#ededed", "#bbbbbb", _STREET), kinds(highway="living_street")),
    (Line(*_MINOR, _STREET), kinds(highway="residential unclassified")),
    (Line(*_TERTIARY, _MAIN), kinds(highway="tertiary")),
    (Line(*_SECONDARY, _MAIN, _MAIN_EDGES), kinds(highway="secondary")),
    (Line(*_PRIMARY, _MAIN, _MAIN_EDGES), kinds(highway="primary")),
    (Line(*_TRUNK, _MAIN, _MAIN_EDGES), kinds(highway="trunk")),
    (Line(*_MOTORWAY, _MAIN, _MAIN_EDGES), kinds(highway="motorway")),
    (Line(RAIL, None, (2, 2, 2)), kinds(railway="tram light_rail subway narrow_gauge funicular monorail")),
    (Line(WHITE, RAIL, (3, 3, 4), _HALO, (8, 8)), kinds(railway="rail preserved")),
]
LINES = {kind: line for line, group in _LINES for kind in group}
