"""Make a trained model the bundled one: python scripts/bundle.py MODEL REPORT

REPORT is the folder that `geogen eval` wrote for that model. The bundled card keeps its list of limits.
"""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from geogen.api.eval import METRICS_FILE
from geogen.networks.card import BUNDLED, WEIGHTS_FILE
from geogen.networks.folders import read_folder


def bundle(model: Path, report: Path) -> None:
    trained, metrics = read_folder(model), json.loads((report / METRICS_FILE).read_bytes())
    if metrics["model"]["sha256"] != trained.sha256:
        sys.exit(f"{report} scores other weights than those in {model}. Run `geogen eval` on them.")
    bundled = read_folder(BUNDLED / f"{trained.card.task}-{trained.card.preset}")
    scores = {"datasets": ", ".join(one["dataset"] for one in metrics["sets"])}
    scores |= {name: round(value, 3) for name, value in metrics["headline"].items()}
    shutil.copyfile(model / WEIGHTS_FILE, bundled.path / WEIGHTS_FILE)
    replace(trained.card, name=bundled.card.name, scores=scores, limits=bundled.card.limits).save(
        bundled.path
    )


if __name__ == "__main__":
    bundle(*map(Path, sys.argv[1:]))
