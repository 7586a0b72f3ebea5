"""How long jobs report on their way. Remarks go to the `geogen` logger; counts go to a callback."""

from collections.abc import Callable

type Progress = Callable[[str, float, float], None]
"""Called with the stage's name, the work done and the work in all."""


def silent(stage: str, done: float, total: float) -> None:
    """The default `Progress`, which shows nothing."""
