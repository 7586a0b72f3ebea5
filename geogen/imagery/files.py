"""A raster that GDAL opens on first use and keeps open, with its failures as plain messages."""

import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from geogen.errors import InputError

# Threads undo each other's `catch_warnings`. Such a file gets a message of its own.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module=__name__)


class RasterFile:
    """Safe to use from several threads, and to pickle."""

    drivers: Sequence[str] | None = None

    def __init__(self, address: str, name: str, **open_options: str) -> None:
        """`address` is as GDAL takes it. `name` is for messages, with no folder and no secret in it."""
        self.address, self.name, self._open_options = address, name, open_options
        self._dataset: DatasetReader | None = None
        self._opened_at = ""
        self._lock = threading.Lock()

    @contextmanager
    def opened(self) -> Iterator[DatasetReader]:
        # One handle for all threads: its cache then decodes each strip or JPEG 2000 tile once.
        try:
            with self._lock, rasterio.Env(**self._settings()):
                address = self._current_address()
                if self._dataset is None or address != self._opened_at:
                    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
                        self._dataset = DatasetReader(
                            address, driver=self.drivers, sharing=False, **self._open_options
                        )
                    self._opened_at = address
                yield self._dataset
        except (RasterioError, CPLE_BaseError) as error:
            root: BaseException = error
            while root.__cause__:
                root = root.__cause__
            raise self.failure(" ".join(str(root).replace(self.address, self.name).split())) from None

    def close(self) -> None:
        """Let go of the file until its next use."""
        with self._lock:
            if self._dataset is not None:
                self._dataset.close()
                self._dataset = None

    def failure(self, cause: str) -> Exception:
        if "permission denied" in cause.lower():
            return InputError(f"{self.name} cannot be read: permission is denied. Ask its owner for access.")
        if "no such file" in cause.lower():
            return InputError(f"{self.name} needs a file that is missing ({cause.rstrip('.')}). Put it back.")
        return InputError(
            f"{self.name} is cut short, damaged or not a raster ({cause.rstrip('.')}). "
            "Download or export it again."
        )

    def _current_address(self) -> str:
        return self.address

    def _settings(self) -> dict[str, Any]:
        return {"GDAL_ERROR_ON_LIBJPEG_WARNING": True}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_dataset": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())
