"""Finding a model by name, folder or hub id, and reading its card."""

import json
import os
from pathlib import Path

from geogen.errors import ModelError
from geogen.networks.card import (
    BUNDLED,
    CARD_FILE,
    FORMAT,
    WEIGHTS_FILE,
    Card,
    ModelFolder,
    download,
    is_hub_id,
)
from geogen.networks.interface import Task
from geogen.networks.sd21.cards import stock_card


def find_model(model: str | Path | None, task: Task) -> ModelFolder:
    """The model for `task` from a bundled name, a folder or a hub id; by default, the bundled one."""
    folder = read_folder(locate(model or f"{task}-compact"))
    if folder.card.task != task:
        raise ModelError(
            f"The model '{model}' is for {folder.card.task}, not {task}. "
            f"Name a {task} model, or none to use the bundled one."
        )
    return folder


def locate(model: str | Path) -> Path:
    path = Path(os.path.expanduser(model))  # noqa: PTH111  (pathlib's raises for "~name")
    if path.name in (CARD_FILE, WEIGHTS_FILE) and path.is_file():
        path = path.parent
    if path.is_dir():
        return path.resolve()
    if model in {bundled.name for bundled in BUNDLED.glob("*")}:
        return BUNDLED / model
    if isinstance(model, str) and is_hub_id(model):
        return download(model)
    raise ModelError(
        f"There is no model '{model}'. Give a model folder, a hub id or a name from `geogen models`."
    )


def read_folder(path: Path) -> ModelFolder:
    file = path / CARD_FILE
    try:
        fields = json.loads(file.read_bytes())
        if not isinstance(fields, dict):
            raise ValueError("it is not a JSON object")
        if isinstance(fields.get("format"), int) and fields["format"] > FORMAT:
            raise ModelError(f"The model in {path} was made by a newer geogen. Upgrade geogen to use it.")
        return ModelFolder(path, Card.from_json(fields))
    except FileNotFoundError:
        if card := stock_card(path):
            return ModelFolder(path, card)
        raise ModelError(f"{path} has no {CARD_FILE}. Give a folder that `geogen train` finished.") from None
    except OSError as error:
        raise ModelError(
            f"Cannot read {file}: {error.strerror}. Check the folder and its permissions."
        ) from error
    except ValueError as error:
        raise ModelError(f"{file} is damaged: {error}. Correct or restore it, or train again.") from error
