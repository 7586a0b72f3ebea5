"""The raster formats that an extension picks, and the files that go with a file of each kind."""

from pathlib import Path

FORMATS = {
    **dict.fromkeys((".tif", ".tiff", ".gtiff", ".geotiff", ""), "GeoTIFF"),
    ".png": "PNG",
    **dict.fromkeys((".jpg", ".jpeg"), "JPEG"),
    ".mbtiles": "MBTiles",
    ".pmtiles": "PMTiles",
    ".nc": "NetCDF",
    ".zarr": "Zarr",
}
TILES = ("MBTiles", "PMTiles")
WORLD_FILES = {"PNG": ".pgw", "JPEG": ".jgw"}
ZARR_INDEX = ".zmetadata"

_GDAL_SIDECARS = (".aux.xml", ".ovr", ".msk")
_SQLITE_JOURNALS = ("-wal", "-shm", "-journal")
_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx")


def format_of(path: str | Path) -> str | None:
    return FORMATS.get(Path(path).suffix.lower())


def sidecars(path: Path) -> list[Path]:
    """The files that GDAL would read as part of this one, whether or not they exist."""
    kind, suffix = format_of(path), path.suffix.lower()
    endings = (_GDAL_SIDECARS if kind else ()) + (_SQLITE_JOURNALS if suffix in (".mbtiles", ".gpkg") else ())
    twins = [WORLD_FILES[kind]] if kind in WORLD_FILES else _SHAPEFILE_PARTS if suffix == ".shp" else ()
    return [*(Path(f"{path}{ending}") for ending in endings), *map(path.with_suffix, twins)]


def spread_of(image: Path) -> Path:
    """Where the spread of several samples goes. A picture cannot hold its values."""
    suffix = ".tif" if format_of(image) in (*WORLD_FILES, *TILES) else image.suffix
    return image.with_name(f"{image.stem}_spread{suffix}")
