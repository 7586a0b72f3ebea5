"""Where the plugin lies, and which version of geogen it was made for."""

from configparser import ConfigParser
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
ICON = str(FOLDER / "icon.svg")

_metadata = ConfigParser()
_metadata.read(FOLDER / "metadata.txt", encoding="utf-8")
VERSION = _metadata["general"]["version"]
