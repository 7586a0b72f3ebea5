"""Sentinel-2 scenes, STAC search and reference imagery."""
