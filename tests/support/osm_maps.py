"""Small maps, laid out in metres from a fixed corner, and written in each format that geogen reads."""

import json
from xml.sax.saxutils import quoteattr

import numpy as np
import shapely
from affine import Affine
from odc.geo.geobox import GeoBox
from pyproj import Transformer

from geogen.core.landcover import COVERS
from geogen.osm.opening import open_map

UTM, EAST, NORTH = "EPSG:32633", 420_000, 5_500_000
_TO_DEGREES = Transformer.from_crs(UTM, 4326, always_xy=True).transform
NAMES = np.array([cover.name for cover in COVERS])


def degrees(geometry):
    return shapely.transform(geometry, lambda xy: np.round(_TO_DEGREES(*np.add(xy, (EAST, NORTH)).T), 7).T)


def grid(west=0, south=0, size=200, res=1.0):
    pixels = round(size / res)
    return GeoBox((pixels, pixels), Affine(res, 0, EAST + west, 0, -res, NORTH + south + size), UTM)


def write_geojson(path, features, reach=None):
    """`features` pairs geometries with tags; `reach` is the box that the file declares."""
    rows = [
        {"type": "Feature", "properties": tags, "geometry": shapely.geometry.mapping(degrees(geometry))}
        for geometry, tags in features
    ]
    declared = {"bbox": degrees(shapely.box(*reach)).bounds} if reach else {}
    path.write_text(json.dumps({"type": "FeatureCollection", **declared, "features": rows}), "utf-8")
    return path


def osm_elements(features, first_id=1):
    """Lines of OSM XML: nodes, ways and relations. A polygon with holes becomes a relation."""
    nodes, ways, relations = {}, [], []

    def tag_text(tags):
        return "".join(f"<tag k={quoteattr(key)} v={quoteattr(value)}/>" for key, value in tags.items())

    def node(place, tags=None):
        number = first_id + len(nodes)
        text = f'<node id="{number}" lon="{place[0]:.7f}" lat="{place[1]:.7f}">{tag_text(tags or {})}</node>'
        return nodes.setdefault(place, (number, text))[0]

    def way(coords, tags):
        references = "".join(f'<nd ref="{node(place)}"/>' for place in coords)
        ways.append(f'<way id="{first_id + len(ways)}">{references}{tag_text(tags)}</way>')
        return first_id + len(ways) - 1

    for geometry, tags in ((degrees(geometry), tags) for geometry, tags in features):
        if geometry.geom_type == "Point":
            node(geometry.coords[0], tags)
        elif geometry.geom_type == "LineString" or not geometry.interiors:
            way(getattr(geometry, "exterior", geometry).coords, tags)
        else:
            shell = list(geometry.exterior.coords)
            parts = [("outer", shell[:3]), ("outer", shell[:1:-1])]
            parts += [("inner", ring.coords) for ring in geometry.interiors]
            members = "".join(
                f'<member type="way" ref="{way(ring, {})}" role="{role}"/>' for role, ring in parts
            )
            text = members + tag_text(tags | {"type": "multipolygon"})
            relations.append(f'<relation id="{first_id + len(relations)}">{text}</relation>')
    return [text for _, text in nodes.values()] + ways + relations


def write_xml(path, elements, reach=None):
    bounds = ""
    if reach:
        west, south, east, north = degrees(shapely.box(*reach)).bounds
        bounds = f'<bounds minlon="{west}" minlat="{south}" maxlon="{east}" maxlat="{north}"/>'
    path.write_text(
        "\n".join(['<?xml version="1.0"?>', '<osm version="0.6">', bounds, *elements, "</osm>"]), "utf-8"
    )
    return path


def opened(folder, features, reach=(-5000, -5000, 5000, 5000)):
    path = write_geojson(folder / "map.geojson", features, reach)
    return open_map(grid(), osm=path, allow_empty=True)


def cover_names(source, geobox, **options):
    """The cover at each sample."""
    layout = source.layout(geobox, **options)
    return NAMES[layout.covers][layout.regions]


def cover_at(source, x, y):
    return cover_names(source, grid(x, y, size=1))[0, 0]


TOWN = [
    (shapely.box(-50, -50, 250, 250), {"landuse": "farmland"}),
    (shapely.box(10, 10, 90, 90) - shapely.box(40, 40, 60, 60), {"natural": "water"}),
    (shapely.box(110, 10, 190, 60), {"landuse": "meadow", "barrier": "hedge"}),
    (
        shapely.Polygon([(20, 120), (45, 125), (42, 140), (17, 135)]),
        {"building": "house", "name": 'Café "A"'},
    ),
    (shapely.box(60, 120, 90, 150), {"highway": "pedestrian", "area": "yes"}),
    (shapely.LineString([(-50, 100), (80, 104), (250, 96)]), {"highway": "primary", "lanes": "4"}),
    (shapely.LineString([(100, -50), (100, 250)]), {"highway": "primary", "tunnel": "yes"}),
    (shapely.LineString([(120, 170), (190, 180)]), {"highway": "service", "surface": "gravel", "width": "6"}),
    (shapely.LineString(shapely.Point(150, 135).buffer(15).exterior), {"highway": "residential"}),
    (shapely.LineString(shapely.box(10, 160, 60, 190).exterior), {"natural": "tree_row"}),
    (shapely.LineString(shapely.box(110, 70, 190, 85).exterior), {"waterway": "riverbank"}),
    (shapely.Point(80, 175), {"natural": "tree"}),
]
