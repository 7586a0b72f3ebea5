"""High-resolution imagery to train and score on."""
