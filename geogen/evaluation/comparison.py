"""One method's images against the real ones, gathered chip by chip."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from geogen.core.masks import grown
from geogen.evaluation import judge, metrics
from geogen.evaluation.inception import Inception
from geogen.evaluation.lpips import LPIPS
from geogen.evaluation.metrics import Floats, Mask

type Scores = dict[str, float | None]
"""By the score's name; None where the ground is too little to measure it."""


def ratio(part: float | None, whole: float | None) -> float | None:
    return float(part / whole) if part is not None and whole else None


class Mean:
    """Of every value that it has been given, so that a chip weighs as much as its valid ground."""

    def __init__(self) -> None:
        self._total, self._count = 0.0, 0

    def add(self, values: Floats) -> None:
        self._total += float(values.sum(dtype=np.float64))
        self._count += values.size

    @property
    def value(self) -> float | None:
        return ratio(self._total, self._count)


@dataclass(frozen=True)
class Judges:
    device: torch.device
    inception: Inception | None = None
    lpips: LPIPS | None = None


class Reference:
    """A real chip, with what every comparison needs of it. The first three bands are RGB."""

    def __init__(
        self, image: Floats, valid: Mask, judges: Judges, display: Callable[[Floats], Floats] | None = None
    ) -> None:
        """`display` gives the picture that the judges see of any image of this ground."""
        self.image, self.valid, self.judges, self._display = image, valid, judges, display or np.asarray
        self.rgb = self.picture(image)
        self.tokens = judge.cached_tokens(judge.cut_tiles(self.rgb, valid), judges.device)
        self.features = judges.inception(self.rgb) if judges.inception and valid.all() else None
        reach = metrics.SSIM_REACH
        self.inner = ~grown(np.pad(~valid, 1, constant_values=True), reach)[1:-1, 1:-1]

    def picture(self, image: Floats) -> Floats:
        return np.ascontiguousarray(self._display(image[..., :3]))


class Comparison:
    def __init__(self, *, baseline: bool) -> None:
        self._tokens_of = judge.cached_tokens if baseline else judge.tokens
        self._means: defaultdict[str, Mean] = defaultdict(Mean)
        self._tokens: list[tuple[Floats, Floats]] = []
        self._features: list[tuple[Floats, Floats]] = []

    def add(self, image: Floats, real: Reference) -> float | None:
        """Returns this chip's mean distance between tokens."""
        rgb, judges = real.picture(image), real.judges
        squared = np.square(image - real.image)[real.valid]
        self._means["error"].add(squared[:, :3])
        self._means["nir_error"].add(squared[:, 3:])
        if real.inner.any():
            similarity = metrics.ssim_map(image, real.image)[real.inner]
            self._means["ssim"].add(similarity[:, :3])
            self._means["nir_ssim"].add(similarity[:, 3:])
        if judges.inception and real.features is not None:
            self._features.append((judges.inception(rgb), real.features))
        if judges.lpips and real.valid.all():
            self._means["lpips"].add(judges.lpips(rgb, real.rgb))
        tokens = self._tokens_of(judge.cut_tiles(rgb, real.valid), judges.device)
        self._tokens.append((tokens, real.tokens))
        distances = metrics.cosine_distances(tokens, real.tokens)
        self._means["token_distance"].add(distances)
        return ratio(float(distances.sum()), distances.size)

    def scores(self) -> Scores:
        """What both tasks report."""
        scores: Scores = {}
        for prefix in ("", "nir_"):
            if (error := self._means[f"{prefix}error"].value) is not None:
                scores[f"{prefix}psnr"] = metrics.psnr(error)
                scores[f"{prefix}ssim"] = self._means[f"{prefix}ssim"].value
        if self._features:
            scores["fid"] = metrics.frechet_distance(*map(np.stack, zip(*self._features, strict=True)))
        if "lpips" in self._means:
            scores["lpips"] = self._means["lpips"].value
        return scores

    def kernel_distance(self) -> float | None:
        return metrics.kernel_distance(*map(np.concatenate, zip(*self._tokens, strict=True)))

    def token_distance(self) -> float | None:
        return self._means["token_distance"].value
