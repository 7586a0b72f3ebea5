"""Everything on disk that an input reads: through VRTs at any depth, folders, archives and containers."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from geogen.core.formats import sidecars

_VRT_ROOTS = (b"<VRTDataset", b"<OGRVRTDataSource", b"<GDALTileIndexDataset")
_VRT_SOURCES = {"sourcefilename", "sourcedataset", "srcdatasource", "indexdataset"}
_INDEXES = (".gti.gpkg", ".gti.fgb", ".gdalg.json")
"""They name their rasters in a table or a command line."""
_PREFIX = re.compile(r"/vsi\w+/|[\w+]+://|\w{2,}:(?:\d+:)?|[{\"]")
"""What GDAL's names put before a path: /vsizip/{, vrt://, NETCDF:", GTIFF_DIR:1:"""
_PATH_END = re.compile(r"[/\\:\"}?!|]|$")
_WEB = re.compile(r"(?:https?|ftp|s3|gs|az)://|^/vsi(?:curl|s3|gs|az)")


def paths_read(inputs: Iterable[object], out: Path) -> Iterator[Path]:
    """The files and folders that exist and that `inputs` read, each once.

    An input is a name as GDAL takes it, an xarray object, or a list of them; anything else reads nothing.
    A tile index is taken to read `out` if it holds that file's name.
    """
    waiting, seen = [path for name in _names(inputs) for path in _located(name, Path())], set()
    while waiting:
        path = waiting.pop()
        if path.resolve() in seen:
            continue
        seen.add(path.resolve())
        yield path
        with suppress(OSError, ElementTree.ParseError):  # whoever opens the input says what is wrong with it
            waiting += _named_by(path, out)


def _names(inputs: Iterable[object]) -> Iterator[str]:
    for each in inputs:
        if isinstance(each, str | os.PathLike):
            yield os.fspath(each).partition("|layername=")[0]
        elif isinstance(each, list | tuple):
            yield from _names(each)
        elif isinstance(encoding := getattr(each, "encoding", None), dict):
            yield from _names([encoding.get("source"), *getattr(each, "data_vars", {}).values()])


def _located(name: str, folder: Path) -> list[Path]:
    """The file itself or, for a name inside an archive or container, the one that holds it."""
    if (path := folder / os.path.expanduser(name)).exists():  # noqa: PTH111  (pathlib's raises for "~x.tif")
        return [path]
    if _WEB.search(name) or not _PREFIX.match(name):
        return []
    name = unquote(name) if name.startswith("file:") else name
    while prefix := _PREFIX.match(name):
        name = name[prefix.end() :]
    starts = (folder / name[: end.start()] for end in _PATH_END.finditer(name, 1))
    return list(filter(Path.exists, starts))[-1:]


def _named_by(path: Path, out: Path) -> list[Path]:
    if path.is_dir():
        return [each for each in path.rglob("*") if each.is_symlink() or each.suffix.lower() == ".vrt"]
    if not path.is_file():  # reading a pipe would empty it
        return []
    if path.name.lower().endswith(_INDEXES):
        return [out] if out.exists() and os.fsencode(out.name) in path.read_bytes() else []
    found = list(filter(Path.exists, sidecars(path)))
    with path.open("rb") as file:
        head = file.read(4096)
    if any(root in head for root in _VRT_ROOTS):
        for element in ElementTree.parse(path).iter():
            if element.text and (
                element.tag.lower() in _VRT_SOURCES or "filename" in element.get("name", "")
            ):
                flags = {key.lower(): value for key, value in element.items()}
                from_here = flags.get("relativetovrt", "0") != "0"
                folders = (path.parent, path.resolve().parent) if from_here else (Path(),)
                found += [each for folder in folders for each in _located(element.text.strip(), folder)]
    return found
