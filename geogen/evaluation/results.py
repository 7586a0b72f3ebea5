"""What scoring gives back, and its averages."""

import io
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np
from PIL import Image

from geogen.evaluation.comparison import Scores
from geogen.evaluation.metrics import Floats

type Table = dict[str, Scores]
"""By method: the model, its variants, and the baselines."""


@dataclass(frozen=True)
class ChipResult:
    id: str
    distance: float | None
    """The mean of 1 − cosine between the model's tokens and the real ones."""
    error: float
    """Mean absolute difference, which ranks chips that are too small for a token."""
    pictures: dict[str, bytes]
    """JPEG files, by caption."""


@dataclass(frozen=True)
class SetResult:
    facts: dict[str, Any]
    scores: Table
    chips: list[ChipResult] = field(repr=False)


def jpeg(image: Floats) -> bytes:
    buffer = io.BytesIO()
    pixels = (image[..., :3].clip(0, 1) * 255).round().astype(np.uint8)
    Image.fromarray(pixels).save(buffer, "JPEG", quality=92, subsampling=0)
    return buffer.getvalue()


def averaged(tables: list[Table]) -> Table:
    """Each score's mean over the sets that could measure it."""
    gathered: dict[str, dict[str, list[float]]] = {}
    for table in tables:
        for method, scores in table.items():
            for name, value in scores.items():
                values = gathered.setdefault(method, {}).setdefault(name, [])
                values += [] if value is None else [value]
    return {
        method: {name: fmean(values) if values else None for name, values in scores.items()}
        for method, scores in gathered.items()
    }
