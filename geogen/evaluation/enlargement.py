"""Scores for super-resolution models."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import interpolate

from geogen.core.masks import grown
from geogen.core.progress import Progress, silent
from geogen.datasets.folder import Chip, ChipRecord, unit_range
from geogen.evaluation.comparison import Comparison, Judges, Mean, Reference, ratio
from geogen.evaluation.metrics import Floats, Mask, back_projection, rank_correlation
from geogen.evaluation.results import ChipResult, SetResult, Table, jpeg
from geogen.evaluation.sets import ChipSet, Frame
from geogen.evaluation.true_pairs import RIM, displayed, matched
from geogen.networks.bands.measured import Cells, Measured
from geogen.networks.bands.plan import BandPlan, Side
from geogen.networks.bands.plan import Frame as BandFrame
from geogen.networks.bands.projection import enlarge, reduce
from geogen.networks.bands.window import enlarge_bands
from geogen.networks.interface import SCALE, SLOTS, Enlarger, Origin
from geogen.training.data.sensor import SENSOR_SIGMA, simulate_sensor

SAMPLES = 4
"""The draws behind the spread."""
SIMULATED = f"simulated by a Gaussian with a sigma of {SENSOR_SIGMA:g} output pixels"
_RANKED_PIXELS = 2_000_000  # of a set, at most
_BASELINES = {"bicubic": enlarge, "back_projection": back_projection}
_REDUCTIONS = {
    "reflectance_error": reduce,
    "bilinear_reflectance_error": lambda high: interpolate(
        high, scale_factor=1 / SCALE, mode="bilinear", antialias=True
    ),
}


@dataclass(frozen=True)
class _Pair:
    record: ChipRecord
    origin: Origin
    real: Floats
    valid: Mask
    low: Floats
    brightest: float
    rim: int = 0
    """Output pixels on each side that are not scored."""

    @classmethod
    def of(cls, record: ChipRecord, chip: Chip, origin: Origin) -> _Pair:
        whole = tuple(slice(side // SCALE * SCALE) for side in chip.valid.shape)
        real = unit_range(chip.image[whole])
        low = _array(simulate_sensor(_tensor(real))) if chip.low is None else unit_range(chip.low)
        # The sensor smears whatever fills invalid ground into its neighbours.
        valid = ~grown(~chip.valid[whole], 2 * SCALE)
        valid = valid if valid.any() else chip.valid[whole]
        brightest = 1 if chip.image.dtype == np.uint8 else np.inf
        rim = 0
        if chip.low is not None:
            real = matched(real, chip.valid[whole], _array(enlarge(_tensor(low))))
            rim = RIM if valid[RIM:-RIM, RIM:-RIM].any() else 0
        return cls(record, (origin[0] // SCALE, origin[1] // SCALE), real, valid, low, brightest, rim)

    def scored[Pixel: np.generic](self, image: NDArray[Pixel], factor: int = 1) -> NDArray[Pixel]:
        """An image less the rim; `factor` is the size of its pixels in the output's."""
        rim = self.rim // factor
        return image[rim : len(image) - rim, rim : image.shape[1] - rim]

    def enlarged_by(self, model: Enlarger, samples: int = 1) -> list[Floats]:
        """What `geogen superres` makes of the input as one window; for several samples, their spread too."""
        height, width, count = self.low.shape
        tiling = model.tiling
        frame = Frame.around(self.origin, (height, width), tiling)
        rows, columns = (
            Side(size, tiling.context - before, size + before + after - 2 * tiling.context, 0, size)
            for size, before, after in zip(frame.shape, frame.before, frame.after, strict=True)
        )
        names, bands, everywhere = self.record.bands, range(count), np.ones((height, width), bool)
        plan = BandPlan(
            wanted=bands,
            slots=[names.index(slot) if slot in names else None for slot in SLOTS],
            fine=bands,
            copied=(),
            levels=[(0, 1)] * count,
            dtype=self.low.dtype,
            nodata=None,
            metadata=self.record.metadata,
        )
        cells = Cells(0, 1, height), Cells(0, 1, width)
        measured = {band: Measured(self.low[..., band], everywhere, everywhere, *cells) for band in bands}
        window = BandFrame((rows, columns), tiling.context, frame.origin)
        return [made.transpose(1, 2, 0) for made in enlarge_bands(model, plan, window, measured, samples)]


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
    disagreement: defaultdict[tuple[str, str], Mean] = defaultdict(Mean)
    samples = dict.fromkeys(models, 1) | {"model": SAMPLES if spread else 1}
    ranked, chips, inputs, tiles = [], [], set(), 0
    for record, chip, origin in ground.chips(progress):
        pair = _Pair.of(record, chip, origin)
        real = Reference(
            pair.scored(pair.real),
            pair.scored(pair.valid),
            judges,
            None if chip.low is None else displayed,
        )
        made = {method: pair.enlarged_by(model, samples[method]) for method, model in models.items()}
        made |= {method: [_array(rule(_tensor(pair.low)))] for method, rule in _BASELINES.items()}
        images = {method: high.clip(0, pair.brightest) for method, (high, *_) in made.items()}
        for (method, image), (score, rule) in product(images.items(), _REDUCTIONS.items()):
            difference = pair.scored(np.abs(_array(rule(_tensor(image))) - pair.low), SCALE)
            disagreement[method, score].add(difference[real.valid[::SCALE, ::SCALE], :3])
        images = {method: pair.scored(image) for method, image in images.items()}
        distances = {method: scorer.add(images[method], real) for method, scorer in comparisons.items()}
        error = np.abs(images["model"] - real.image)[..., :3].mean(2)
        if spread:
            rows = np.dstack(
                [error, pair.scored(made["model"][1])[..., :3].mean(2), _contrast(images["bicubic"])]
            )
            count = _RANKED_PIXELS // len(ground.records) + 1
            ranked.append(np.random.default_rng(0).permutation(rows[real.valid])[:count].copy())
        inputs.add(SIMULATED if chip.low is None else "true pairs")
        tiles += len(real.tokens)
        if pictures:
            shown = {"Model": "model", "One step": "one_step", "Bicubic": "bicubic"}
            files = {
                caption: jpeg(real.picture(images[method]))
                for caption, method in shown.items()
                if method in images
            }
            files["Real"] = jpeg(real.rgb)
            chips.append(ChipResult(record.id, distances["model"], float(error[real.valid].mean()), files))
    scores: Table = {
        method: {
            **scorer.scores(),
            "perceptual_distance": ratio(scorer.token_distance(), comparisons["bicubic"].token_distance()),
            **{score: disagreement[method, score].value for score in _REDUCTIONS},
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
        "one_step_db_over_bicubic": gain("one_step", "bicubic"),
        "one_step_db_over_back_projection": gain("one_step", "back_projection"),
        "db_over_bicubic": gain("model", "bicubic"),
        "perceptual_distance": scores["model"]["perceptual_distance"],
    }


def _contrast(image: Floats) -> Floats:
    """The spread's baseline: a guess at where errors lie that needs no model."""
    grey = image[..., :3].mean(2)
    return cv2.blur(np.abs(grey - cv2.blur(grey, (9, 9))), (9, 9))


def _tensor(image: Floats) -> Tensor:
    return torch.from_numpy(image).permute(2, 0, 1)[None]


def _array(image: Tensor) -> Floats:
    return np.ascontiguousarray(image[0].permute(1, 2, 0).numpy())
