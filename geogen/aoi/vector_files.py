"""Opening a vector file with pyogrio, for areas and for maps."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from geogen.errors import InputError


@contextmanager
def reading_vectors(path: Path, problem: str, next_step: str) -> Iterator[str]:
    """Gives the name to open `path` by, and turns GDAL's failure into an `InputError`."""
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        with warnings.catch_warnings(action="ignore"):  # GDAL remarks on repeated ids, heights and open rings
            yield _gdal_name(path)
    except (DataSourceError, DataLayerError, UnicodeDecodeError, zipfile.BadZipFile, EOFError) as error:
        cause = str(error).partition("; It might help")[0].strip().rstrip(".")
        raise InputError(f"{path} {problem} ({cause}). {next_step}") from error


def _gdal_name(path: Path) -> str:
    if path.suffix.lower() == ".shp":
        # GDAL reads the lost shapes of a cut shapefile as empty ones. Its header gives its length, in words.
        with path.open("rb") as file:
            if 2 * int.from_bytes(file.read(28)[24:]) > path.stat().st_size:
                raise EOFError("it is cut short")
    if path.suffix.lower() == ".zip":
        # GDAL looks only at the top of an archive, and people zip the folder.
        with zipfile.ZipFile(path) as archive:
            members = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
        folders = {name.rpartition("/")[0] for name in members if name.lower().endswith(".shp")}
        if len(folders) == 1:
            return f"/vsizip/{path.absolute().as_posix()}/{folders.pop()}"
    # pyogrio would read these signs as parts of a URL, but hands GDAL's virtual paths on untouched.
    return f"/vsisubfile/0,{path}" if re.search("[!;]", str(path)) else str(path)
