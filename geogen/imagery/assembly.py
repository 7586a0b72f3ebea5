"""Which files make one scene, and what each of its bands is."""

import logging
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from geogen.errors import InputError
from geogen.imagery.scene import Scene, SceneBand
from geogen.imagery.sentinel2.bands import SPECTRAL, VISIBLE, assume_ids, band_id, is_layer
from geogen.imagery.sentinel2.product import Product, find_date
from geogen.imagery.sources import Source

log = logging.getLogger("geogen")
_COLOURS = dict(zip(VISIBLE, ("red", "green", "blue"), strict=True))


@dataclass(frozen=True)
class BandFile:
    source: Source
    label: str
    home: Path
    """The local folder that an output named after it goes in."""
    product: tuple[Path, Product] | None

    @property
    def band(self) -> str:
        return band_id(self.label) or self.label

    @property
    def coarseness(self) -> tuple[float, str]:
        """A product holds a band at several resolutions, and the finest is the measurement."""
        metres = re.search(r"_(\d0)m$", self.source.stem)
        return abs(self.source.grid.affine.determinant), metres[1] if metres else ""

    @property
    def family(self) -> str:
        """The file's name less the band and its resolution."""
        band = rf"(?<![^\W_]){re.escape(self.label)}(_\d0m)?(?![^\W_])[\W_]?"
        return re.sub(band, "", self.source.stem).strip("_-. ")


def group_band_files(files: Sequence[BandFile]) -> list[list[BandFile]]:
    """One group for each acquisition and footprint, with each band once."""
    groups: list[list[BandFile]] = []
    for alike in _split(files, _acquisition):
        footprints: list[list[BandFile]] = []
        for file in alike:
            if match := next(
                (group for group in footprints if _same_ground(group[0].source, file.source)), None
            ):
                match.append(file)
            else:
                footprints.append([file])
        for group in footprints:
            groups += _untangled(
                group, [lambda file: (file.home, file.source.folder), lambda file: file.family]
            )
    return groups


def from_band_files(files: Sequence[BandFile], names: Sequence[str] | None) -> Scene:
    first = files[0]
    bands, tags = [], dict(first.source.tags)
    for file in files:
        info, nodata = replace(file.source.bands[0], name=file.label), file.source.nodata[0]
        if file.product:
            product = file.product[1]
            tags, nodata = tags | dict(product.tags), 0
            if file.band in SPECTRAL:
                offset = product.offsets[file.band] / product.quantification
                info = replace(info, scale=1 / product.quantification, offset=offset)
        bands.append(SceneBand(file.source, 0, replace(info, colour="undefined"), None, nodata))
    if len(files) == 1:
        name, stem = first.source.name, first.source.stem
    else:
        name = stem = first.family or first.source.folder or "scene"
    # Nothing is ever written into a product, whose manifest lists its files.
    return _scene(name, (first.product[0].parent if first.product else first.home) / stem, bands, tags, names)


def from_stack(source: Source, beside: Path | None, names: Sequence[str] | None) -> Scene:
    bands = [SceneBand(source, i, info, None, source.nodata[i]) for i, info in enumerate(source.bands)]
    return _scene(source.name, beside, bands, source.tags, names)


def _scene(
    name: str,
    beside: Path | None,
    bands: list[SceneBand],
    tags: Mapping[str, str],
    names: Sequence[str] | None,
) -> Scene:
    infos = [band.info for band in bands]
    if names is not None:
        if len(names) not in (len(infos), sum(info.colour != "alpha" for info in infos)):
            raise InputError(
                f"--bands gives {len(names)} names, but {name} has {len(infos)} bands. "
                "Name every band in order, and pick from them with --only."
            )
        infos[: len(names)] = [replace(info, name=given) for info, given in zip(infos, names, strict=False)]
    infos = [replace(info, categorical=info.categorical or is_layer(info.name)) for info in infos]
    ids = [band_id(info.name) for info in infos]
    measured = [index for index, info in enumerate(infos) if not info.categorical]
    # One name on every band is an exporter's default, whatever it says.
    same_name = len(measured) > 1 and len({infos[index].name for index in measured}) == 1
    assumed = bool(measured) and (same_name or not any(ids[index] for index in measured))
    if assumed:
        for index, guess in zip(measured, assume_ids([infos[i].colour for i in measured]), strict=True):
            ids[index] = guess
        for index in measured[len(SPECTRAL) :]:
            infos[index] = replace(infos[index], categorical=True)
        _tell_assumption(name, [ids[index] for index in measured])
    elif set(VISIBLE) <= set(ids):
        colours = {ids.index(band): colour for band, colour in _COLOURS.items()}
        for index in measured:
            infos[index] = replace(infos[index], colour=colours.get(index, "undefined"))
    known = zip(bands, infos, ids, strict=True)
    return Scene(name, beside, tuple(replace(b, info=info, id=id_) for b, info, id_ in known), tags, assumed)


def _tell_assumption(name: str, ids: Sequence[str | None]) -> None:
    guess = f"assuming {', '.join(filter(None, ids))}" if any(ids) else "enlarging each band on its own"
    if len(ids) > len(SPECTRAL):
        guess += f", and that the layers after the {len(SPECTRAL)}th hold classes or quality"
    log.warning("%s has no usable band names: %s. Use --bands to name them.", name, guess)


def _acquisition(file: BandFile) -> Hashable:
    return file.product[0] if file.product else find_date({}, [file.source.name, file.source.folder])


def _same_ground(one: Source, other: Source) -> bool:
    """Whether the grids run alike, and their edges differ by no more than one pixel of a coarser band."""
    fine, coarse = sorted((one.grid, other.grid), key=lambda grid: abs(grid.affine.determinant))
    if fine.crs != coarse.crs:
        return False
    relative = ~fine.affine @ coarse.affine
    corners = [relative @ corner for corner in ((0, 0), (coarse.width, 0), (0, coarse.height))]
    gaps = np.abs(np.subtract(corners, [(0, 0), (fine.width, 0), (0, fine.height)]))
    slack = relative.a if relative.a > 1.01 else 0.01
    return bool(min(relative.a, relative.e) > 0.99 and abs(relative.b) < 1e-6 and gaps.max() <= slack)


def _untangled(files: list[BandFile], keys: list[Callable[[BandFile], Hashable]]) -> list[list[BandFile]]:
    """A band that comes twice at its finest means several scenes, told apart by the keys in turn."""
    by_band = [sorted(copies, key=lambda file: file.coarseness) for copies in _split(files, lambda f: f.band)]
    twice = next((c for c in by_band if len(c) > 1 and c[0].coarseness == c[1].coarseness), None)
    if twice is None:
        return [[copies[0] for copies in by_band]]
    if not keys:
        raise InputError(
            f"{twice[0].source.name} and {twice[1].source.name} are both {twice[0].band} of one place. "
            "Name the files of one scene, each band once."
        )
    return [group for part in _split(files, keys[0]) for group in _untangled(part, keys[1:])]


def _split(files: Iterable[BandFile], key: Callable[[BandFile], Hashable]) -> list[list[BandFile]]:
    parts: dict[Hashable, list[BandFile]] = {}
    for file in files:
        parts.setdefault(key(file), []).append(file)
    return list(parts.values())
