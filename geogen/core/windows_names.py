"""Names that GDAL's NetCDF driver can open on Windows, where it reads them in the system's code page."""

import ctypes
import sys
from pathlib import Path

from geogen.errors import InputError


def in_code_page(path: Path) -> Path:
    """An existing file or folder, by its short name if its own has letters that the code page lacks."""
    if sys.platform == "win32" and not _fits(str(path)):
        short = ctypes.create_unicode_buffer(32_768)
        ctypes.windll.kernel32.GetShortPathNameW(str(path), short, len(short))
        if not (short.value and _fits(short.value)):
            raise InputError(
                f"On Windows, NetCDF cannot be used at {path}, whose letters are not all in the system's "
                "code page. Choose a file and folder with plain letters."
            )
        return Path(short.value)
    return path


def _fits(name: str) -> bool:
    return name.encode("mbcs", "replace").decode("mbcs") == name
