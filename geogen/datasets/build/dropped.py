"""Why ground is left out of a dataset, and what to say when none is left."""

from collections import Counter

from geogen.datasets.build.cells import SMALLEST_CHIP
from geogen.errors import InputError

OFF_THE_MAP = "outside the map"
EMPTY_MAP = "with a nearly empty map"
UNMAPPED = "unmapped"
NEAR_VALIDATION = "beside validation ground"
CLOUDY = "under cloud or outside the scene"
CHANGED = "changed or too plain to align"

_NO_MAP = "has a nearly empty map, which teaches a model nothing. Choose ground that OpenStreetMap maps well"
_ADVICE = {
    OFF_THE_MAP: "lies outside the map. Give an OSM file that covers it",
    EMPTY_MAP: _NO_MAP,
    UNMAPPED: _NO_MAP,
    NEAR_VALIDATION: "lies on or beside the validation ground. Give imagery of other ground",
    CLOUDY: "is under cloud or missing in the Sentinel-2 scene. Choose another scene or date",
    CHANGED: "does not match the Sentinel-2 scene. Check that both show one place in one season",
}


def nothing_left(subject: str, dropped: Counter[str]) -> InputError:
    """The error that names what took the most ground."""
    reason = max(_ADVICE, key=lambda reason: dropped[reason])
    if dropped[reason]:
        return InputError(f"{subject} {_ADVICE[reason]}.")
    return InputError(
        f"{subject} has no valid patch of {SMALLEST_CHIP} × {SMALLEST_CHIP} pixels in the area. "
        "Check the area and the imagery's nodata, or give more ground."
    )
