"""A building's height and the form of its roof: as tagged, else as its kind usually has them."""

from geogen.core.landcover import Roof
from geogen.osm.looks.values import Tags, by_word, first, metres

# OSM's spelling, then Overture's.
_HEIGHT_KEYS = ("height", "building:height")
_STOREY_KEYS = ("building:levels", "num_floors")
_SHAPE_KEYS = ("roof:shape", "roof_shape")
_ORIENTATION_KEYS = ("roof:orientation", "roof_orientation")
KEYS = (*_HEIGHT_KEYS, *_STOREY_KEYS, *_SHAPE_KEYS, *_ORIENTATION_KEYS, "roof:levels", "class")
STOREY = 3.0
_TALLEST = 830.0

_HEIGHTS = by_word(
    {
        2.8: "garage garages carport shed hut kiosk container allotment_house toilets transformer_box",
        4.0: "bungalow cabin static_caravan roof service greenhouse glasshouse stable sty cowshed",
        7.0: "house detached semidetached_house farm barn farm_auxiliary retail supermarket kindergarten",
        9.0: "terrace industrial warehouse manufacture hangar sports_hall chapel",
        11.0: "school public civic train_station parking",
        15.0: "apartments dormitory office hotel hospital university church mosque temple synagogue",
        28.0: "cathedral tower silo water_tower",
        100.0: "skyscraper",
    }
)
_SHAPES = by_word(
    {
        Roof.FLAT: "flat skillion lean_to sawtooth butterfly",
        Roof.GABLED: "gabled gable pitched gambrel saltbox double_saltbox round half-hipped half_hipped",
        Roof.HIPPED: "hipped hip side_hipped pyramidal mansard dome onion cone conical hipped-and-gabled",
    }
)
_USUAL_SHAPES = by_word(
    {
        Roof.FLAT: "garages carport roof industrial warehouse manufacture retail supermarket commercial "
        "office hospital parking service container kiosk skyscraper storage_tank silo gasometer",
        Roof.GABLED: "house semidetached_house terrace farm barn farm_auxiliary stable cowshed cabin "
        "church chapel cathedral greenhouse glasshouse",
        Roof.HIPPED: "detached bungalow villa",
    }
)


def height(tags: Tags) -> float:
    """In metres; 0 if nothing tells."""
    if 1 <= (stated := metres(first(tags, *_HEIGHT_KEYS))) <= _TALLEST:
        return stated
    storeys = metres(first(tags, *_STOREY_KEYS))
    if storeys and (by_storeys := (storeys + metres(tags.get("roof:levels"))) * STOREY + 1) <= _TALLEST:
        return by_storeys
    return _HEIGHTS.get(_kind(tags), 0.0)


def roof(tags: Tags) -> int:
    shape = _SHAPES.get(first(tags, *_SHAPE_KEYS)) or _USUAL_SHAPES.get(_kind(tags), Roof.UNKNOWN)
    return shape.value


def is_crosswise(tags: Tags) -> bool:
    return first(tags, *_ORIENTATION_KEYS) == "across"


def _kind(tags: Tags) -> str:
    kind = first(tags, "building")
    return first(tags, "man_made", "class") if kind in ("", "yes") else kind
