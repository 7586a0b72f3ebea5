"""What each command prints on stdout when it has finished."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from geogen.evaluation.tables import as_lines

if TYPE_CHECKING:
    from geogen.datasets.folder import Dataset
    from geogen.networks.card import ModelFolder


class Report(NamedTuple):
    text: str
    fields: dict[str, Any]
    """The same for `--json`."""


def of_rasters(result: Any, dry_run: bool) -> Report:
    """For a finished mosaic, or the plan of one."""
    text = str(result) if dry_run else "\n".join(f"Wrote {path}" for path in result.outputs)
    return Report(text, result.summary())


def of_dataset(dataset: Dataset) -> Report:
    train, val = len(dataset.records("train")), len(dataset.records("val"))
    return Report(
        f"Wrote {dataset.path}: {train} training and {val} validation chips at {dataset.res:g} m",
        {"output": dataset.path, "task": dataset.task, "res": dataset.res, "train": train, "val": val},
    )


def of_training(model: ModelFolder) -> Report:
    return Report(f"Wrote {model.path}", {"output": model.path, "card": asdict(model.card)})


def of_evaluation(metrics: dict[str, Any], out: str) -> Report:
    folder = Path(out).expanduser().absolute()
    outputs = [folder / "metrics.json", folder / "report.html"]
    return Report(
        "\n".join([as_lines(metrics["scores"]), *(f"Wrote {path}" for path in outputs)]),
        {"output": folder, "outputs": outputs, "metrics": metrics},
    )


def of_models(models: list[ModelFolder], whole_cards: bool) -> Report:
    cards = [asdict(model.card) | {"path": model.path, "sha256": model.sha256} for model in models]
    text = "\n\n".join(map(_card_text, cards)) if whole_cards else _table(cards)
    return Report(text, {"output": None, "models": cards})


def _table(cards: list[dict[str, Any]]) -> str:
    rows = [("MODEL", "TASK", "PIXEL", "STYLES")]
    rows += [(card["name"], card["task"], f"{card['res']:g} m", ", ".join(card["styles"])) for card in cards]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
    return "\n".join([*lines, "", "For a model's data, credits, scores and limits: geogen models MODEL"])


def _card_text(card: dict[str, Any]) -> str:
    lines = [f"{card['name']}: {card['task']} at {card['res']:g} m, preset {card['preset']}"]
    for field in (
        "styles",
        "defaults",
        "backbone",
        "data",
        "credits",
        "training",
        "scores",
        "limits",
        "path",
    ):
        value = card[field]
        rows = value if isinstance(value, list) and field != "styles" else [value]
        lines += [f"  {'' if n else field:<10}{_inline(row)}" for n, row in enumerate(rows) if row]
    return "\n".join(lines)


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(
            f"{name} ({_inline(item)})" if isinstance(item, dict) else f"{name} {_inline(item)}"
            for name, item in value.items()
            if item is not None
        )
    if isinstance(value, list):
        return ", ".join(map(_inline, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)
