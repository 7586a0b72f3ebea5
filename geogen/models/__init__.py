"""Networks, the sampler, model folders and the bundled weights. Tensors only."""

from geogen.models.card import ModelFolder, bundled_models


def models() -> list[ModelFolder]:
    """The installed models, each with its card."""
    return bundled_models()
