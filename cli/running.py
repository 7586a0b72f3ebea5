"""What every command does around its one call: options in, one report or one plain error out."""

import json
import os
import re
import signal
from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature
from typing import Any

import typer

from geogen.errors import GeogenError

from .display import reporting, say
from .options import JSON
from .process import Stopped
from .reports import Report
from .words import NOT_UTF8, check_text


def takes(*parameters: Parameter) -> Callable[[Callable[..., Report]], Callable[..., None]]:
    """Give a command these options and `--json`. It is called with those that were given, and `progress`."""

    def decorate(command: Callable[..., Report]) -> Callable[..., None]:
        @wraps(command)
        def run(**values: Any) -> None:
            as_json = values.pop("json")
            given = {name: value for name, value in values.items() if value is not None}
            try:
                check_text(given.values())
                with reporting() as progress:
                    report = command(**given, progress=progress)
            except (Exception, KeyboardInterrupt) as error:
                if os.environ.get("GEOGEN_DEBUG"):
                    raise
                message, status = _explained(error)
                say(f"Error: {' '.join(message.splitlines())}")
                raise typer.Exit(status) from None
            if os.environ.get("RANK", "0") == "0":  # `accelerate launch` runs a copy for each GPU
                print(json.dumps(report.fields, default=str) if as_json else report.text)

        run.__signature__ = Signature([*parameters, JSON])  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*parameters, JSON)}
        return run

    return decorate


def _explained(error: BaseException) -> tuple[str, int]:
    """The message and the exit status."""
    if isinstance(error, KeyboardInterrupt):
        number = error.args[0] if isinstance(error, Stopped) else signal.SIGINT
        return "Stopped before the end. Run the same command to continue.", 128 + number
    if isinstance(error, GeogenError):
        return str(error), 1
    if isinstance(error, UnicodeEncodeError) and error.encoding == "utf-8":  # from a folder's listing
        return NOT_UTF8.format(error.object[:300]), 1
    if isinstance(error, MemoryError):
        return "Out of memory. Close other programs, or choose a smaller area or batch.", 1
    if isinstance(error, OSError) and error.strerror:
        where = f": {error.filename}" if error.filename else ""
        return f"{error.strerror}{where}. Put that right and run the same command again.", 1
    detail = re.sub(r"\w+://\S+", "(address)", str(error))  # an address may hold a key
    return f"Unexpected {type(error).__name__}: {detail}. Set GEOGEN_DEBUG=1 to see where, and report it.", 1
