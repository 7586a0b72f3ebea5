"""Georeferenced training pairs: building, splitting and the folder format."""
