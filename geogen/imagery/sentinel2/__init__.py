"""Sentinel-2's bands and products."""
