"""The kinds of file that hold labels."""

from collections.abc import Iterable
from pathlib import Path

from geogen.core.files import check_output, check_raster
from geogen.core.formats import format_of
from geogen.errors import OutputError

VECTOR_DRIVERS = {
    ".gpkg": "GPKG",
    ".geojson": "GeoJSON",
    ".json": "GeoJSON",
    ".fgb": "FlatGeobuf",
    ".shp": "ESRI Shapefile",
    ".parquet": "Parquet",
    ".geoparquet": "Parquet",
}


def label_files(
    labels: str | Path | None, *, overwrite: bool, inputs: Iterable[object]
) -> tuple[Path | None, Path | None]:
    """`labels` as a raster's path or else as a vector file's, once it is known that it may be written."""
    if labels is None:
        return None, None
    if Path(labels).suffix.lower() in VECTOR_DRIVERS:
        return None, check_output(labels, overwrite=overwrite, inputs=inputs)
    if format_of(labels) is None:
        raise OutputError(
            f"--labels cannot write {Path(labels).name}. End the name in .tif or .png for a raster, "
            "or in .gpkg, .geojson, .fgb, .shp or .parquet for features."
        )
    return check_raster(labels, overwrite=overwrite, inputs=inputs, classes=True), None
