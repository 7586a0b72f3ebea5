"""One Overpass query, on the operators' terms: one at a time, with a rest after a refusal."""

import hashlib
import logging
import os
import time
from pathlib import Path

import requests
from filelock import FileLock

from geogen.core import web
from geogen.core.cache import cache_folder
from geogen.errors import SourceError
from geogen.osm.overpass.queries import RUN_SECONDS
from geogen.osm.overpass.replies import Element, read_elements

log = logging.getLogger("geogen")

ATTEMPTS = 3
RESTS = {429: 30.0, 502: 5.0, 503: 5.0, 504: 5.0}
"""Seconds to wait after each status that is worth another try. The operators require the first."""
LONGEST_REST = 120.0
_NEXT_STEP = "Try later or with a smaller area, or give an extract with --osm."


def ask(url: str, query: str) -> list[Element]:
    """The whole answer, or a `SourceError` with the server's reason."""
    server = f"Overpass at {web.host(url)}"
    name = f"overpass-{hashlib.sha256(server.encode()).hexdigest()[:16]}"
    # Both files are shared by all of this user's runs.
    with FileLock(cache_folder("locks") / name):
        rest_until = cache_folder("locks") / f"{name}-rest"
        for _ in range(ATTEMPTS):
            _rest(rest_until, server)
            with web.reaching("Overpass", url, "Check the connection, or give an extract with --osm."):
                reply = web.session(retries=0).post(
                    web.endpoint(url, "interpreter"),
                    {"data": query},
                    timeout=(web.TIMEOUT[0], RUN_SECONDS + 30),
                )
            if reply.status_code not in RESTS:
                break
            rest_until.touch()
            os.utime(rest_until, (time.time(), time.time() + _rest_seconds(reply)))
    if reply.status_code != 200:
        raise SourceError(f"{server} refused the request ({web.reason(reply)}). {_NEXT_STEP}")
    try:
        return read_elements(reply.json())
    except requests.JSONDecodeError:
        cause = "its reply is cut short" if reply.content.lstrip().startswith(b"{") else web.reason(reply)
    except ValueError as error:
        cause = str(error)
    raise SourceError(f"{server} did not send a whole map ({cause}). {_NEXT_STEP}")


def _rest(until: Path, server: str) -> None:
    seconds = min(until.stat().st_mtime - time.time(), LONGEST_REST) if until.exists() else 0
    if seconds > 0:
        log.info(f"{server} is busy. Waiting {seconds:.0f} s.")
        time.sleep(seconds)


def _rest_seconds(reply: requests.Response) -> float:
    asked = reply.headers.get("Retry-After", "")
    return max(RESTS[reply.status_code], min(float(asked), LONGEST_REST) if asked.isdecimal() else 0)
