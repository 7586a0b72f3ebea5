"""Areas of the sample village, in metres from its south-west corner."""

from pathlib import Path

MAP = Path(__file__).parents[2] / "sample_aoi" / "map.geojson"
EAST, NORTH = 500_000, 5_540_000
CRS = "EPSG:32633"


def bounds(x, y, width, height):
    return EAST + x, NORTH + y, EAST + x + width, NORTH + y + height


def box(*place):
    """The options for a box, without a map."""
    return {"bbox": bounds(*place), "bbox_crs": CRS}


def village(*place):
    return {**box(*place), "osm": MAP}
