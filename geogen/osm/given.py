"""The forms in which a user can give a map."""

from os import PathLike

from geogen.core import lazy

type Osm = str | PathLike[str] | lazy.GeoDataFrame
