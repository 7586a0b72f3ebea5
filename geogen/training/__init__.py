"""One training loop, its recipes, losses and metrics. Tensors only."""
