"""Classes of slow-loading libraries, for annotations. Each is imported only when somebody asks for it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from geopandas import GeoDataFrame, GeoSeries
    from xarray import DataArray, Dataset

__all__ = ["DataArray", "Dataset", "GeoDataFrame", "GeoSeries"]


def __getattr__(name: str) -> type:
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module("geopandas" if name.startswith("Geo") else "xarray"), name)
