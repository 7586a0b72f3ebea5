"""One model with one run's settings, put through the scores of its task."""

import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from geogen.core.cache import DAY, cache_folder, drop_expired
from geogen.core.progress import Progress
from geogen.datasets.folder import TILE
from geogen.errors import InputError
from geogen.evaluation.comparison import Judges
from geogen.evaluation.enlargement import enlargement_headline, score_enlargement
from geogen.evaluation.inception import Inception
from geogen.evaluation.judge import CACHE, JUDGE
from geogen.evaluation.lpips import LPIPS
from geogen.evaluation.results import SetResult, averaged
from geogen.evaluation.segmenter import segmenter_for
from geogen.evaluation.sets import ChipSet
from geogen.evaluation.synthesis import score_synthesis, synthesis_headline
from geogen.networks.card import ModelFolder
from geogen.networks.devices import pick_device
from geogen.networks.interface import Sampling
from geogen.networks.loading import load_enlarger, load_synthesizer, resolve_sampling

SWEEP = ((0.5, 1.0), (1.0, 0.5), (1.0, 1.0), (1.0, 0.0), (0.0, 1.0))
"""Map and wavelet weights: the paper's three, then each branch alone."""
FEW_TILES = 30

log = logging.getLogger("geogen")


class Scorer:
    def __init__(
        self,
        folder: ModelFolder,
        asked: Sampling,
        device: str | None,
        *,
        sweep: bool,
        quick: bool,
        fid: str | Path | None,
        lpips: str | Path | None,
    ) -> None:
        if sweep and not {"map_weight", "wavelet_weight"} <= folder.card.defaults.keys():
            raise InputError("Only a synth model with both branches has weights to sweep. Leave out --sweep.")
        self._folder, self._asked, self._device = folder, asked, device
        self._sweep, self._quick = SWEEP if sweep else (), quick
        resolve_sampling(folder.card, asked)
        drop_expired(cache_folder(CACHE), 30 * DAY)
        where = pick_device(device)
        self._judges = Judges(
            where, Inception(fid, where) if fid else None, LPIPS(lpips, where) if lpips else None
        )

    def score(self, ground: ChipSet, *, pictures: bool, progress: Progress) -> SetResult:
        card, asked = self._folder.card, self._asked
        if asked.style is None and ground.dataset.name in card.styles:
            asked = replace(asked, style=ground.dataset.name)
        sampling = resolve_sampling(card, asked)
        run = self._synthesis if card.task == "synth" else self._enlargement
        result = run(ground, sampling, pictures, progress)
        # A backbone may be a path on this machine.
        settings = asdict(replace(sampling, backbone=None))
        facts = {
            "dataset": ground.dataset.name,
            "source": ground.source,
            "res": ground.dataset.res,
            "chips": len(ground.records),
            **result.facts,
            "settings": {name: value for name, value in settings.items() if value is not None},
        }
        return replace(result, facts=facts)

    def summary(self, results: list[SetResult]) -> dict[str, Any]:
        scores = averaged([result.scores for result in results])
        headline = synthesis_headline if self._folder.card.task == "synth" else enlargement_headline
        notes = [note for result in results for note in self._notes(result)]
        for note in notes:
            log.warning(note)
        judges = {"tokens": JUDGE}
        if inception := self._judges.inception:
            judges["fid"] = f"Inception 2015-12-05, sha256 {inception.weights.sha256}"
        if lpips := self._judges.lpips:
            judges["lpips"] = f"{lpips.network}, sha256 {lpips.weights.sha256}"
        return {
            "headline": headline(scores),
            "scores": scores,
            "sets": [result.facts | {"scores": result.scores} for result in results],
            "judges": judges,
            "notes": notes,
        }

    def _synthesis(
        self, ground: ChipSet, sampling: Sampling, pictures: bool, progress: Progress
    ) -> SetResult:
        variants = {"model": sampling}
        for first, second in self._sweep:
            variants[f"weights_{first}_{second}"] = replace(sampling, map_weight=first, wavelet_weight=second)
        models = {name: load_synthesizer(self._folder, one, self._device) for name, one in variants.items()}
        return score_synthesis(
            ground,
            models,
            self._folder.card,
            self._judges,
            segmenter=None if self._quick else segmenter_for(ground.dataset, progress),
            pictures=pictures,
            progress=progress,
        )

    def _enlargement(
        self, ground: ChipSet, sampling: Sampling, pictures: bool, progress: Progress
    ) -> SetResult:
        variants = {"model": sampling, "one_step": replace(sampling, steps=1)}
        models = {name: load_enlarger(self._folder, one, self._device) for name, one in variants.items()}
        return score_enlargement(
            ground, models, self._judges, spread=not self._quick, pictures=pictures, progress=progress
        )

    def _notes(self, result: SetResult) -> list[str]:
        source, tiles = result.facts["source"], result.facts["tiles"]
        notes = []
        if tiles < FEW_TILES:
            notes.append(
                f"{source} has {tiles} whole tiles of {TILE} px to judge, so its distances are "
                f"{'rough' if tiles > 1 else 'rough or missing'}. More validation ground would steady them."
            )
        if self._folder.card.task == "synth" and not self._quick and "real" not in result.scores:
            notes.append(f"{source} has no map fidelity, which needs training chips with a vector map.")
        return notes
