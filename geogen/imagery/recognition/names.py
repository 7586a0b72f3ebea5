"""Which band is which: by names in their producer's own terms, or by the order of an unnamed stack."""

import re
from collections.abc import Sequence

import numpy as np

from geogen.imagery.recognition.samples import Sample
from geogen.imagery.scene import Scene, SceneBand
from geogen.imagery.sentinel2.bands import CLASSES, LEVEL_2A, SPECTRAL, VISIBLE, band_id, band_ids, has_code
from geogen.mosaic.job import Band

USUAL_COUNTS = (3, 4, 10, 12)
_SENTINEL2 = re.compile(
    r"(?i)sentinel.?2|msil(1c|2a)|s2msi|(?<![a-z0-9])(s2[a-d]?|t\d\d[c-x][a-z]{2})(?![a-z0-9])"
)
_LANDSAT = re.compile(r"(?i)landsat|(?<![a-z0-9])(l[cote]0?[45789]|l30|sr_b\d)(?![a-z])")
_THEMATIC_MAPPER = re.compile(r"(?i)landsat.?0?[457](?!\d)|(?<![a-z0-9])l[te]0?[457]|st_b6")
_OLI = {"B01": "B01", "B02": "B02", "B03": "B03", "B04": "B04", "B05": "B08", "B06": "B11", "B07": "B12"}
_TM = {"B01": "B02", "B02": "B03", "B03": "B04", "B04": "B08", "B05": "B11", "B07": "B12"}


def landsat_bands(scene: Scene) -> dict[str, str] | None:
    """If it is Landsat's, the Sentinel-2 band that each of its numbers is most like."""
    text = _evidence(scene)
    if not _LANDSAT.search(text) or ".S30." in text or (scene.metadata.pixel_size or 30) < 12:
        return None
    return _TM if _THEMATIC_MAPPER.search(text) else _OLI


def named_ids(scene: Scene) -> list[str | None]:
    names = [band.info.name for band in scene.bands]
    ids = [
        found or _by_wavelength(band.info) for found, band in zip(band_ids(names), scene.bands, strict=True)
    ]
    if landsat := landsat_bands(scene):
        return [
            landsat.get(str(found)) if has_code(name) else found
            for found, name in zip(ids, names, strict=True)
        ]
    return ids


def only_count(bands: Sequence[SceneBand]) -> bool:
    """Whether names such as b1, b2, b3 and b4 are positions. Sentinel-2's own B1 is coarser than its B2."""
    names = [band.info.name or "" for band in bands]
    numbers = [re.search(r"(?i)(?<![a-z0-9])b(\d+)(?![a-z0-9])", name) for name in names]
    counted = [int(number[1]) if number else None for number in numbers]
    if len(bands) < 3 or counted not in (list(range(len(bands))), list(range(1, len(bands) + 1))):
        return False
    padded = len(bands) < 10 and all(number and number[1].startswith("0") for number in numbers)
    return not (padded or (len(bands) < 10 and _pixel_area(bands[0]) > _pixel_area(bands[1])))


def assume_ids(bands: Sequence[SceneBand], samples: Sequence[Sample]) -> list[str | None]:
    """The likeliest Sentinel-2 band for each measured layer of an unnamed stack."""
    count, colours = len(bands), [band.info.colour for band in bands]
    if {"red", "green", "blue"} <= set(colours) and count < 10:
        return [band_id(colour) or ("B08" if count == 4 else None) for colour in colours]
    areas = list(map(_pixel_area, bands))
    finest = [place for place, area in enumerate(areas) if area == min(areas)]
    order: Sequence[str | None] = ()
    if count in (3, 4):
        order = (*(VISIBLE[::-1] if _is_blue_first(samples) else VISIBLE), "B08")
    elif count == 10:
        order = [band for band in LEVEL_2A if SPECTRAL[band].metres < 60]
    elif count > 10:
        # In Level-2A the eleventh band is B11, at 20 m; in Level-1C it is the cirrus band, at 60 m.
        order = list(SPECTRAL) if count == 13 and not areas[1] < areas[10] < areas[9] else LEVEL_2A
    elif len(finest) == 4:  # the 10 m bands among coarser ones; blue varies less than red
        first, third = (samples[finest[place]].values for place in (0, 2))
        visible = VISIBLE if first.size and third.size and first.std() > third.std() else VISIBLE[::-1]
        order = list(map(dict(zip(finest, (*visible, "B08"), strict=True)).get, range(count)))
    return [*order, *[None] * count][:count]


def _is_blue_first(samples: Sequence[Sample]) -> bool:
    """As files stacked in the order of their names are. On land, red varies clearly more than blue."""
    first, _, third, *infrared = (sample.values for sample in samples)
    if not (infrared and first.size and third.size and infrared[0].size) or first[-1] == third[-1] == 255:
        return False
    spreads = [np.diff(np.quantile(values, (0.1, 0.9)))[0] for values in (first, third)]
    return bool(spreads[1] > 1.3 * spreads[0] and np.median(infrared[0]) > 1.3 * np.median(third))


def is_sentinel2(scene: Scene, assumed: bool) -> bool:
    """Numbers such as B4 say so only at its pixel sizes, since every sensor numbers its bands."""
    metres, ids = scene.metadata.pixel_size, {band.id for band in scene.bands}
    if landsat_bands(scene) or not ids & SPECTRAL.keys():
        return False
    if _SENTINEL2.search(_evidence(scene)) and (metres or 10) > 2:
        return True
    its_size = metres is not None and (4 < metres < 25 or 55 < metres < 65)
    if assumed:
        return "B8A" in ids and its_size
    its_own = any(band.id in ("B8A", CLASSES) and has_code(band.info.name) for band in scene.bands)
    return its_own or (its_size and ("B8A" in ids or any(has_code(band.info.name) for band in scene.bands)))


def _evidence(scene: Scene) -> str:
    about = re.compile(r"(?i)spacecraft|platform|satellite|sensor|product|mission|^sources?$|^id$")
    tags = [value for key, value in scene.tags.items() if about.search(key)]
    return " ".join([*scene.names, *tags, *(band.info.name or "" for band in scene.bands)])


def _by_wavelength(band: Band) -> str | None:
    stated = next((value for key, value in band.tags.items() if key.lower() == "wavelength"), "")
    if not re.fullmatch(r"\d+(\.\d*)?", stated.strip()):
        return None
    nanometres = float(stated) * (1000 if float(stated) < 20 else 1)
    return next((name for name, facts in SPECTRAL.items() if abs(facts.nanometres - nanometres) <= 11), None)


def _pixel_area(band: SceneBand) -> float:
    return float(abs(band.source.grid.affine.determinant)) * (band.repeat.factor if band.repeat else 1) ** 2
