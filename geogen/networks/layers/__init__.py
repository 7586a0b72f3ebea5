"""Layers that both presets share."""
