"""The colour that tags give a feature, as it looks from the air: weathered, and dulled by haze."""

import re
from functools import lru_cache

import numpy as np
from PIL import ImageColor

from geogen.core.landcover import COVER_INDEX, COVERS
from geogen.osm.looks.values import Tags, by_word, first

UNSTATED = -1
_ROOF_KEYS = ("roof:colour", "roof:color", "building:roof:colour", "building:roof:color", "roof_color")
_MATERIAL_KEYS = ("roof:material", "roof_material")
_SURFACE_KEYS = ("surface:colour", "surface:color")
KEYS = (*_ROOF_KEYS, *_MATERIAL_KEYS, *_SURFACE_KEYS, "surface", "sport", "leaf_type", "crop")

_ALWAYS_STATED = {"pitch", "pool", "beach", "pier", "solar_farm", "greenhouse", "glacier", "dry_bed"}
_STRONGEST_CHROMA = 105
_DARKEST, _PALEST = 52, 228
_SHADES = {"light": 1.3, "pale": 1.3, "dark": 0.68}

# What mappers mean by these is far from the CSS colour, or CSS lacks the name.
_NAMED = by_word(
    {
        0xAC5C4A: "red rot rouge rojo rosso",
        0xB87052: "terracotta brick tile redbrown reddishbrown",
        0xC4825A: "orange",
        0x7A5E4E: "brown braun marron",
        0x5C8A7C: "green grün vert verde",
        0x54769E: "blue blau bleu azul",
        0x848486: "grey gray grau gris",
        0x4A4C52: "anthracite charcoal slate",
        0xD0C4A8: "beige cream sand",
    }
)
_ROOF_MATERIALS = by_word(
    {
        0xA86A54: "roof_tiles tile tiles clay terracotta brick",
        0x565C66: "slate",
        0xA4A8AC: "metal metal_sheet tin zinc steel aluminium corrugated_iron",
        0x74A094: "copper",
        0xA6A49E: "concrete cement stone gravel",
        0x8C8C88: "eternit asbestos fibre_cement",
        0x5C5C5E: "tar_paper asphalt asphalt_shingle bitumen shingle shingles",
        0x9CB0B8: "glass acrylic_glass",
        0xC8CACA: "plastic",
        0x8A7A60: "thatch palm_leaves wood bamboo",
        0x6C7C56: "grass plants roof_greening",
        0x38425C: "solar_panels",
    }
)
_SURFACES = by_word(
    {
        0xACAAA4: "concrete concrete:plates concrete:lanes metal",
        0x9C9690: "paving_stones sett cobblestone unhewn_cobblestone",
        0xA07A6A: "bricks brick",
        0xAAA498: "gravel fine_gravel pebblestone compacted shingle",
        0x9E8A6E: "dirt earth ground mud unpaved woodchips",
        0xD4C4A0: "sand",
        0x64804E: "grass",
        0x4C8452: "artificial_turf artificial_grass",
        0xAC785E: "clay",
        0xA85E52: "tartan rubber",
        0x54829A: "acrylic",
        0x96846C: "wood",
        0x8E8A84: "rock stone",
    }
)
_HARD_COURT = 0x7C7E80
_SPORTS = by_word(
    {
        0xAC785E: "tennis",
        0xA85E52: "athletics running",
        0x54829A: "padel pickleball netball",
        _HARD_COURT: "basketball handball volleyball skateboard table_tennis roller_skating karting",
        0xD4C4A0: "beachvolleyball beach_volleyball equestrian boules petanque",
    }
)
_LEAVES = by_word({0x2E463A: "needleleaved", 0x445A40: "broadleaved", 0x3A543C: "mixed"})
_CROPS = by_word(
    {
        0xB8A878: "wheat barley rye oat oats cereal cereals grain",
        0xA8A65C: "rape rapeseed canola sunflower sunflowers",
        0x547446: "corn maize sugarcane sugar_beet beet potato potatoes soy soybeans tea coffee bananas",
        0x6C9058: "rice grass hay alfalfa vegetables",
        0x847C9C: "lavender",
    }
)
_KINDS = by_word(
    {
        0xD4C4A0: "natural=sand natural=dune golf=bunker",
        0x9A968E: "natural=bare_rock natural=scree natural=shingle",
        0x847A68: "natural=mud",
        0xBCB4A4: "landuse=quarry",
        0xCCC4BC: "landuse=salt_pond",
        0xA85E52: "leisure=track",
    }
)


def stated(tags: Tags, kind: str, cover: str) -> int:
    """As 0xRRGGBB, or `UNSTATED` where the style should choose."""
    usual = COVERS[COVER_INDEX[cover]]
    if usual.kind == "building":
        colour = _seen(first(tags, *_ROOF_KEYS)) or _ROOF_MATERIALS.get(first(tags, *_MATERIAL_KEYS))
    elif cover in ("forest", "hedge"):
        colour = _LEAVES.get(first(tags, "leaf_type"))
    elif cover == "farmland":
        colour = _CROPS.get(first(tags, "crop"))
    elif cover == "pitch":
        colour = _surface(tags) or (_HARD_COURT if first(tags, "surface") in ("asphalt", "paved") else None)
        colour = colour or _SPORTS.get(first(tags, "sport"))
    elif usual.kind in ("paved", "path") or cover in ("beach", "bare"):
        colour = _surface(tags)
    else:
        # Roads change surface from way to way, and a patchwork of greys is further off than one grey.
        colour = _seen(first(tags, *_SURFACE_KEYS)) if usual.kind == "road" else None
    fallback = int.from_bytes(bytes(usual.natural)) if cover in _ALWAYS_STATED else UNSTATED
    return colour or _KINDS.get(kind, fallback)


def _surface(tags: Tags) -> int | None:
    return _seen(first(tags, *_SURFACE_KEYS)) or _SURFACES.get(first(tags, "surface"))


@lru_cache(maxsize=1024)
def _seen(text: str) -> int | None:
    """From a CSS colour, with or without its '#', or a name such as 'dark_red' or 'light grey'."""
    name = re.sub(r"[\s_-]", "", text)
    shade = next((word for word in _SHADES if name.startswith(word) and name[len(word) :] in _NAMED), "")
    if named := _NAMED.get(name.removeprefix(shade)):
        rgb = np.array(list(named.to_bytes(3))) * _SHADES.get(shade, 1)
        return int.from_bytes(rgb.clip(0, _PALEST).astype(np.uint8).tobytes())
    try:
        rgb = np.array(ImageColor.getrgb(f"#{name}" if re.fullmatch(r"[0-9a-f]+", name) else name)[:3], float)
    except ValueError:
        return None
    rgb = _DARKEST + rgb.clip(0, 255) * (_PALEST - _DARKEST) / 255
    grey = rgb.mean()
    muted = grey + (rgb - grey) * _STRONGEST_CHROMA / max(np.ptp(rgb), _STRONGEST_CHROMA)
    return int.from_bytes(muted.round().astype(np.uint8).tobytes())
