"""What the imported layouts share: a list of pictures, split by the folders that they lie in."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from geogen.datasets.folder import Chip, ChipRecord, Split
from geogen.errors import InputError

_HELD_OUT = ("val", "valid", "validation", "test")
_ONE_IN = 10


@dataclass(frozen=True)
class Import:
    description: str
    credit: str
    res: float
    records: list[ChipRecord]
    files: list[Path]
    """Every file that is read."""
    read: Callable[[ChipRecord], Chip]
    """Safe to call from several threads."""


def chip_id(folder: Path, picture: Path) -> str:
    """Unique although `train/1.jpg` and `val/1.jpg` share a name."""
    digest = hashlib.sha256(picture.relative_to(folder).as_posix().encode()).hexdigest()
    return f"{picture.stem}-{digest[:8]}"


def splits(folder: Path, places: Sequence[Path]) -> list[Split]:
    """The layout's own split of each place or, where it has none, a tenth of the places held out."""
    held = [any(part.lower() in _HELD_OUT for part in place.relative_to(folder).parts) for place in places]
    if all(held):
        raise InputError(f"{folder} has only validation and test pictures. Add the layout's `train` folder.")
    if not any(held):
        distinct = sorted(set(places), key=lambda place: chip_id(folder, place)[-8:])
        chosen = set(distinct[1:][::_ONE_IN])
        held = [place in chosen for place in places]
    return ["val" if is_held else "train" for is_held in held]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, SyntaxError, TypeError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read ({error}). Restore or remove it.") from error
