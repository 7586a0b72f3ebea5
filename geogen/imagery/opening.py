"""From what a user names (files, folders, zips, addresses, arrays) to scenes."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path

from geogen.core import lazy
from geogen.errors import InputError
from geogen.imagery.assembly import BandFile, from_band_files, from_stack, group_band_files
from geogen.imagery.containers import container_scenes
from geogen.imagery.folders import band_label, folder_scenes, product_above
from geogen.imagery.scene import Scene
from geogen.imagery.sentinel2.bands import split_names
from geogen.imagery.sentinel2.product import PRODUCT_XML
from geogen.imagery.sources import FileSource, Source
from geogen.imagery.variables import is_container

type SceneInput = str | os.PathLike[str] | lazy.DataArray | lazy.Dataset
type Names = str | Sequence[str]

_VARIABLE = re.compile(r'(?i)(?:netcdf|zarr):"?(?P<file>.+?)"?:(?P<name>[^":\\]+)')
"""One variable of a container, as GDAL and QGIS name it."""
_HEADERS = {".dim": (".data",), ".hdr": ("", ".img", ".dat", ".bsq", ".bil", ".bip")}
"""SNAP's and ENVI's, and the endings of the pixels that lie beside them."""
log = logging.getLogger("geogen")


def open_scene(given: SceneInput | Sequence[SceneInput], bands: Names | None = None) -> Scene:
    """The one scene that `given` holds."""
    first, *others = open_scenes(given, bands)
    if others:
        raise InputError(f"{first.name} and {others[0].name} are separate scenes. Give only one.")
    return first


def open_scenes(given: SceneInput | Sequence[SceneInput], bands: Names | None = None) -> list[Scene]:
    """Every scene in the inputs. `bands` names each scene's bands, in place of what its files say."""
    names = None if bands is None else split_names(bands, "--bands")
    items = given if isinstance(given, list | tuple) else [given]
    if not items:
        raise InputError("No scene was given. Name a file, a folder or a .SAFE product.")
    scenes: list[Scene] = []
    files: list[Source] = []
    for item in items:
        if not isinstance(item, str | os.PathLike):
            scenes += _array_scenes(item, names)
        elif re.match(r"(?i)\s*https?://", str(item)):
            from geogen.imagery.remote import WebFile, WebSource

            files.append(WebSource(WebFile(str(item).strip())))
        elif variable := _VARIABLE.fullmatch(str(item)):
            scenes += container_scenes(_existing(variable["file"]), names, variable["name"])
        elif is_container(path := _existing(item)):
            scenes += container_scenes(path, names)
        elif path.is_dir() or path.suffix.lower() == ".zip":
            scenes += folder_scenes(path, names)
        else:
            files.append(FileSource(path))
    scenes += _file_scenes(files, names)
    tell(scenes, [scene.remarks for scene in scenes])
    return scenes


def tell(scenes: Sequence[Scene], remarks: Sequence[Sequence[str]]) -> None:
    """Each remark once, with the scenes that it holds for."""
    for remark in dict.fromkeys(remark for each in remarks for remark in each):
        first, *others = (scene.name for scene, each in zip(scenes, remarks, strict=True) if remark in each)
        log.warning(f"{first}{f' and {len(others)} more' if others else ''}: {remark}")


def _array_scenes(item: object, names: list[str] | None) -> list[Scene]:
    if not (hasattr(item, "dims") and hasattr(item, "attrs")):
        raise InputError(
            f"A {type(item).__name__} is no scene. Give a path, an address, or an xarray array with its CRS."
        )
    from geogen.imagery.arrays import array_sources

    sources = array_sources(item)  # type: ignore[arg-type]
    return [scene for step, source in sources.items() for scene in from_stack(source, None, names, step)]


def _existing(name: str | os.PathLike[str]) -> Path:
    if "://" in str(name):
        scheme = str(name).partition("://")[0]
        raise InputError(f"{scheme}:// addresses are not read. Give an https address, or download the scene.")
    path = Path(os.path.normpath(Path(name).expanduser().absolute()))
    if not str(name).strip() or not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for long names)
        raise InputError(f"There is no file or folder '{name}'. Check the scene's path.")
    if endings := _HEADERS.get(path.suffix.lower()):
        if not (pixels := next(filter(Path.exists, map(path.with_suffix, endings)), None)):
            raise InputError(
                f"{path.name} is only a header, and its pixels are not beside it. Copy them too."
            )
        return pixels
    tops = ("manifest.safe", ".zmetadata", ".zgroup", "zarr.json")
    return path.parent if PRODUCT_XML.fullmatch(path.name) or path.name in tops else path


def _file_scenes(sources: list[Source], names: list[str] | None) -> list[Scene]:
    """Files named one by one: stacks are scenes, and band files join in the order given."""
    if names and len(names) == len(sources) > 1 and all(len(source.bands) == 1 for source in sources):
        labels: Sequence[str | None] = names
    else:
        labels = [band_label(source) for source in sources]
    scenes, band_files = list[Scene](), []
    for source, label in zip(sources, labels, strict=True):
        home = source.path.parent if source.path else Path.cwd()
        if label is None:
            scenes += from_stack(source, home / source.stem, names)
        else:
            band_files.append(BandFile(source, label, home, product_above(source.path)))
    return scenes + [from_band_files(group, names) for group in group_band_files(band_files, labels is names)]
