"""Which files make one scene."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from geogen.errors import InputError
from geogen.imagery.recognition.bands import recognise
from geogen.imagery.scene import Scene, SceneBand
from geogen.imagery.sentinel2.bands import SPECTRAL, band_id
from geogen.imagery.sentinel2.product import Product, find_date
from geogen.imagery.sources import Source

_PROCESSING = re.compile(
    r"r?\d0m?|m|(re)?(sampled?|projected|scaled)|clip(ped)?|crop(ped)?|cut|warp(ed)?|subset|copy|aoi|bands?|sr|l2a"
)
"""Words by which the files of one scene may differ."""
_WHEN = re.compile(
    r"(19|20)\d\d(\d{2,4})?|(jan|febr?)(uary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|(sept?|nov|dec)(ember)?"
    r"|oct(ober)?|spring|summer|autumn|fall|winter|before|after|pre|post|old|new|(t|d|doy|date|day)\d+"
)


@dataclass(frozen=True)
class BandFile:
    source: Source
    label: str
    home: Path
    """The local folder that an output named after it goes in."""
    product: tuple[Path, Product] | None

    @property
    def band(self) -> str:
        """FORCE has both NIR and BROADNIR."""
        return "BROADNIR" if self.label.upper() == "BROADNIR" else self.id

    @property
    def id(self) -> str:
        return band_id(self.label) or self.label

    @property
    def coarseness(self) -> tuple[bool, float, str]:
        metres = re.search(r"_(\d0)m$", self.source.stem)
        return *coarseness(self.source, self.id), metres[1] if metres else ""

    @property
    def family(self) -> str:
        """The file's name less the band and its resolution."""
        return self._without_band(self.source.stem).strip("_-. ")

    def words(self, with_folder: bool) -> frozenset[str]:
        """Those of its name that may tell one scene from another."""
        text = " ".join(map(self._without_band, (self.source.folder * with_folder, self.source.stem))).lower()
        return frozenset(word for word in re.findall(r"[^\W_]+", text) if not _PROCESSING.fullmatch(word))

    def _without_band(self, text: str) -> str:
        return re.sub(rf"(?i)(?<![^\W_]){re.escape(self.label)}(_\d0m)?(?![^\W_])[\W_]?", "", text)


def coarseness(source: Source, band: str | None) -> tuple[bool, float]:
    """Least for the measurement, where a product holds a band at several resolutions."""
    area = float(abs(source.grid.affine.determinant))
    enlarged = band in SPECTRAL and 1 < area < SPECTRAL[str(band)].metres ** 2 * 0.9
    return enlarged, area


def group_band_files(files: Sequence[BandFile], named: bool) -> list[list[BandFile]]:
    """One group for each acquisition and footprint, with each band once. The user may have `named` them."""
    groups: list[list[BandFile]] = []
    for alike in split(files, _acquisition):
        footprints: list[list[BandFile]] = []
        for file in alike:
            if match := next(
                (group for group in footprints if same_ground(group[0].source, file.source)), None
            ):
                match.append(file)
            else:
                footprints.append([file])
        for group in footprints:
            for part in [group] if named or group[0].product else _by_name(group):
                groups += _untangled(part, [lambda file: (file.home, file.source.folder), lambda f: f.family])
    return groups


def from_band_files(files: Sequence[BandFile], names: Sequence[str] | None) -> Scene:
    first = files[0]
    bands, tags = [], dict(first.source.tags)
    for file in files:
        info, nodata = replace(file.source.bands[0], name=file.label), file.source.nodata[0]
        if file.product:
            product = file.product[1]
            tags, nodata = tags | dict(product.tags), 0
            if file.id in SPECTRAL:
                offset = product.offsets[file.id] / product.quantification
                info = replace(info, scale=1 / product.quantification, offset=offset)
        bands.append(SceneBand(file.source, 0, replace(info, colour="undefined"), nodata))
    if len(files) == 1:
        name, stem = first.source.name, first.source.stem
    else:
        name = stem = first.family or first.source.folder or "scene"
    # Nothing is ever written into a product, whose manifest lists its files.
    beside = (first.product[0].parent if first.product else first.home) / stem
    return recognise(Scene(name, beside, tuple(bands), tags), names, all(file.product for file in files))


def from_stack(
    source: Source, beside: Path | None, names: Sequence[str] | None, step: str = ""
) -> list[Scene]:
    """One scene, unless its bands' names hold several dates, as Earth Engine's `toBands` makes them."""
    bands = [SceneBand(source, i, info, source.nodata[i]) for i, info in enumerate(source.bands)]
    days = [find_date({}, [band.info.name or ""]) for band in bands]
    parts = {step: bands}
    if names is None and all(days) and 1 < len(set(days)) <= len(bands) / 2:
        parts = {str(days[part[0].index]): part for part in split(bands, lambda band: days[band.index])}
    scenes = []
    for label, part in parts.items():
        tags = ({"ACQUISITION_DATE": label} if label else {}) | dict(source.tags)
        name = f"{source.name} ({label})" if label else source.name
        scenes.append(recognise(Scene(name, beside, tuple(part), tags, label), names))
    return scenes


def same_ground(one: Source, other: Source) -> bool:
    """Whether the grids run alike, and their edges differ by no more than one pixel of a coarser band."""
    fine, coarse = sorted((one.grid, other.grid), key=lambda grid: abs(grid.affine.determinant))
    if fine.crs != coarse.crs:
        return False
    relative = ~fine.affine @ coarse.affine
    corners = [relative @ corner for corner in ((0, 0), (coarse.width, 0), (0, coarse.height))]
    gaps = np.abs(np.subtract(corners, [(0, 0), (fine.width, 0), (0, fine.height)]))
    slack = relative.a if relative.a > 1.01 else 0.01
    near = 0.99 < min(relative.a, relative.e) < 50  # any coarser, and it is a table of angles or weather
    return bool(near and abs(relative.b) < 1e-6 and gaps.max() <= slack)


def split[T](items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    parts: dict[Hashable, list[T]] = {}
    for item in items:
        parts.setdefault(key(item), []).append(item)
    return list(parts.values())


def _acquisition(file: BandFile) -> Hashable:
    source = file.source
    return file.product[0] if file.product else find_date({}, [source.name, source.folder])


def _by_name(files: list[BandFile]) -> list[list[BandFile]]:
    """Files whose dates or names differ are of different scenes.

    A name may add a word that is no time, as in B08_fixed; and names that are all different say nothing.
    """
    days = [find_date(file.source.tags, []) for file in files]
    if all(days) and len(set(days)) > 1:
        return split(files, lambda file: find_date(file.source.tags, []))
    with_folder = len({file.source.folder for file in files}) > 1
    families = sorted(split(files, lambda file: file.words(with_folder)), key=len, reverse=True)

    def belong(one: list[BandFile], other: list[BandFile]) -> bool:
        ours, theirs = one[0].words(with_folder), other[0].words(with_folder)
        alike = ours <= theirs or theirs <= ours or len(families) == len(files)
        shared = {file.band for file in one} & {file.band for file in other}
        return alike and not shared and not any(map(_WHEN.fullmatch, ours ^ theirs))

    groups: list[list[BandFile]] = []
    for family in families:
        if group := next((group for group in groups if belong(group, family)), None):
            group += family
        else:
            groups.append(list(family))
    return [sorted(group, key=files.index) for group in groups]


def _untangled(files: list[BandFile], keys: list[Callable[[BandFile], Hashable]]) -> list[list[BandFile]]:
    """A band that comes twice at its finest means several scenes, told apart by the keys in turn."""
    by_band = [sorted(copies, key=lambda file: file.coarseness) for copies in split(files, lambda f: f.band)]
    twice = next((c for c in by_band if len(c) > 1 and c[0].coarseness == c[1].coarseness), None)
    if twice is None:
        return [[copies[0] for copies in by_band]]
    if not keys:
        raise InputError(
            f"{twice[0].source.name} and {twice[1].source.name} are both {twice[0].band} of one place. "
            "Name the files of one scene, each band once."
        )
    return [group for part in split(files, keys[0]) for group in _untangled(part, keys[1:])]
