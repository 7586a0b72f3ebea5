"""A model folder: `card.json` beside safetensors weights. Reading one needs no torch."""

import hashlib
import json
import math
import re
from dataclasses import MISSING, asdict, dataclass, field, fields
from functools import cached_property
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Self, TypeAliasType, get_args, get_origin, get_type_hints

from geogen.errors import ModelError
from geogen.networks.interface import Sampling, Task

FORMAT = 1
CARD_FILE = "card.json"
WEIGHTS_FILE = "model.safetensors"
BUNDLED = Path(__file__).parent / "bundled"


@dataclass
class Card:
    """What a model is, what it learned from, and how to rebuild and run it."""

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

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        """Raises a `ValueError` that names the first field at fault."""
        for each in fields(cls):
            if each.default is MISSING and each.default_factory is MISSING and each.name not in values:
                raise ValueError(f'"{each.name}" is missing')
        _check_types(values, cls)
        card = cls(**values)
        _check_types(card.defaults, Sampling)
        if not 0.001 <= card.res <= 10_000:
            raise ValueError(f'"res" is {card.res}, which is no pixel size in metres')
        if (card.defaults.get("steps") or 0) < 1:
            raise ValueError('"defaults" gives no "steps" of 1 or more')
        if card.defaults.get("style") not in (None, *card.styles):
            raise ValueError('the default "style" is not among "styles"')
        if card.task == "synth" and card.map_style is None:
            raise ValueError('"map_style" is missing')
        return card

    @property
    def takes_scene(self) -> bool:
        return self.task == "synth" and "scene_width" in self.config

    def save(self, folder: Path) -> None:
        text = json.dumps(asdict(self), indent=2, ensure_ascii=False)
        (folder / CARD_FILE).write_text(text + "\n", encoding="utf-8")


def _check_types(values: dict[str, Any], declared_by: type) -> None:
    types = get_type_hints(declared_by)
    for name, value in values.items():
        if name not in types:
            raise ValueError(f'"{name}" is not a known field')
        if not _is_of_type(value, types[name]):
            raise ValueError(f'"{name}" cannot be {json.dumps(value)[:60]}')


def _is_of_type(value: Any, kind: Any) -> bool:
    origin, parts = get_origin(kind), get_args(kind)
    if isinstance(kind, TypeAliasType):
        return _is_of_type(value, kind.__value__)
    if origin is Literal:
        return value in parts
    if origin is UnionType:
        return any(_is_of_type(value, part) for part in parts)
    if origin is list:
        return isinstance(value, list) and all(_is_of_type(item, parts[0]) for item in value)
    if kind is float:
        return type(value) in (int, float) and -math.inf < value < math.inf
    return type(value) is (origin or kind)


@dataclass(frozen=True)
class ModelFolder:
    """A model on disk: its folder, its card, and the hash of its weights."""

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
