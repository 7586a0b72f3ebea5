"""One Overpass query, on the operators' terms: one at a time, with a rest after a refusal."""

import hashlib
import logging
import os
import re
import time
from pathlib import Path

import requests
from filelock import FileLock

from geogen.core import web
from geogen.core.cache import cache_folder
from geogen.errors import SourceError
from geogen.osm.overpass.queries import RUN_SECONDS, with_settings
from geogen.osm.read.extracts.elements import Element, read_elements

log = logging.getLogger("geogen")

ATTEMPTS = 3
RESTS = {429: 30.0, 502: 5.0, 503: 5.0, 504: 5.0}
"""Seconds to wait after each status that is worth another try. The operators require the first."""
LONGEST_REST = float(RUN_SECONDS)
MEBIBYTES = (128, 512)
"""The memory that a query declares, in turn. A full server admits only small claims."""
_NEXT_STEP = "Try later or with a smaller area, or give an extract with --osm."
# A server may send any of these with any status, as a web page or as a remark in its JSON.
_BUSY = re.compile(rb"runtime error.*(duplicate_query|request_read_and_idx::(timeout|rate_limited))")
_NO_AREAS = re.compile(rb"runtime error.*(_areas\b|\barea(s|_\w+)\.bin|dispatcher .* turned off)")
_NO_MEMORY = re.compile(rb"runtime error.*out of memory")


class NoAreasError(SourceError):
    """The server may lack the areas that `is_in` needs, as many self-hosted ones do."""


def ask(url: str, query: str) -> list[Element]:
    """The whole answer, or a `SourceError` with the server's reason."""
    server = f"Overpass at {web.host(url)}"
    for mebibytes in MEBIBYTES:
        reply = _post(url, with_settings(query, mebibytes), server)
        if not _says(reply, _NO_MEMORY):
            break
    failure = NoAreasError if _says(reply, _NO_AREAS) else SourceError
    if _is_busy(reply):
        raise SourceError(f"{server} is busy ({web.reason(reply)}). {_NEXT_STEP}")
    if reply.status_code != 200:
        raise failure(f"{server} refused the request ({web.reason(reply)}). {_NEXT_STEP}")
    try:
        return read_elements(reply.json(), whole=True)
    except requests.JSONDecodeError:
        cause = "its reply is cut short" if reply.content.lstrip().startswith(b"{") else web.reason(reply)
    except ValueError as error:
        cause = str(error)
    raise failure(f"{server} did not send a whole map ({cause}). {_NEXT_STEP}")


def _post(url: str, query: str, server: str) -> requests.Response:
    name = f"overpass-{hashlib.sha256(server.encode()).hexdigest()[:16]}"
    # Both files are shared by all of this user's runs.
    with FileLock(cache_folder("locks") / name):
        rest_until = cache_folder("locks") / f"{name}-rest"
        for attempt in range(ATTEMPTS):
            _rest(rest_until, server)
            with web.reaching("Overpass", url, "Check the connection, or give an extract with --osm."):
                reply = web.session(retries=0).post(
                    web.endpoint(url, "interpreter"),
                    {"data": query},
                    timeout=(web.TIMEOUT[0], RUN_SECONDS + 30),
                )
            if not _is_busy(reply):
                break
            rest_until.touch()
            os.utime(rest_until, (time.time(), time.time() + _rest_seconds(reply, attempt)))
    return reply


def _says(reply: requests.Response, error: re.Pattern[bytes]) -> bool:
    return bool(error.search(reply.content[-4096:]))


def _is_busy(reply: requests.Response) -> bool:
    return _says(reply, _BUSY) or (reply.status_code in RESTS and not _says(reply, _NO_AREAS))


def _rest(until: Path, server: str) -> None:
    seconds = min(until.stat().st_mtime - time.time(), LONGEST_REST) if until.exists() else 0
    if seconds > 0:
        log.info(f"{server} is busy. Waiting {seconds:.0f} s.")
        time.sleep(seconds)


def _rest_seconds(reply: requests.Response, attempt: int) -> float:
    usual = RESTS.get(reply.status_code, RESTS[429])
    if attempt == ATTEMPTS - 2 and b"duplicate_query" in reply.content:
        # The server remembers a query for as long as its timeout, so the last try waits that out.
        usual = RUN_SECONDS - RESTS[429]
    asked = reply.headers.get("Retry-After", "")
    return max(usual, min(float(asked), LONGEST_REST) if asked.isdecimal() else 0)
