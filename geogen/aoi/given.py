"""The forms in which a user can give an area."""

from os import PathLike

from odc.geo.geobox import GeoBox

from geogen.core import lazy

type Vectors = str | PathLike[str] | lazy.GeoDataFrame | lazy.GeoSeries
type Raster = str | PathLike[str] | lazy.DataArray | lazy.Dataset | GeoBox
