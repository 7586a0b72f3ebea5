"""Scores for map-to-imagery models."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geogen.core.hashing import mix
from geogen.core.landcover import COVER_INDEX, COVERS, SUPERSAMPLING, Layout
from geogen.core.progress import Progress, silent
from geogen.datasets.folder import MAP_MARGIN, Chip, unit_range
from geogen.errors import InputError
from geogen.evaluation.comparison import Comparison, Judges, Reference
from geogen.evaluation.fidelity import Fidelity
from geogen.evaluation.metrics import Floats
from geogen.evaluation.results import ChipResult, SetResult, Table, jpeg
from geogen.evaluation.segmenter import Segmenter, map_classes
from geogen.evaluation.sets import ChipSet, Frame
from geogen.networks.card import Card
from geogen.networks.interface import Origin, Synthesizer
from geogen.training.data.synth.scenes import Sensor

_CORE = np.s_[MAP_MARGIN:-MAP_MARGIN, MAP_MARGIN:-MAP_MARGIN]
_CLASSES = 16**3
_COVER_COLOURS = np.array([cover.colour for cover in COVERS], np.uint8)


def score_synthesis(
    ground: ChipSet,
    models: Mapping[str, Synthesizer],
    card: Card,
    judges: Judges,
    *,
    segmenter: Segmenter | None = None,
    pictures: bool = False,
    progress: Progress = silent,
) -> SetResult:
    """`models` holds the one under test as "model", and any variants of it."""
    flat = _mean_colours(ground)
    comparisons: dict[str, Comparison] = {}
    fidelity: defaultdict[str, Fidelity] = defaultdict(lambda: Fidelity(ground.dataset.res))
    chips, tiles = [], 0
    for record, chip, origin in ground.chips(progress):
        real = Reference(unit_range(chip.image[..., :3]).clip(0, 1), chip.valid, judges)
        images, baselines, shown = {}, {}, {}
        if chip.has_map or not card.takes_scene:
            images = {name: _generate(model, card.map_style, chip, origin) for name, model in models.items()}
            baselines["flat_colours"] = flat[_classes(chip)]
            shown = {"Model": images["model"], "Map": unit_range(_map_picture(chip))}
        if card.takes_scene:
            made, scene = _with_scene(models["model"], chip, real.rgb, origin, ground.dataset.res)
            images["scene"], baselines["bicubic_scene"] = made, scene
            shown |= {"Model with the scene": made, "Simulated scene": scene}
        distances = [
            comparisons.setdefault(method, Comparison(baseline=method in baselines)).add(image, real)
            for method, image in (images | baselines).items()
        ]
        if segmenter and chip.layout is not None:
            mapped = map_classes(chip.layout)
            for method, image in (images | {"real": real.rgb}).items():
                fidelity[method].add(segmenter.classes(image), mapped, chip.valid)
        tiles += len(real.tokens)
        if pictures:
            error = float(np.abs(next(iter(images.values())) - real.rgb)[chip.valid].mean())
            files = {caption: jpeg(image) for caption, image in (shown | {"Real": real.rgb}).items()}
            chips.append(ChipResult(record.id, distances[0], error, files))
    scores: Table = {
        method: {"kernel_distance": scorer.kernel_distance(), **scorer.scores()}
        for method, scorer in comparisons.items()
    }
    scores |= {method: scores.get(method, {}) | counts.scores() for method, counts in fidelity.items()}
    return SetResult({"tiles": tiles}, scores, chips)


def synthesis_headline(scores: Table) -> dict[str, Any]:
    return {
        prefix + name: scores[method][name]
        for method, prefix in (("model", ""), ("scene", "scene_"))
        for name in ("kernel_distance", "ssim")
        if method in scores
    }


def _with_scene(
    model: Synthesizer, chip: Chip, real: Floats, origin: Origin, res: float
) -> tuple[Floats, Floats]:
    """The model's picture from a scene simulated from the real one, and that scene enlarged."""
    frame = Frame.around(origin, chip.valid.shape, model.tiling)
    around, seed = frame.fill(real), int(mix(*origin)[0])
    scene = Sensor().scene(around, res, seed)
    if chip.layout is None:
        regions = np.zeros([side * SUPERSAMPLING for side in around.shape[:2]], np.int32)
        nothing = np.zeros(1, np.float32)
        layout = Layout(
            regions, np.array([COVER_INDEX["unmapped"]], np.uint8), np.zeros(1, np.uint64), nothing, nothing
        )
    else:
        layout = replace(chip.layout, regions=frame.fill(chip.layout.regions, MAP_MARGIN, SUPERSAMPLING))
    layout = model.find_buildings(layout, frame.origin, scene).drawn_into(layout, res**2)
    made = unit_range(frame.cut(model(layout, frame.origin, scene)).transpose(1, 2, 0))
    enlarged = Sensor().scene(around, res, seed, cell=1).colour[:, frame.context :, frame.context :]
    return made, frame.cut(enlarged).transpose(1, 2, 0) / np.float32(255)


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
    for chip in (chip for _, chip, _ in ground.chips(silent) if chip.has_map):
        classes, pixels = _classes(chip)[chip.valid], unit_range(chip.image[chip.valid]).clip(0, 1)
        counts += np.bincount(classes, minlength=_CLASSES)
        sums += [np.bincount(classes, band, _CLASSES) for band in pixels.T[:3]]
    return (sums / np.maximum(counts, 1)).T.astype(np.float32)
