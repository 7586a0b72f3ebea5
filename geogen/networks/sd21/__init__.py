"""The `sd21` preset: the papers' recipes on frozen Stable Diffusion 2.1."""
