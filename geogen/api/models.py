"""`geogen models`: what is installed."""

from pathlib import Path

from geogen.networks.card import BUNDLED, CARD_FILE, ModelFolder
from geogen.networks.folders import locate, read_folder


def models(*names: str | Path) -> list[ModelFolder]:
    """The installed models, each with its card; or those that `names` gives by name, folder or hub id."""
    installed = sorted(card.parent for card in BUNDLED.glob(f"*/{CARD_FILE}"))
    return [read_folder(locate(name)) for name in names or installed]
