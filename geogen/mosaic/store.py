"""Finished pieces of work on disk, which outlive a killed run."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from geogen.mosaic.job import Patch

_SEAL = b"geogen: whole up to here"
"""Written last. A file without it was cut short by a kill or a full disk."""


@dataclass(frozen=True)
class PieceStore:
    folder: Path

    def __contains__(self, name: str) -> bool:
        try:
            with self.open(name) as file:
                file.seek(-len(_SEAL), os.SEEK_END)
                return file.read() == _SEAL
        except OSError:
            return False

    def open(self, name: str) -> BinaryIO:
        return (self.folder / name).open("rb")

    @contextmanager
    def create(self, name: str) -> Iterator[BinaryIO]:
        with (self.folder / name).open("wb") as file:
            yield file
            file.write(_SEAL)

    def remove(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)

    def save(self, name: str, patches: Sequence[Patch]) -> None:
        arrays = (np.empty(0, bool) if part is None else part for patch in patches for part in patch)
        with self.create(name) as file:
            _write_arrays(file, [np.array([len(patches)]), *arrays])

    def load(self, name: str) -> list[Patch]:
        with self.open(name) as file:
            pairs = [(np.load(file), np.load(file)) for _ in range(np.load(file)[0])]
        return [Patch(pixels, valid if valid.size else None) for pixels, valid in pairs]


def _write_arrays(file: BinaryIO, arrays: Iterable[NDArray[Any]]) -> None:
    # np.save would do, but it reports a full disk without the error's number.
    for array in map(np.ascontiguousarray, arrays):
        npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(array))
        file.write(array.data)
