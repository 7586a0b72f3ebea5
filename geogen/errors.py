"""The errors that geogen raises on purpose. Each message gives the cause and the next step."""

from collections.abc import Iterator
from contextlib import contextmanager


class GeogenError(Exception):
    """Base of every error that a user can act on."""


class InputError(GeogenError):
    """An area, file or setting cannot be used as given."""


class SourceError(GeogenError):
    """A server failed, refused, or has nothing for the request."""


class ModelError(GeogenError):
    """A model is missing, damaged, or does not suit the job or the device."""


class OutputError(GeogenError):
    """The result cannot be written where it was asked for."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import of an optional package into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise GeogenError(
            f"This needs the optional package '{error.name}'. "
            f'In the geogen folder, run: pip install ".[{extra}]"'
        ) from error
