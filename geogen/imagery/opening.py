"""From what a user names (files, folders, zips, addresses, arrays) to scenes."""

import logging
import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePath, PurePosixPath

from geogen.core import lazy
from geogen.errors import InputError
from geogen.imagery.assembly import BandFile, from_band_files, from_stack, group_band_files
from geogen.imagery.scene import Scene
from geogen.imagery.sentinel2.bands import ORDER, band_id, band_in_file_name, split_names
from geogen.imagery.sentinel2.product import PRODUCT_XML, Product
from geogen.imagery.sources import FileSource, Source, WebSource

type SceneInput = str | os.PathLike[str] | lazy.DataArray | lazy.Dataset
type Names = str | Sequence[str]

RASTER_SUFFIXES = (".tif", ".tiff", ".jp2")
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
            scenes.append(from_stack(_array_source(item), None, names))
        elif re.match(r"(?i)\s*https?://", str(item)):
            files.append(WebSource(str(item).strip()))
        elif (path := _existing(item)).is_dir() or path.suffix.lower() == ".zip":
            scenes += _container_scenes(path, names)
        else:
            files.append(FileSource(path))
    return scenes + _file_scenes(files, names)


def _array_source(item: object) -> Source:
    if not (hasattr(item, "dims") and hasattr(item, "attrs")):
        raise InputError(
            f"A {type(item).__name__} is no scene. Give a path, an address, or an xarray array with its CRS."
        )
    from geogen.imagery.arrays import ArraySource

    return ArraySource(item)  # type: ignore[arg-type]


def _existing(name: str | os.PathLike[str]) -> Path:
    if "://" in str(name):
        scheme = str(name).partition("://")[0]
        raise InputError(f"{scheme}:// addresses are not read. Give an https address, or download the scene.")
    path = Path(os.path.normpath(Path(name).expanduser().absolute()))
    if not str(name).strip() or not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for long names)
        raise InputError(f"There is no file or folder '{name}'. Check the scene's path.")
    return path.parent if PRODUCT_XML.fullmatch(path.name) or path.name == "manifest.safe" else path


def _file_scenes(sources: list[Source], names: list[str] | None) -> list[Scene]:
    """Files named one by one: stacks are scenes, and band files join in the order given."""
    if names and len(names) == len(sources) > 1 and all(len(source.bands) == 1 for source in sources):
        labels: Sequence[str | None] = names
    else:
        labels = [_band_label(source) for source in sources]
    scenes, band_files = [], []
    for source, label in zip(sources, labels, strict=True):
        home = source.path.parent if source.path else Path.cwd()
        if label is None:
            scenes.append(from_stack(source, home / source.stem, names))
        else:
            band_files.append(BandFile(source, label, home, _product_above(source.path)))
    return scenes + [from_band_files(group, names) for group in group_band_files(band_files)]


def _container_scenes(path: Path, names: list[str] | None) -> list[Scene]:
    """A folder's or zip's band files, at any depth; or, if it has none, each raster at its top."""
    members = [
        member
        for member in sorted(_members(path))
        if member.suffix.lower() in RASTER_SUFFIXES
        and not any(p.startswith((".", "__")) for p in member.parts)
    ]
    named = [member for member in members if band_in_file_name(member.stem)]
    band_files, stacks = [], []
    for member in named or [member for member in members if len(member.parts) == 1 or path.is_file()]:
        source = FileSource(path / member) if path.is_dir() else FileSource(path, str(member))
        if source.tags.get("GENERATED") == "yes":  # the result of an earlier run
            continue
        home = (path / member).parent if path.is_dir() else path.parent
        if label := _band_label(source):
            product = _product_above(source.path) if path.is_dir() else _product_in_zip(path, member)
            band_files.append(BandFile(source, label, home, product))
        else:
            stacks.append(from_stack(source, home / source.stem, names))
    band_files.sort(key=lambda file: ORDER.index(str(band_id(file.label))))
    scenes = [from_band_files(group, names) for group in group_band_files(band_files)] + stacks
    if not scenes:
        raise InputError(
            f"{path.name} holds no GeoTIFF or JPEG 2000 bands. "
            "Give a folder with files such as B04.tif, or a product that was downloaded whole."
        )
    others = [member.name for member in members if member not in named]
    if named and others and not any(file.product for file in band_files):
        log.info("Left out of %s, for naming no band: %s.", path.name, ", ".join(others[:8]))
    if len(scenes) == 1 and not stacks:
        stem = re.sub(r"(?i)(\.SAFE)?(\.zip)?$", "", path.name)
        return [replace(scenes[0], name=path.name, beside=path.parent / stem)]
    return scenes


def _members(path: Path) -> Iterator[PurePosixPath]:
    if path.is_dir():
        return (
            PurePosixPath(file.relative_to(path).as_posix()) for file in path.rglob("*.*") if file.is_file()
        )
    with _archive(path) as archive:
        return map(PurePosixPath, archive.namelist())


def _archive(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except (zipfile.BadZipFile, OSError) as error:
        raise InputError(f"{path.name} is cut short or damaged ({error}). Download it again.") from error


def _band_label(source: Source) -> str | None:
    """The name of the band that a file holds, if it holds just one and says which."""
    if len(source.bands) != 1:
        return None
    described = source.bands[0].name
    return described if band_id(described) else band_in_file_name(source.stem)


def _is_original(image: PurePath) -> bool:
    """A converted copy that merely lies beside the XML may have had its offset taken off already."""
    return image.suffix.lower() == ".jp2" or "GRANULE" in image.parts


def _product_above(path: Path | None) -> tuple[Path, Product] | None:
    """The folder and XML of the product that the image belongs to."""
    if path is None or not _is_original(path):
        return None
    for folder in path.parents[:5]:
        for xml in folder.glob("MTD_MSIL*.xml"):
            return folder, Product.parse(xml.read_bytes(), xml.name)
    return None


def _product_in_zip(path: Path, member: PurePosixPath) -> tuple[Path, Product] | None:
    with _archive(path) as archive:
        for xml in map(PurePosixPath, archive.namelist()):
            if PRODUCT_XML.fullmatch(xml.name) and xml.parent in member.parents and _is_original(member):
                return path.with_name(xml.parent.name or path.name), Product.parse(
                    archive.read(str(xml)), xml.name
                )
    return None
