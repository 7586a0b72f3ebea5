"""Sentinel-2's bands, and the many names that they go by."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from geogen.errors import InputError


class Sentinel2Band(NamedTuple):
    metres: int
    nanometres: int
    names: tuple[str, ...]
    """Common names. The first is Earth Search's asset key."""


SPECTRAL = {
    "B01": Sentinel2Band(60, 443, ("coastal", "aerosol", "aerosols", "coastalaerosol")),
    "B02": Sentinel2Band(10, 490, ("blue",)),
    "B03": Sentinel2Band(10, 560, ("green",)),
    "B04": Sentinel2Band(10, 665, ("red",)),
    "B05": Sentinel2Band(20, 705, ("rededge1", "re1", "rededge070", "rededge071")),
    "B06": Sentinel2Band(20, 740, ("rededge2", "re2", "rededge074", "rededge075")),
    "B07": Sentinel2Band(20, 783, ("rededge3", "re3", "rededge078")),
    "B08": Sentinel2Band(
        10, 842, ("nir", "nir1", "nearinfrared", "nearir", "broadnir", "nirbroad", "nirwide")
    ),
    "B8A": Sentinel2Band(20, 865, ("nir08", "nir2", "narrownir", "nirnarrow", "rededge4", "re4")),
    "B09": Sentinel2Band(60, 945, ("nir09", "watervapour", "watervapor")),
    "B10": Sentinel2Band(60, 1375, ("cirrus",)),
    "B11": Sentinel2Band(20, 1610, ("swir16", "swir1")),
    "B12": Sentinel2Band(20, 2190, ("swir22", "swir2", "swir3")),
}
"""In wavelength order, which is also the order of `band_id` in a product's XML."""
LEVEL_2A = tuple(band for band in SPECTRAL if band != "B10")
CLASSES = "SCL"
ORDER = (*SPECTRAL, CLASSES)
VISIBLE = ("B04", "B03", "B02")
COLOURS = dict(zip(VISIBLE, ("red", "green", "blue"), strict=True))

_COMMON = {name: band for band, facts in SPECTRAL.items() for name in facts.names}
_COMMON["sceneclassification"] = CLASSES
_DISPLACED = {**dict.fromkeys(("broadnir", "nirbroad", "nirwide"), ("nir", "B8A")), "swir3": ("swir2", "B11")}
"""Names beside which another means a different band, as in FORCE and Digital Earth Australia."""


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z0-9])({pattern})(?![a-z0-9])", re.IGNORECASE)


_CODE = _words(r"b0?8a|b0?[1-9]|b1[0-2]|scl")
_ABOUT_A_BAND = _words(
    r"msk|tci|zenith|azimuth|angles?|footprint|ratio|index|count|std(dev)?|diff|optical|fraction"
)
_LAYER = _words(
    r"scl|qa\d*|qai|msk|cld(prb)?|snw(prb)?|cl[mp]|aot|wvp|flags?|fmask|datamask|alpha"
    # Plain words count only at the end, since "cloud-free composite" names a picture.
    r"|((cloud)?mask|quality|class(es|ification)?|labels?|land_?cover|clouds?|probability)$"
)
_AFTER_A_NAME = re.compile(r"(?i)\d\d+|band|mean|median|mosaic|composite|sr|clip(ped)?|crop(ped)?|raw")
_WITHOUT = _words(r"no|non|without|less|minus|masked|free|removed?")
_INDEX = _words(r"[gm]?nd[a-z]{1,3}i|ndre\d?|nbr2?|nd|bsi")
_SIGNED = _words(r"[a-z]{0,2}savi2?|evi2?|dnbr|arvi|vari|diff(erence)?|change|anomaly|dem|elevation|vv|vh")


def band_id(name: str | None) -> str | None:
    """ "B04" for B4, b04, red, B04_10m, red_median and the like, "SCL" for the classes, else None."""
    label = name or ""
    if _ABOUT_A_BAND.search(label) or is_index(label) or is_signed(label):
        return None
    found: set[str | None] = {_from_code(code) for code in _CODE.findall(label)} or set(_common_names(label))
    return found.pop() if len(found) == 1 else None  # "B8/B4" is no band


def band_ids(names: Sequence[str | None]) -> list[str | None]:
    """As `band_id`, for the names of one scene, which can settle each other's meaning."""
    plain = [re.sub(r"[\W_]|^nbart?", "", (name or "").lower()) for name in names]
    moved = dict(_DISPLACED[word] for word in plain if word in _DISPLACED)
    return [moved.get(word) or band_id(name) for name, word in zip(names, plain, strict=True)]


def has_code(name: str | None) -> bool:
    """Whether it names a band by number, and so in the terms of one sensor."""
    return bool(_CODE.search(name or ""))


def is_layer(name: str | None) -> bool:
    """Whether the name is that of classes, flags or quality, which must never be interpolated."""
    return bool(_LAYER.search(name or "")) and not _WITHOUT.search(name or "")


def is_index(name: str | None) -> bool:
    """Whether the name is that of a normalised difference, which lies within ±1."""
    return bool(_INDEX.search(name or ""))


def is_signed(name: str | None) -> bool:
    """Whether the name is that of another quantity that may be negative."""
    return bool(_SIGNED.search(name or ""))


def band_in_file_name(stem: str) -> str | None:
    """The band's name as the file spells it: a code anywhere, or a common name at the end."""
    if codes := _CODE.findall(stem):
        before, _, after = stem.rpartition(codes[-1])
        beside = " ".join([*re.findall(r"[^\W_]+", before)[-2:], after])  # MSK_DETFOO_B04, view_zenith_B4
        derived = is_index(after) or (len(codes) > 1 and is_index(stem))
        return None if _ABOUT_A_BAND.search(beside) or is_layer(after) or derived else codes[-1]
    words = re.findall(r"[^\W_]+", re.sub(r"[\W_]\d0m$", "", stem))
    while words and _AFTER_A_NAME.fullmatch(words[-1]):
        words.pop()
    endings = ("_".join(words[start:]) for start in range(len(words)))
    return next((ending for ending in endings if ending.lower().replace("_", "") in _COMMON), None)


def split_names(names: str | Iterable[str | int], option: str) -> list[str]:
    """The names in a list, or in text with commas, semicolons or spaces between them."""
    text = names if isinstance(names, str) else ",".join(map(str, names)) + ","
    parts = re.split(r"[,;]" if re.search(r"[,;]", text) else r"\s", text)
    found = [name for part in parts if (name := part.strip(" \t\r\n'\"[]"))]
    if not found:
        raise InputError(f"{option} names no band. Give names such as B04,B03,B02,B08.")
    meanings = [band or name.lower() for band, name in zip(band_ids(found), found, strict=True)]
    for name, meaning in zip(found, meanings, strict=True):
        if meanings.count(meaning) > 1:
            raise InputError(f"{option} names the band {name} twice. Name each band once.")
    return found


def _from_code(code: str) -> str:
    return CLASSES if code.upper() == CLASSES else f"B{code.upper()[1:].lstrip('0'):0>2}"


def _common_names(label: str) -> list[str | None]:
    """The band of each common name among the label's words, the longest names first."""
    words, found = re.findall(r"[^\W_]+", re.sub(r"\d0m$", "", label.lower())), list[str | None]()
    while words:
        length = next((n for n in (3, 2, 1) if "".join(words[:n]) in _COMMON), 0)
        if length or words[0] in ("edge", "swir"):  # a red edge with no number is not red
            found.append(_COMMON.get("".join(words[:length])))
        del words[: length or 1]
    return found
