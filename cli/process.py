"""The command as a process: its streams and signals, a quick start and a quick exit."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from threading import Timer
from types import FrameType

START_SECONDS = 3.0


class Stopped(KeyboardInterrupt):
    """Carries the signal's number. Jobs tidy up after it as they do after Ctrl-C."""


def run_as_process(program: Callable[[], object]) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a legacy code page lacks many letters of names
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # torch's huge pages: far fewer page faults
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    _stop_on_signals()
    _collect_nothing_at_first()
    status: list[int] = []
    atexit.register(_leave, status)
    try:
        program()
    except SystemExit as ending:
        if isinstance(ending.code, int):
            status.append(ending.code)
        raise


def _stop_on_signals() -> None:
    def stop(number: int, frame: FrameType | None) -> None:
        raise Stopped(number)

    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):
        # Each system has only some of them, and a signal that `nohup` ignores stays ignored.
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), stop)


def _collect_nothing_at_first() -> None:
    """Imports make a great many objects and no garbage, and each collection would walk them again."""

    def collect_from_now_on() -> None:
        gc.freeze()
        gc.enable()

    later = Timer(START_SECONDS, collect_from_now_on)
    later.daemon = True
    later.start()
    gc.disable()


def _leave(status: list[int]) -> None:
    """Runs after the libraries' own exit handlers, and skips only the slow freeing of their objects."""
    if status:
        with suppress(OSError):  # Python's own exit then reports the stream that failed
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status[0])
