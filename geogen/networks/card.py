"""A model folder: `card.json` beside safetensors weights. Reading one needs no torch."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from geogen.errors import ModelError
from geogen.networks.interface import Task

FORMAT = 1
CARD_FILE = "card.json"
WEIGHTS_FILE = "model.safetensors"
BUNDLED = Path(__file__).parent / "bundled"


@dataclass
class Card:
    name: str
    task: Task
    preset: str
    res: float
    """Ground metres a pixel of the output that it was trained for."""
    config: dict[str, Any] = field(default_factory=dict)
    """Whatever rebuilds the networks."""
    defaults: dict[str, Any] = field(default_factory=dict)
    """The `Sampling` fields that this model takes, with their values when not given."""
    map_style: str | None = None
    styles: list[str] = field(default_factory=list)
    backbone: str | None = None
    data: list[str] = field(default_factory=list)
    credits: list[str] = field(default_factory=list)
    training: list[dict[str, Any]] = field(default_factory=list)
    """Each run that led to these weights, oldest first: command, steps, minutes and device."""
    scores: dict[str, Any] = field(default_factory=dict)
    limits: list[str] = field(default_factory=list)
    format: int = FORMAT

    @property
    def takes_scene(self) -> bool:
        return self.task == "synth" and "scene_width" in self.config

    def save(self, folder: Path) -> None:
        text = json.dumps(asdict(self), indent=2, ensure_ascii=False)
        (folder / CARD_FILE).write_text(text + "\n", encoding="utf-8")


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    card: Card

    @cached_property
    def sha256(self) -> str:
        """Of the weights; with several files, of their bytes in the order of their paths."""
        digest = hashlib.sha256()
        for weights in sorted(self.path.rglob("*.safetensors")):
            with weights.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        return digest.hexdigest()


def is_hub_id(name: str) -> bool:
    # A mistyped path into a real folder must not be sent to the hub.
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and not Path(name).parent.is_dir()


def download(hub_id: str, patterns: tuple[str, ...] = ("*.json", "*.safetensors")) -> Path:
    """The cached folder of a hub repository's matching files."""
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(hub_id, allow_patterns=list(patterns)))
    except Exception as error:  # the hub's client raises many unrelated kinds
        reason = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"'{hub_id}' is not a folder here, and Hugging Face did not serve it: {reason} "
            "Check the name and the connection."
        ) from error
