"""The report: one page that holds its own pictures and asks nothing of the network."""

import base64
from importlib.resources import files
from typing import Any

from geogen.errors import needs_extra
from geogen.evaluation.results import ChipResult, SetResult
from geogen.evaluation.tables import as_text, columns_of

with needs_extra("train"):
    import jinja2

SHOWN = 4
"""Typical chips, and worst chips, of each set."""


def render_report(metrics: dict[str, Any], results: list[SetResult]) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["data_url"] = lambda data: f"data:image/jpeg;base64,{base64.b64encode(data).decode()}"
    template = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    return template.render(
        **metrics, results=results, as_text=as_text, columns=columns_of(metrics["scores"]), pick=pick_chips
    )


def pick_chips(chips: list[ChipResult]) -> dict[str, list[ChipResult]]:
    """The worst, and as many from evenly spaced ranks of the rest, so that nobody chooses the best."""
    ranked = sorted(chips, key=lambda chip: (chip.distance or 0, chip.error), reverse=True)
    cut = min(SHOWN, (len(ranked) + 1) // 2)
    worst, rest = ranked[:cut], ranked[cut:]
    count = min(SHOWN, len(rest))
    typical = [rest[(2 * index + 1) * len(rest) // (2 * count)] for index in range(count)]
    return {"Typical chips": typical, "Worst chips": worst}
