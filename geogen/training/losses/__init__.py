"""Losses on how an image looks."""
