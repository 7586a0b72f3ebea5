"""What the user sees on stderr while a command runs: remarks, and progress with the time left."""

import json
import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta

from geogen.core.progress import Progress

LOG_EVERY = 15.0
"""Seconds between progress lines where there is no terminal."""


def say(line: str) -> None:
    # One write, so that threads do not mix their lines; the bar swaps `sys.stderr` to print above itself.
    sys.stderr.write(f"{line}\n")
    sys.stderr.flush()


class _Remarks(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"{'Warning: ' if record.levelno >= logging.WARNING else ''}{record.getMessage()}")


@contextmanager
def reporting() -> Iterator[Progress]:
    """Print the `geogen` logger's remarks, and give the callback that shows progress."""
    logger = logging.getLogger("geogen")
    remarks = _Remarks()
    with ExitStack() as stack:
        stack.callback(logger.setLevel, logger.level)
        stack.callback(setattr, logger, "propagate", logger.propagate)
        stack.callback(logger.removeHandler, remarks)
        logger.setLevel(logging.INFO)
        logger.propagate = False  # a library that sets up the root logger would print each remark again
        logger.addHandler(remarks)
        if os.environ.get("GEOGEN_PROGRESS") == "json":
            yield _json_line
        else:
            yield _bar(stack) if sys.stderr.isatty() else _LogLines()


def _json_line(stage: str, done: float, total: float) -> None:
    say(json.dumps({"stage": stage, "done": done, "total": total}, default=float))


def _bar(stack: ExitStack) -> Progress:
    from rich import progress as rich
    from rich.console import Console

    bar = rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeRemainingColumn(),
        rich.TextColumn("left"),
        console=Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        speed_estimate_period=120,
    )

    def show(stage: str, done: float, total: float) -> None:
        if not bar.tasks:
            stack.enter_context(bar)
            bar.add_task("")
        task = bar.tasks[0]
        if task.description != stage or done < task.completed:
            # Work that a resumed run starts with must not count towards its speed.
            bar.reset(task.id, description=stage, total=total, completed=int(done))
        bar.update(task.id, total=total, completed=done)

    return show


class _LogLines:
    def __init__(self) -> None:
        self.stage = ""
        self.first_done = 0.0
        self.started = self.printed = time.monotonic()

    def __call__(self, stage: str, done: float, total: float) -> None:
        now = time.monotonic()
        if stage != self.stage:
            self.stage, self.first_done, self.started = stage, done, now
        elif now - self.printed >= LOG_EVERY and self.first_done < done < total:
            self.printed = now
            left = (now - self.started) * (total - done) / (done - self.first_done)
            say(f"{stage}: {done / total:.0%}, {timedelta(seconds=round(left))} left")
