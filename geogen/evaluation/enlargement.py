"""Scores for super-resolution models."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from geogen.datasets.folder import Chip, ChipRecord, unit_range
from geogen.evaluation.comparison import Comparison, Judges, Mean, Reference, grown, ratio
from geogen.evaluation.results import ChipResult, SetResult, Table, jpeg
from geogen.evaluation.sets import ChipSet, Frame
from geogen.models.interface import SCALE, SLOTS, Enlarger, Origin
from geogen.models.projection import enlarge, project, reduce
from geogen.progress import Progress, silent
from geogen.training.metrics import Floats, Mask, back_projection, rank_correlation
from geogen.training.sensor import SENSOR_SIGMA, simulate_sensor

SAMPLES = 4
"""The draws behind the spread."""
SIMULATED = f"simulated by a Gaussian with a sigma of {SENSOR_SIGMA:g} output pixels"
_RANKED_PIXELS = 2_000_000  # of a set, at most
_BASELINES = {"bicubic": enlarge, "back_projection": back_projection}


@dataclass(frozen=True)
class _Pair:
    record: ChipRecord
    origin: Origin
    real: Floats
    valid: Mask
    low: Tensor
    brightest: float

    @classmethod
    def of(cls, record: ChipRecord, chip: Chip, origin: Origin) -> "_Pair":
        whole = tuple(slice(side // SCALE * SCALE) for side in chip.valid.shape)
        real = unit_range(chip.image[whole])
        low = simulate_sensor(_tensor(real)) if chip.low is None else _tensor(unit_range(chip.low))
        # The sensor smears whatever fills invalid ground into its neighbours.
        valid = ~grown(~chip.valid[whole], 2 * SCALE)
        brightest = float(unit_range(np.full(1, np.iinfo(chip.image.dtype).max, chip.image.dtype))[0])
        return cls(record, (origin[0] // SCALE, origin[1] // SCALE), real, valid, low, brightest)

    def enlarged_by(self, model: Enlarger, sample: int = 0) -> Tensor:
        low = _array(self.low)
        frame = Frame.around(self.origin, low.shape[:2], model.tiling)
        slots = [SLOTS.index(band) for band in self.record.bands]
        filled = frame.fill(low).transpose(2, 0, 1)
        window = np.zeros((len(SLOTS), *filled.shape[1:]), np.float32)
        window[slots] = filled
        present = tuple(slot in self.record.bands for slot in SLOTS)
        high = frame.cut(model(window, present, frame.origin, self.record.metadata, sample), SCALE)
        return project(torch.from_numpy(high[slots])[None], self.low).clamp(0, self.brightest)


def score_enlargement(
    ground: ChipSet,
    models: Mapping[str, Enlarger],
    judges: Judges,
    *,
    spread: bool = False,
    pictures: bool = False,
    progress: Progress = silent,
) -> SetResult:
    """`models` holds the one under test as "model", and any variants of it."""
    comparisons = {method: Comparison(baseline=method in _BASELINES) for method in (*models, *_BASELINES)}
    disagreement: defaultdict[str, Mean] = defaultdict(Mean)
    ranked, chips, inputs, tiles = [], [], set(), 0
    for record, chip, origin in ground.chips(progress):
        pair = _Pair.of(record, chip, origin)
        if not pair.valid.any():
            continue
        real = Reference(pair.real, pair.valid, judges)
        highs = {method: pair.enlarged_by(model) for method, model in models.items()}
        highs |= {method: rule(pair.low).clamp(0, pair.brightest) for method, rule in _BASELINES.items()}
        images = {method: _array(high) for method, high in highs.items()}
        distances = {method: scorer.add(images[method], real) for method, scorer in comparisons.items()}
        for method, high in highs.items():
            difference = _array((reduce(high) - pair.low).abs())
            disagreement[method].add(difference[pair.valid[::SCALE, ::SCALE], :3])
        error = np.abs(images["model"][..., :3] - real.rgb).mean(2)
        if spread:
            rows = np.dstack(
                [error, _spread(pair, models["model"], highs["model"]), _contrast(images["bicubic"])]
            )
            count = _RANKED_PIXELS // len(ground.records) + 1
            ranked.append(np.random.default_rng(0).permutation(rows[pair.valid])[:count].copy())
        inputs.add(SIMULATED if chip.low is None else "true pairs")
        tiles += len(real.tokens)
        if pictures:
            shown = {"Model": "model", "One step": "one_step", "Bicubic": "bicubic"}
            files = {caption: jpeg(images[method]) for caption, method in shown.items() if method in images}
            files["Real"] = jpeg(real.rgb)
            chips.append(ChipResult(record.id, distances["model"], float(error[pair.valid].mean()), files))
    scores: Table = {
        method: {
            **scorer.scores(),
            "perceptual_distance": ratio(scorer.token_distance(), comparisons["bicubic"].token_distance()),
            "reflectance_error": disagreement[method].value,
        }
        for method, scorer in comparisons.items()
    }
    if ranked:
        errors, spreads, contrasts = np.concatenate(ranked).T
        scores["model"]["spread_correlation"] = rank_correlation(spreads, errors)
        scores["bicubic"]["spread_correlation"] = rank_correlation(contrasts, errors)
    return SetResult({"tiles": tiles, "input": " and ".join(sorted(inputs))}, scores, chips)


def enlargement_headline(scores: Table) -> dict[str, Any]:
    def gain(method: str, baseline: str) -> float | None:
        ours, theirs = scores[method].get("psnr"), scores[baseline].get("psnr")
        return None if ours is None or theirs is None else ours - theirs

    return {
        "one_step_db_over_back_projection": gain("one_step", "back_projection"),
        "db_over_bicubic": gain("model", "bicubic"),
        "perceptual_distance": scores["model"]["perceptual_distance"],
    }


def _spread(pair: _Pair, model: Enlarger, first: Tensor) -> Floats:
    draws = torch.cat([first, *(pair.enlarged_by(model, sample) for sample in range(1, SAMPLES))])
    return draws[:, :3].numpy().std(0, np.float64).mean(0).astype(np.float32)


def _contrast(image: Floats) -> Floats:
    """The spread's baseline: a guess at where errors lie that needs no model."""
    grey = image[..., :3].mean(2)
    return cv2.blur(np.abs(grey - cv2.blur(grey, (9, 9))), (9, 9))


def _tensor(image: Floats) -> Tensor:
    return torch.from_numpy(image).permute(2, 0, 1)[None]


def _array(image: Tensor) -> Floats:
    return np.ascontiguousarray(image[0].permute(1, 2, 0).numpy())
