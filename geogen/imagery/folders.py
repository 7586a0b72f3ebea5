"""The scenes in a folder or a zip: band files, stacks, products and containers, at any depth."""

import logging
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePath, PurePosixPath

from geogen.errors import InputError
from geogen.imagery.assembly import BandFile, from_band_files, from_stack, group_band_files, same_ground
from geogen.imagery.containers import container_scenes
from geogen.imagery.scene import Scene
from geogen.imagery.sentinel2.bands import ORDER, band_id, band_in_file_name, is_layer
from geogen.imagery.sentinel2.product import PRODUCT_XML, Product
from geogen.imagery.sources import FileSource, Source, is_generated
from geogen.imagery.variables import is_container

RASTER_SUFFIXES = (".tif", ".tiff", ".jp2", ".img", ".bsq", ".bil", ".bip")
_PRODUCT_FOLDER = re.compile(r"(?i)GRANULE|.*\.(SAFE|data)")
_PRODUCT_ZIP = re.compile(r"(?i).*(MSIL(1C|2A).*|\.SAFE)\.zip")
log = logging.getLogger("geogen")


def folder_scenes(path: Path, names: Sequence[str] | None) -> list[Scene]:
    members = sorted(_members(path))
    scenes = _raster_scenes(path, [m for m in members if m.suffix.lower() in RASTER_SUFFIXES], names)
    if len(scenes) == 1 and band_label(scenes[0].sources[0]):
        stem = re.sub(r"(?i)(\.SAFE|\.data)?(\.zip)?$", "", path.name)
        scenes = [replace(scenes[0], name=path.name, beside=path.parent / stem)]
    for member in (path / member for member in members if path.is_dir()):
        if is_container(member):
            scenes += container_scenes(member, names)
        elif _PRODUCT_ZIP.fullmatch(member.name) and not _is_unpacked(member):
            scenes += folder_scenes(member, names)
    if not scenes:
        raise InputError(
            f"{path.name} holds no GeoTIFF, JPEG 2000, ENVI, NetCDF or Zarr raster. "
            "Give a folder with files such as B04.tif, or a product that was downloaded whole."
        )
    # The results of an earlier run lie beside their inputs.
    return [scene for scene in scenes if not is_generated(scene.tags)] or scenes


def _raster_scenes(path: Path, members: list[PurePosixPath], names: Sequence[str] | None) -> list[Scene]:
    band_files, others, left_out = list[BandFile](), list[tuple[FileSource, Path]](), list[str]()
    has_bands = any(band_in_file_name(member.stem) for member in members)
    for member in members:
        named = band_in_file_name(member.stem)
        if has_bands and not named and any(map(_PRODUCT_FOLDER.fullmatch, (path.name, *member.parent.parts))):
            continue
        try:
            source = FileSource(path / member) if path.is_dir() else FileSource(path, str(member))
        except InputError:
            if named or not has_bands:
                raise
            log.warning(f"Left out of {path.name}, since it names no band and cannot be read: {member.name}.")
            continue
        home = (path / member).parent if path.is_dir() else path.parent
        if (label := band_label(source)) and not is_generated(source.tags):
            product = product_above(source.path) if path.is_dir() else _product_in_zip(path, member)
            band_files.append(BandFile(source, label, home, product))
        else:
            others.append((source, home))
    band_files.sort(key=lambda file: ORDER.index(file.id))
    scenes = [from_band_files(group, names) for group in group_band_files(band_files, named=False)]
    real = [(source, home) for source, home in others if not is_generated(source.tags)]
    stacks = [source for source, _ in real if len(source.bands) > 1 and source.dtypes[0] != "uint8"]
    leaders = [scene.sources[0] for scene in scenes] + stacks
    for source, home in real if scenes or real else others:
        if source not in stacks and _accompanies(source, leaders, bool(scenes)):
            left_out.append(source.name)
        else:
            scenes += from_stack(source, home / source.stem, names)
    if left_out:
        listed = ", ".join(left_out[:8]) + (f" and {len(left_out) - 8} more" if left_out[8:] else "")
        log.warning(f"Left out of {path.name}, as a scene's previews or further layers: {listed}.")
    return scenes


def _accompanies(source: Source, leaders: Sequence[Source], among_band_files: bool) -> bool:
    """Whether a single band or 8-bit picture is a mask, preview or the like of one of these scenes."""
    if not (among_band_files or is_layer(source.stem)):
        return False
    return any(same_ground(leader, source) or (leader.grid.crs and not source.grid.crs) for leader in leaders)


def _is_unpacked(archive: Path) -> bool:
    return any(archive.with_suffix(suffix).is_dir() for suffix in ("", ".SAFE"))


def _members(path: Path) -> Iterator[PurePosixPath]:
    """Its files and Zarr stores, but none that are hidden."""
    if not path.is_dir():
        with _archive(path) as archive:
            names = map(PurePosixPath, archive.namelist())
        yield from (name for name in names if not any(part.startswith((".", "__")) for part in name.parts))
        return
    for folder, folders, files in path.walk():
        folders[:] = [name for name in folders if not name.startswith((".", "__"))]
        stores = [name for name in folders if is_container(folder / name)]
        folders[:] = [name for name in folders if name not in stores]
        for name in (*files, *stores):
            if not name.startswith((".", "__")):
                yield PurePosixPath((folder / name).relative_to(path).as_posix())


def _archive(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except (zipfile.BadZipFile, OSError) as error:
        raise InputError(f"{path.name} is cut short or damaged ({error}). Download it again.") from error


def band_label(source: Source) -> str | None:
    """The name of the band that a file holds, if it holds just one and says which."""
    # Copernicus Browser can add its mask as a second band, and gdalwarp an alpha band.
    with_mask = len(source.bands) == 2 and (source.bands[1].colour == "alpha" or "(Raw)" in source.name)
    if len(source.bands) != 1 and not with_mask:
        return None
    described = source.bands[0].name
    if described and band_id(described) and not is_layer(source.stem):
        return described
    return band_in_file_name(source.stem)


def _is_original(image: PurePath) -> bool:
    """A converted copy that merely lies beside the XML may have had its offset taken off already."""
    return image.suffix.lower() == ".jp2" or "GRANULE" in image.parts


def product_above(path: Path | None) -> tuple[Path, Product] | None:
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
