"""`geogen models`: what is installed."""

from geogen.networks.card import BUNDLED, CARD_FILE, ModelFolder
from geogen.networks.folders import read_folder


def models() -> list[ModelFolder]:
    """The installed models, each with its card."""
    return [read_folder(card.parent) for card in sorted(BUNDLED.glob(f"*/{CARD_FILE}"))]
