"""`geogen eval`: a model's scores on ground that it never saw, each beside a baseline."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from geogen import __version__
from geogen.core.files import check_output, new_folder
from geogen.core.progress import Progress, silent
from geogen.datasets.folder import Dataset, open_dataset
from geogen.errors import InputError
from geogen.evaluation.sets import validation_sets
from geogen.networks.folders import find_model
from geogen.networks.interface import Sampling

METRICS_FILE = "metrics.json"
REPORT_FILE = "report.html"

log = logging.getLogger("geogen")


def eval(
    dataset: str | Path | Dataset | Sequence[str | Path | Dataset],
    *,
    out: str | Path | None = None,
    model: str | Path | None = None,
    seed: int = 0,
    steps: int | None = None,
    map_weight: float | None = None,
    wavelet_weight: float | None = None,
    style: str | None = None,
    prompt: str | None = None,
    guidance: float | None = None,
    backbone: str | None = None,
    sweep: bool = False,
    quick: bool = False,
    fid_weights: str | Path | None = None,
    lpips_weights: str | Path | None = None,
    device: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Score a model on the validation chips of one or more datasets, and return the metrics.

    With `out`, that folder gets `metrics.json` and `report.html`. `sweep` adds the two branches' other
    weights, for synth. `quick` leaves out map fidelity and the spread, which take most of the time.
    """
    datasets = _open(dataset)
    sets = validation_sets(datasets)
    folder = find_model(model, datasets[0].task)
    inputs = [folder.path, *(one.path for one in datasets), *filter(None, (fid_weights, lpips_weights))]
    if out is not None:
        check_output(out, overwrite=overwrite, inputs=inputs, marker=METRICS_FILE)
    for one in datasets:
        if one.task == "synth" and abs(one.res / folder.card.res - 1) > 0.01:
            log.warning(f"The model draws {folder.card.res:g} m pixels, but {one.name} has {one.res:g} m.")

    # From here on torch is needed, so the refusals above stay instant.
    from geogen.evaluation.report import render_report
    from geogen.evaluation.scoring import Scorer

    asked = Sampling(seed, steps, map_weight, wavelet_weight, style, prompt, guidance, backbone)
    scorer = Scorer(folder, asked, device, sweep=sweep, quick=quick, fid=fid_weights, lpips=lpips_weights)
    results = [scorer.score(ground, pictures=out is not None, progress=progress) for ground in sets]
    credits = [credit for one in datasets for credit in one.credits]
    metrics = {
        "geogen": __version__,
        "task": folder.card.task,
        "model": {"name": folder.card.name, "preset": folder.card.preset, "sha256": folder.sha256},
        **scorer.summary(results),
        "credits": list(dict.fromkeys([*credits, *folder.card.credits])),
    }
    if out is not None:
        with new_folder(out, marker=METRICS_FILE, overwrite=overwrite, inputs=inputs) as draft:
            text = json.dumps(metrics, indent=2, ensure_ascii=False, allow_nan=False)
            (draft / METRICS_FILE).write_text(text + "\n", encoding="utf-8")
            (draft / REPORT_FILE).write_text(render_report(metrics, results), encoding="utf-8")
    return metrics


def _open(given: str | Path | Dataset | Sequence[str | Path | Dataset]) -> list[Dataset]:
    listed = [given] if isinstance(given, str | Path | Dataset) else given
    opened = [one if isinstance(one, Dataset) else open_dataset(one) for one in listed]
    if not opened:
        raise InputError("No dataset was given. Build one with `geogen dataset`.")
    if len({one.task for one in opened}) > 1:
        raise InputError("Some of these datasets are for synth and some for superres. Score them apart.")
    return list({one.path.resolve(): one for one in opened}.values())
