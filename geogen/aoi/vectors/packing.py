"""Files that come compressed, or alone in a zip archive."""

import bz2
import gzip
import lzma
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, Any

from geogen.core.files import writing
from geogen.errors import InputError

_CODECS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


def zip_members(path: Path) -> list[str]:
    """Without folders, and without what macOS adds."""
    with zipfile.ZipFile(path) as archive:
        return [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]


@contextmanager
def opened(path: Path) -> Iterator[tuple[IO[bytes], str]]:
    """The content, unpacked as it is read, and its own name."""
    try:
        with path.open("rb") as file:
            head = file.read(8)
        codec = next((codec for signature, codec in _CODECS.items() if head.startswith(signature)), None)
        if head.startswith(b"PK\3\4") and len(members := zip_members(path)) == 1:
            with zipfile.ZipFile(path) as archive, archive.open(members[0]) as member:
                yield member, PurePosixPath(members[0]).name
        else:
            with codec(path) if codec else path.open("rb") as file:
                yield file, path.stem if codec else path.name
    except PermissionError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from error
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError) as error:
        if getattr(error, "errno", None):
            raise
        raise InputError(f"{path} is cut short or damaged ({error}). Download it again.") from error


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The file itself, or else a temporary copy of its content."""
    if path.is_dir():
        yield path
        return
    with TemporaryDirectory() as scratch:
        copy = Path(scratch, "content")
        with writing(scratch), opened(path) as (content, name):
            if name == path.name and getattr(content, "raw", None):
                copy = path
            else:
                copy = copy.with_suffix(PurePosixPath(name).suffix)
                with copy.open("wb") as file:
                    shutil.copyfileobj(content, file)
        yield copy
