"""Sentinel-2's bands, the many names that they go by, and the orders in which unnamed stacks hold them."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from geogen.errors import InputError


class Sentinel2Band(NamedTuple):
    metres: int
    names: tuple[str, ...]
    """Common names. The first is Earth Search's asset key."""


SPECTRAL = {
    "B01": Sentinel2Band(60, ("coastal", "aerosol", "aerosols", "coastalaerosol")),
    "B02": Sentinel2Band(10, ("blue",)),
    "B03": Sentinel2Band(10, ("green",)),
    "B04": Sentinel2Band(10, ("red",)),
    "B05": Sentinel2Band(20, ("rededge1", "re1")),
    "B06": Sentinel2Band(20, ("rededge2", "re2")),
    "B07": Sentinel2Band(20, ("rededge3", "re3")),
    "B08": Sentinel2Band(10, ("nir", "nir1", "nearinfrared", "broadnir")),
    "B8A": Sentinel2Band(20, ("nir08", "nir2", "narrownir", "nirnarrow", "rededge4")),
    "B09": Sentinel2Band(60, ("nir09", "watervapour", "watervapor")),
    "B10": Sentinel2Band(60, ("cirrus",)),
    "B11": Sentinel2Band(20, ("swir16", "swir1")),
    "B12": Sentinel2Band(20, ("swir22", "swir2")),
}
"""In wavelength order, which is also the order of `band_id` in a product's XML."""
CLASSES = "SCL"
ORDER = (*SPECTRAL, CLASSES)
VISIBLE = ("B04", "B03", "B02")

_COMMON = {name: band for band, facts in SPECTRAL.items() for name in facts.names}
_CODE = re.compile(r"(?<![a-z0-9])(b0?8a|b0?[1-9]|b1[0-2]|scl)(?![a-z0-9])", re.IGNORECASE)
# Plain words count only at the end, since "cloud-free composite" names a picture.
_LAYER = re.compile(
    r"(?<![a-z0-9])((scl|qa\d*|msk|cld(prb)?|snw(prb)?|cl[mp]|aot|wvp)(?![a-z0-9])"
    r"|((data|cloud|f)?mask|alpha|quality|class(es|ification)?|labels?|land_?cover|clouds?|probability)$)",
    re.IGNORECASE,
)


def band_id(name: str | None) -> str | None:
    """ "B04" for B4, b04, red, B04_10m, SR_B4 and the like, "SCL" for the classes, else None."""
    label = name or ""
    if common := _COMMON.get(re.sub(r"[\W_]|\d0m$", "", label.lower())):
        return common
    codes = {code.upper() for code in _CODE.findall(label)}
    if len(codes) != 1 or (is_layer(label) and codes != {CLASSES}):  # "B8/B4" and "MSK_B04" are no bands
        return None
    (code,) = codes
    return code if code == CLASSES else f"B{code[1:].lstrip('0'):0>2}"


def is_layer(name: str | None) -> bool:
    """Whether the name is that of classes, flags or quality, which must never be interpolated."""
    return bool(_LAYER.search(name or ""))


def band_in_file_name(stem: str) -> str | None:
    """The band's name as the file spells it: a code anywhere, or a common name at the end."""
    if stem.upper().startswith("MSK_"):
        return None
    if codes := _CODE.findall(stem):
        return codes[-1]
    words = re.findall(r"[^\W_]+", re.sub(r"[\W_]\d0m$", "", stem))
    endings = ("_".join(words[start:]) for start in range(len(words)))
    return next((ending for ending in endings if ending.lower().replace("_", "") in _COMMON), None)


def split_names(names: str | Iterable[str | int], option: str) -> list[str]:
    """The names in a list, or in text with commas, semicolons or spaces between them."""
    text = names if isinstance(names, str) else ",".join(map(str, names)) + ","
    parts = re.split(r"[,;]" if re.search(r"[,;]", text) else r"\s", text)
    found = [name for part in parts if (name := part.strip(" \t\r\n'\"[]"))]
    if not found:
        raise InputError(f"{option} names no band. Give names such as B04,B03,B02,B08.")
    meanings = [band_id(name) or name.lower() for name in found]
    for name, meaning in zip(found, meanings, strict=True):
        if meanings.count(meaning) > 1:
            raise InputError(f"{option} names the band {name} twice. Name each band once.")
    return found


def assume_ids(colours: Sequence[str]) -> list[str | None]:
    """The likeliest Sentinel-2 band for each layer of an unnamed stack, given its colour interpretation."""
    count = len(colours)
    if {"red", "green", "blue"} <= set(colours) and count < 10:
        return [_COMMON.get(colour, "B08" if count == 4 else None) for colour in colours]
    level_2a = [band for band in SPECTRAL if band != "B10"]
    orders = {
        3: VISIBLE,
        4: (*VISIBLE, "B08"),
        10: [band for band in level_2a if SPECTRAL[band].metres < 60],
        13: list(SPECTRAL),
    }
    order: Sequence[str | None] = orders.get(count, level_2a if count > 10 else [])
    return [*order, *[None] * count][:count]
