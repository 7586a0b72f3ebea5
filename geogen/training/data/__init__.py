"""Crops, simulated sensors and tints: what a training step is shown."""
