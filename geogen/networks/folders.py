"""Finding a model by name, folder or hub id, and reading its card."""

import json
from pathlib import Path

from geogen.errors import ModelError
from geogen.networks.card import BUNDLED, CARD_FILE, FORMAT, Card, ModelFolder, download, is_hub_id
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
    if Path(model).is_dir():
        return Path(model).resolve()
    if model in {path.name for path in BUNDLED.glob("*")}:
        return BUNDLED / model
    if isinstance(model, str) and is_hub_id(model):
        return download(model)
    raise ModelError(
        f"There is no model '{model}'. Give a model folder, a hub id or a name from `geogen models`."
    )


def read_folder(path: Path) -> ModelFolder:
    try:
        fields = json.loads((path / CARD_FILE).read_bytes())
        if fields["format"] > FORMAT:
            raise ModelError(f"The model in {path} was made by a newer geogen. Upgrade geogen to use it.")
        return ModelFolder(path, Card(**fields))
    except FileNotFoundError:
        if card := stock_card(path):
            return ModelFolder(path, card)
        raise ModelError(f"{path} has no {CARD_FILE}. Give a folder that `geogen train` finished.") from None
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise ModelError(f"{path / CARD_FILE} is damaged ({error}). Restore it, or train again.") from error
