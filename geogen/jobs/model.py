"""What `synth` and `superres` share: a model loaded once a process, its cost, and the tags that name it."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from geogen import __version__
from geogen.aoi.area import Area
from geogen.aoi.projections import centre
from geogen.errors import ModelError
from geogen.jobs.styles import style_for
from geogen.mosaic.job import Job, PerProcess
from geogen.mosaic.plan import duration
from geogen.mosaic.workers import cores
from geogen.networks.card import BUNDLED, Card, ModelFolder
from geogen.networks.interface import Sampling, Tiling

SOURCE_TYPES = "http://cv.iptc.org/newscodes/digitalsourcetype/"
START_SECONDS = 2.0
CORE_SECONDS = {
    ("compact", "synth"): (0.6, 1.3),
    ("compact", "superres"): (0.15, 0.25),
    ("sd21", "synth"): (200.0, 200.0),
    ("sd21", "superres"): (200.0, 80.0),
}
"""Rough costs of a million output pixels on one core: once, and for each sampling step."""
MOST_WORKERS = {"synth": 2, "superres": 4}
"""More windows at once would pass 2 GiB, so further cores go to threads within the windows."""

log = logging.getLogger("geogen")


class ModelJob[T](Job[T]):
    def __init__(
        self,
        load: Callable[[ModelFolder, Sampling, str | None], Any],
        folder: ModelFolder,
        sampling: Sampling,
        device: str | None,
    ) -> None:
        """`sampling` has its defaults filled in. A subclass adds its sources to `fingerprint`."""
        self.model = PerProcess(load, folder, sampling, device)
        self.card, self.sampling, self.device = folder.card, sampling, device
        self.fingerprint = repr((folder.card, folder.sha256, sampling, device))

    @property
    def tiling(self) -> Tiling:
        return self.model().tiling

    def workers(self, cores: int) -> int:
        # Stable Diffusion's large layers use every core well, and one window of it takes gigabytes.
        # Apple's backend has one queue, which is not safe to share between threads.
        alone = self.card.preset == "sd21" or self._device_type() == "mps"
        return 1 if alone else min(cores, MOST_WORKERS[self.card.task])

    @contextmanager
    def running(self, threads: int, windows: int) -> Iterator[None]:
        import torch

        if windows and self.card.preset == "sd21" and self._device_type() == "cpu":
            side = (self.tiling.window + 2 * self.tiling.overlap) * self.scale
            wait = duration(likely_seconds(self.card, self.sampling, windows * side**2))
            log.warning(
                f"Stable Diffusion is slow on a CPU: this will take roughly {wait}. Windows: {windows:,}."
            )
        before = torch.get_num_threads()
        torch.set_num_threads(min(threads, before))
        try:
            yield
        finally:
            torch.set_num_threads(before)

    def _device_type(self) -> str:
        from geogen.networks.devices import pick_device

        return pick_device(self.device).type


def check_takes_scene(card: Card, remedy: str) -> None:
    if not card.takes_scene:
        why = "sd21 models read only a map" if card.preset == "sd21" else "it was trained without one"
        raise ModelError(
            f"The model '{card.name}' cannot follow real imagery: {why}. {remedy}, or use the bundled model."
        )


def styled(folder: ModelFolder, sampling: Sampling, area: Area) -> Sampling:
    """The bundled model's style follows the area's climate, unless one was asked for."""
    if sampling.style is not None or folder.path.parent != BUNDLED:
        return sampling
    style, reason = style_for(*centre(area.geometry), folder.card.styles)
    log.info(f"Style: {style}, for {reason}. --style picks another.")
    return replace(sampling, style=style)


def likely_seconds(card: Card, sampling: Sampling, pixels: int) -> float:
    """How long this machine's CPU takes for so many output pixels, give or take a factor of three."""
    once, each_step = CORE_SECONDS[card.preset, card.task]
    return START_SECONDS + pixels / 1e6 * (once + each_step * (sampling.steps or 1)) / cores()


def generated_tags(
    folder: ModelFolder,
    sampling: Sampling,
    source_type: str,
    *,
    sources: Iterable[str],
    credits: Iterable[str],
    **settings: object,
) -> dict[str, str]:
    """The tags of a generated raster. `source_type` is IPTC's term, such as "trainedAlgorithmicMedia"."""
    backbone = sampling.backbone or folder.card.backbone
    # Only the backbone's name, as it may be a path on this machine. The seed has its own tag.
    chosen = {**vars(sampling), "backbone": backbone and Path(backbone).name, "seed": None, **settings}
    return {
        "GENERATED": "yes",
        "DIGITAL_SOURCE_TYPE": SOURCE_TYPES + source_type.removeprefix(SOURCE_TYPES),
        "TIFFTAG_IMAGEDESCRIPTION": "Made by a generative model. Its detail is plausible, not observed.",
        "TIFFTAG_SOFTWARE": f"geogen {__version__}",
        "MODEL": folder.card.name,
        "MODEL_SHA256": folder.sha256,
        "SEED": str(sampling.seed),
        "SETTINGS": json.dumps({name: value for name, value in chosen.items() if value is not None}),
        "SOURCES": "; ".join(sources),
        "CREDITS": "; ".join(filter(None, dict.fromkeys([*credits, *folder.card.credits]))),
    }
