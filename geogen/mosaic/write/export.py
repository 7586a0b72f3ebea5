"""From the finished GeoTIFF to the format that an output's extension picks."""

import shutil
from collections.abc import Callable
from pathlib import Path

from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioIOError

from geogen.core.formats import TILES, format_of
from geogen.core.progress import Progress
from geogen.errors import OutputError
from geogen.mosaic.job import Raster
from geogen.mosaic.write.drafts import Draft
from geogen.mosaic.write.pictures import LONGEST_SIDES, write_jpeg, write_png
from geogen.mosaic.write.pyramid import levels_of, write_pyramid
from geogen.mosaic.write.sidecars import write_sidecars
from geogen.mosaic.write.variables import write_netcdf, write_zarr


def _write_geotiff(draft: Draft, path: Path, progress: Progress) -> None:
    write_sidecars(draft.raster, draft.path.replace(path))


_WRITERS: dict[str | None, Callable[[Draft, Path, Progress], None]] = {
    "GeoTIFF": _write_geotiff,
    "PNG": write_png,
    "JPEG": write_jpeg,
    "MBTiles": write_pyramid,
    "PMTiles": write_pyramid,
    "NetCDF": write_netcdf,
    "Zarr": write_zarr,
}


def check_format(raster: Raster, out: str | Path) -> None:
    """Refuse, before any work, a raster that the format of `out` cannot hold."""
    kind, grid, reason = format_of(out), raster.grid, None
    if kind in LONGEST_SIDES and max(grid.shape) > LONGEST_SIDES[kind]:
        reason = f"holds at most {LONGEST_SIDES[kind]:,} px a side, and this result has {max(grid.shape):,}"
    elif kind in (*LONGEST_SIDES, *TILES) and raster.bands[1:] and all(b.categorical for b in raster.bands):
        reason = "cannot hold several bands of classes"
    elif kind in ("NetCDF", "Zarr") and not grid.axis_aligned:
        reason = "has one coordinate for each row and column, and this grid is rotated"
    elif kind in ("NetCDF", "Zarr", *TILES) and grid.crs is None:
        reason = "needs a place on Earth, and this result has no CRS"
    elif kind in TILES:
        levels_of(grid)
    if reason:
        raise OutputError(f"{kind} {reason}. Give {Path(out).name} the ending .tif.")


def export(draft: Draft, out: Path, progress: Progress) -> Path:
    """The file or folder to publish as `out`, with its sidecars, in a new folder beside the draft."""
    folder = draft.path.with_name("export")
    shutil.rmtree(folder, ignore_errors=True)
    path = folder / "result" / out.name
    path.parent.mkdir(parents=True)
    try:
        _WRITERS[format_of(out)](draft, path, progress)
    except BaseException as error:
        shutil.rmtree(folder, ignore_errors=True)  # on a full disk, this gives the room back
        if isinstance(error, CPLE_BaseError | RasterioIOError | SystemError):  # the last if GDAL is mute
            raise OutputError(
                f"Cannot write {out}: {str(error).rstrip('.')}. Check the disk, and run the command again."
            ) from error
        raise
    return path
