"""Scores for map-to-imagery models."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geogen.core.landcover import COVERS, SUPERSAMPLING
from geogen.core.progress import Progress, silent
from geogen.datasets.folder import MAP_MARGIN, Chip, unit_range
from geogen.errors import InputError
from geogen.evaluation.comparison import Comparison, Judges, Reference
from geogen.evaluation.fidelity import Fidelity
from geogen.evaluation.metrics import Floats
from geogen.evaluation.results import ChipResult, SetResult, Table, jpeg
from geogen.evaluation.segmenter import Segmenter, map_classes
from geogen.evaluation.sets import ChipSet, Frame
from geogen.networks.interface import Origin, Synthesizer

_CORE = np.s_[MAP_MARGIN:-MAP_MARGIN, MAP_MARGIN:-MAP_MARGIN]
_CLASSES = 16**3
_COVER_COLOURS = np.array([cover.colour for cover in COVERS], np.uint8)


def score_synthesis(
    ground: ChipSet,
    models: Mapping[str, Synthesizer],
    map_style: str | None,
    judges: Judges,
    *,
    segmenter: Segmenter | None = None,
    pictures: bool = False,
    progress: Progress = silent,
) -> SetResult:
    """`models` holds the one under test as "model", and any variants of it."""
    flat = _mean_colours(ground)
    comparisons = {method: Comparison(baseline=method not in models) for method in (*models, "flat_colours")}
    fidelity = {method: Fidelity(ground.dataset.res) for method in (*models, "real")}
    chips, tiles = [], 0
    for record, chip, origin in ground.chips(progress):
        real = Reference(unit_range(chip.image[..., :3]).clip(0, 1), chip.valid, judges)
        images = {method: _generate(model, map_style, chip, origin) for method, model in models.items()}
        images |= {"flat_colours": flat[_classes(chip)], "real": real.rgb}
        distances = {method: scorer.add(images[method], real) for method, scorer in comparisons.items()}
        if segmenter and chip.layout is not None:
            mapped = map_classes(chip.layout)
            for method, counts in fidelity.items():
                counts.add(segmenter.classes(images[method]), mapped, chip.valid)
        tiles += len(real.tokens)
        if pictures:
            shown = {"Model": images["model"], "Map": unit_range(_map_picture(chip)), "Real": real.rgb}
            error = float(np.abs(images["model"] - real.rgb)[chip.valid].mean())
            files = {caption: jpeg(image) for caption, image in shown.items()}
            chips.append(ChipResult(record.id, distances["model"], error, files))
    scores: Table = {
        method: {"kernel_distance": scorer.kernel_distance(), **scorer.scores()}
        for method, scorer in comparisons.items()
    }
    if segmenter:
        scores |= {method: scores.get(method, {}) | counts.scores() for method, counts in fidelity.items()}
    return SetResult({"tiles": tiles}, scores, chips)


def synthesis_headline(scores: Table) -> dict[str, Any]:
    return {name: scores["model"][name] for name in ("kernel_distance", "ssim")}


def _generate(model: Synthesizer, map_style: str | None, chip: Chip, origin: Origin) -> Floats:
    frame = Frame.around(origin, chip.valid.shape, model.tiling)
    if map_style == "geogen" and chip.layout is not None:
        regions = frame.fill(chip.layout.regions, MAP_MARGIN, SUPERSAMPLING)
        image = model(replace(chip.layout, regions=regions), frame.origin)
    elif map_style != "geogen" and chip.map is not None:
        image = model(frame.fill(chip.map, MAP_MARGIN), frame.origin)
    else:
        raise InputError(
            f"The model reads maps in the {map_style} style, and this dataset has none. "
            "Build the dataset from imagery and OpenStreetMap, or name a model that was trained on it."
        )
    return unit_range(frame.cut(image).transpose(1, 2, 0))


def _map_picture(chip: Chip) -> NDArray[np.uint8]:
    if chip.layout is not None:
        return chip.layout.paint(_COVER_COLOURS[chip.layout.covers])[_CORE]
    assert chip.map is not None
    return chip.map[_CORE]


def _classes(chip: Chip) -> NDArray[np.integer]:
    """Each pixel's cover; for a map that is only a picture, its colour to four bits a channel."""
    if chip.layout is not None:
        return chip.layout.covers[chip.layout.pixel_regions()[_CORE]]
    return (_map_picture(chip) >> 4) @ np.array([256, 16, 1])


def _mean_colours(ground: ChipSet) -> Floats:
    """Of each class, in the very imagery that is scored, which favours the baseline."""
    sums, counts = np.zeros((3, _CLASSES)), np.zeros(_CLASSES)
    for _, chip, _ in ground.chips(silent):
        classes, pixels = _classes(chip)[chip.valid], unit_range(chip.image[chip.valid]).clip(0, 1)
        counts += np.bincount(classes, minlength=_CLASSES)
        sums += [np.bincount(classes, band, _CLASSES) for band in pixels.T[:3]]
    return (sums / np.maximum(counts, 1)).T.astype(np.float32)
