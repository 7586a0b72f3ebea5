"""Networks, the sampler, model folders and the bundled weights. Tensors only."""
