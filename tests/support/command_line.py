"""Run the `geogen` command as a user does: in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

from geogen_cli.app import app
from typer.testing import CliRunner

ROOT = Path(__file__).parents[2]
SAMPLE_MAP = ROOT / "sample_aoi" / "map.geojson"
SAMPLE_BOX = "15.006,50.016,15.008,50.0172"
COMMAND = [sys.executable, "-m", "geogen_cli"]


def run(*words, cwd=None, command=COMMAND, **environment):
    return subprocess.run(
        [*command, *map(str, words)],
        cwd=cwd,
        env=os.environ | {"PYTHONUTF8": "1"} | environment,
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )


def invoke(*words):
    """The same within this process, which is far quicker. The result has `exit_code`."""
    return CliRunner().invoke(app, list(map(str, words)))


def imported(result):
    """The top-level packages that a run with PYTHONPROFILEIMPORTTIME=1 loaded."""
    lines = [line for line in result.stderr.splitlines() if line.startswith("import time:")]
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
