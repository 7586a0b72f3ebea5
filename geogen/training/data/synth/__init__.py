"""From a chip to what the `compact` synthesis model is trained on."""
