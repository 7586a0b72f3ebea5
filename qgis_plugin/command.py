"""One run of the `geogen` command: its progress, remarks, error and result, in Processing's terms."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any, Dict, List

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from .installer import update
from .locate import find_command, private_environment, program_in, version_mismatch
from .process import run


class _Listener:
    """Sorts the lines of standard error into progress, remarks and the closing error message."""

    def __init__(self, feedback: QgsProcessingFeedback) -> None:
        self.feedback = feedback
        self.stage = ""
        self.last_remark = ""
        self.error: List[str] = []

    def __call__(self, line: str) -> None:
        if line.startswith('{"stage"'):
            self.show_progress(**json.loads(line))
        elif self.error:
            self.error.append(line)
        elif line.startswith("Error: "):
            self.error.append(line.partition(" ")[2])
        else:
            self.last_remark = line
            (self.feedback.pushWarning if line.startswith("Warning: ") else self.feedback.pushInfo)(line)

    def show_progress(self, stage: str, done: float, total: float) -> None:
        if stage != self.stage:
            self.stage = stage
            self.feedback.setProgressText(stage)
        self.feedback.setProgress(100 * done / total if total else 0)


def run_geogen(words: List[str], outputs: List[Path], feedback: QgsProcessingFeedback) -> Dict[str, Any]:
    """What the command prints for `--json`. If it is cancelled, what it left of `outputs` is removed."""
    command = find_command()
    mismatch = version_mismatch(command, feedback)
    if mismatch and Path(command).parent == program_in(private_environment(), "geogen").parent:
        update(feedback)
        mismatch = version_mismatch(command, feedback)
    if mismatch:
        feedback.pushWarning(mismatch)

    listener = _Listener(feedback)
    leftovers = [path for out in outputs for path in _own_files(out)]
    arguments = [command, *words, "--json"]
    try:
        code, output = run(arguments, feedback, listener, {"GEOGEN_PROGRESS": "json"})
    except QgsProcessingException:  # cancelled
        for path in leftovers:
            _remove(path)
        raise
    if code == 0:
        with suppress(ValueError):
            return json.loads(output)
    reason = "\n".join(listener.error) or (
        f"{command} ended without a result (exit code {code}). {listener.last_remark}".strip()
    )
    raise QgsProcessingException("\n".join(filter(None, [reason, mismatch])))


def _own_files(out: Path) -> List[Path]:
    """What a run that starts now may leave behind: a stopped command keeps its work, to resume from."""
    target = out.resolve()
    scratch, lock = (target.with_name(f".{target.name}.{suffix}") for suffix in ("geogen", "geogen.lock"))
    if os.path.lexists(scratch):  # another run's, which may still be going
        return []
    return [path for path in (target, scratch, lock) if not os.path.lexists(path)]


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()
