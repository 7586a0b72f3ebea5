"""Which OSM tags are drawn, and as which cover. Where a feature has several, the earlier one decides."""


def kinds(**values_by_key: str) -> list[str]:
    """Spell out key=value pairs from space-separated values."""
    return [f"{key}={value}" for key, values in values_by_key.items() for value in values.split()]


_AREA_KINDS = {
    "building": kinds(man_made="storage_tank silo gasometer water_tower"),
    "pool": kinds(leisure="swimming_pool paddling_pool", amenity="swimming_pool fountain"),
    "water": kinds(
        natural="water",
        waterway="riverbank dock",
        landuse="reservoir basin salt_pond aquaculture",
    ),
    "parking": kinds(amenity="parking parking_space motorcycle_parking"),
    "pier": kinds(man_made="pier breakwater groyne quay"),
    "apron": kinds(
        aeroway="apron helipad runway",
        man_made="bridge",
        railway="platform",
        highway="platform",
        public_transport="platform",
        waterway="dam",
        place="square",
        amenity="marketplace bus_station fuel",
    ),
    "pitch": kinds(leisure="pitch"),
    "cemetery": kinds(landuse="cemetery", amenity="grave_yard"),
    "forest": kinds(landuse="forest", natural="wood", landcover="trees"),
    "scrub": kinds(natural="scrub shrubbery heath"),
    "orchard": kinds(landuse="orchard vineyard plant_nursery allotments"),
    "farmland": kinds(landuse="farmland paddy greenhouse_horticulture"),
    "beach": kinds(natural="beach"),
    "glacier": kinds(natural="glacier"),
    "bare": kinds(
        natural="sand dune bare_rock scree shingle mud",
        landuse="quarry construction landfill",
        golf="bunker",
    ),
    "park": kinds(
        leisure="park garden playground dog_park miniature_golf",
        tourism="camp_site caravan_site zoo theme_park",
        landuse="religious",
    ),
    "grass": kinds(
        landuse="grass meadow village_green recreation_ground greenfield flowerbed animal_keeping",
        natural="grassland wetland fell tundra",
        landcover="grass",
        leisure="golf_course common recreation_ground",
        aeroway="aerodrome",
    ),
    "industrial": kinds(
        landuse="industrial railway port depot garages farmyard",
        man_made="works wastewater_plant water_works",
        power="plant substation",
        highway="services rest_area",
    ),
    "commercial": kinds(landuse="commercial retail", amenity="hospital", leisure="stadium"),
    "residential": kinds(
        landuse="residential education institutional",
        amenity="school kindergarten college university",
        leisure="sports_centre",
    ),
    "solar_farm": kinds(power="generator"),
    "open": kinds(landuse="brownfield"),
}
AREAS = {kind: cover for cover, group in _AREA_KINDS.items() for kind in group}

# Cover, usual width in metres, tags.
_LINE_KINDS = [
    ("major_road", 11.0, kinds(highway="motorway")),
    ("major_road", 10.0, kinds(highway="trunk raceway")),
    ("major_road", 9.0, kinds(highway="primary")),
    ("major_road", 7.5, kinds(highway="secondary")),
    ("major_road", 6.0, kinds(highway="motorway_link trunk_link primary_link secondary_link")),
    ("minor_road", 6.5, kinds(highway="tertiary busway")),
    ("minor_road", 5.5, kinds(highway="residential tertiary_link")),
    ("minor_road", 5.0, kinds(highway="unclassified living_street road")),
    ("service_road", 4.0, kinds(highway="service")),
    ("track", 3.0, kinds(highway="track")),
    ("track", 1.5, kinds(highway="bridleway")),
    ("footway", 5.0, kinds(highway="pedestrian")),
    ("footway", 2.5, kinds(highway="cycleway")),
    ("footway", 2.0, kinds(highway="footway steps")),
    ("footway", 1.5, kinds(highway="path")),
    ("railway", 5.0, kinds(railway="rail light_rail subway preserved disused")),
    ("railway", 3.0, kinds(railway="narrow_gauge tram funicular monorail")),
    ("apron", 45.0, kinds(aeroway="runway")),
    ("apron", 16.0, kinds(aeroway="taxiway taxilane", highway="taxilane")),
    ("pier", 3.0, kinds(man_made="pier")),
    ("pier", 5.0, kinds(man_made="breakwater groyne")),
    ("apron", 5.0, kinds(waterway="dam")),
    ("apron", 3.0, kinds(railway="platform", highway="platform")),
    ("pitch", 6.0, kinds(leisure="track")),
    ("water", 12.0, kinds(waterway="river")),
    ("water", 8.0, kinds(waterway="canal")),
    ("water", 2.0, kinds(waterway="stream")),
    ("water", 1.0, kinds(waterway="ditch drain")),
    ("dry_bed", 8.0, kinds(waterway="wadi")),
    ("hedge", 7.0, kinds(natural="tree_row")),
    ("hedge", 2.0, kinds(barrier="hedge")),
]
LINES = {kind: (cover, width) for cover, width, group in _LINE_KINDS for kind in group}

UNPAVED = frozenset(
    {"unpaved", "compacted", "gravel", "fine_gravel", "pebblestone", "rock", "ground", "dirt", "earth"}
    | {"grass", "mud", "sand", "clay", "woodchips"}
)
