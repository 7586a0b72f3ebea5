"""HTTP as geogen speaks it: a name of its own, timeouts, bounded retries, and no secrets in messages."""

import html
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from geogen import __version__
from geogen.errors import SourceError

USER_AGENT: str = f"geogen/{__version__} (georeferenced imagery tool)"
TIMEOUT: tuple[float, float] = (10.0, 60.0)
"""Seconds to connect, and to wait for each part of a reply."""
CONNECTIONS = 16


class _Session(requests.Session):
    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        return super().send(request, **options | {"timeout": options.get("timeout") or TIMEOUT})


def session(retries: int = 3) -> requests.Session:
    """Retries broken connections and busy servers, POST included. The last reply is returned, not raised."""
    retry = Retry(
        total=retries,
        backoff_factor=0.5,
        status_forcelist=(429, 500, 502, 503, 504),
        allowed_methods=None,
        raise_on_status=False,
        retry_after_max=60,
    )
    client = _Session()
    client.headers["User-Agent"] = USER_AGENT
    for scheme in ("http://", "https://"):
        client.mount(scheme, HTTPAdapter(max_retries=retry, pool_maxsize=CONNECTIONS))
    return client


def endpoint(url: str, name: str) -> str:
    """The address of one call of a service, whether `url` names the service or that call."""
    base, mark, query = url.strip().partition("?")
    return f"{base.rstrip('/').removesuffix(f'/{name}')}/{name}{mark}{query}"


def redacted(url: str) -> str:
    """The address without its user name, password, query and fragment."""
    return re.split(r"[?#]", re.sub(r"(^|//)[^/?]*@", r"\1", url, count=1))[0]


def host(url: str) -> str:
    """Only the server's name and port, for services that take their key in the path."""
    name = redacted(url).split("//", 1)[-1].partition("/")[0]
    # A password with an unescaped slash leaves its first half where the port should be.
    return re.sub(r":(?!\d+$)[^\]]*$", "", name)


def reason(reply: requests.Response) -> str:
    """The status and the server's own words, as one short line."""
    text = re.sub(r"(?is)<(head|script|style)\b.*?</\1>|<[^>]*>", " ", reply.text[:20_000])
    text = re.sub(
        r"\S*[/?&][^\s=]*=\S+", "(address)", html.unescape(text)
    )  # a page may echo our query string
    words = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return f"HTTP {reply.status_code}: {words[:400] or reply.reason}"


@contextmanager
def reaching(
    service: str, url: str, next_step: str = "Check the address and the connection."
) -> Iterator[None]:
    """Turn a failure of the connection into a `SourceError`. The library's text quotes the address."""
    try:
        yield
    except requests.RequestException as error:
        raise SourceError(f"{service} at {host(url)} {_failure(error)}. {next_step}") from None


def _failure(error: requests.RequestException) -> str:
    if isinstance(error, ValueError):
        return "is not a web address that starts with http:// or https://"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "broke off its reply"
    root: BaseException = error
    while deeper := root.__cause__ or root.__context__:
        root = deeper
    if isinstance(root, TimeoutError):
        return "did not answer in time"
    return f"cannot be reached ({getattr(root, 'strerror', None) or type(root).__name__})"
