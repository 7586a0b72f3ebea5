"""Georeferenced imagery from diffusion models.

Each command is the function of the same name here. They load on first use, so the import is instant.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from geogen.errors import GeogenError

if TYPE_CHECKING:
    from geogen.dataset import dataset
    from geogen.eval import eval
    from geogen.fetch import fetch
    from geogen.models import models
    from geogen.render import render
    from geogen.superres import superres
    from geogen.synth import synth
    from geogen.train import train

__version__ = "0.1.0"
__all__ = ["GeogenError", "dataset", "eval", "fetch", "models", "render", "superres", "synth", "train"]


class _Package(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'geogen' has no attribute {name!r}")
        return getattr(import_module(f"geogen.{name}"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        # Importing `geogen.synth` binds that module here, which would hide the function.
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return [*__all__, "__version__"]


sys.modules[__name__].__class__ = _Package
