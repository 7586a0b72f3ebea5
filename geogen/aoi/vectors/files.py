"""Open a vector file, archive or folder as layers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

from geogen.aoi.vectors.layer import Layer
from geogen.aoi.vectors.packing import opened, unpacked
from geogen.errors import InputError


@contextmanager
def open_layers(path: Path, chosen: str, option: str) -> Iterator[list[Layer]]:
    """Its layers that hold shapes, or the one named `chosen`. `option` is how the user gave the file."""
    from pyogrio.errors import DataLayerError, DataSourceError

    from geogen.aoi.vectors.gdal import gdal_layers

    with unpacked(path) as plain:
        try:
            if parts := _parquet_files(plain):
                from geogen.aoi.vectors.geoparquet import parquet_layer

                layers = [parquet_layer(parts)]
            else:
                layers = list(gdal_layers(plain, chosen))
            if chosen and not layers and (names := [layer.name for layer in gdal_layers(plain, "")]):
                raise InputError(f"{path} has no shapes in a layer '{chosen}'. It has {', '.join(names)}.")
            yield layers
        except (DataSourceError, DataLayerError, BadZipFile, ValueError, OSError) as error:
            cause = str(error).partition("; It might help")[0].replace(str(plain), path.name)
            what = (
                "is a folder with no shapefile"
                if path.is_dir()
                else "is cut short, damaged or of another kind"
            )
            raise InputError(
                f"{path} cannot be read as a vector file: it {what} ({cause.strip().rstrip('.')}). "
                f"Give {option} a whole file, such as GeoJSON, GeoPackage, GeoParquet or a shapefile."
            ) from error


def check_one(names: Sequence[str], path: Path, option: str) -> None:
    """Several layers of one file rarely mean the same thing, so the user must choose."""
    if len(names) > 1:
        raise InputError(
            f"{path} has shapes in several layers: {', '.join(names)}. "
            f'Choose one with {option}"{path}|layername={names[0]}".'
        )


def _parquet_files(path: Path) -> list[Path]:
    if path.is_dir():
        return sorted(path.rglob("*.*parquet"))
    with opened(path) as (content, _):
        return [path] if content.read(4) == b"PAR1" else []
