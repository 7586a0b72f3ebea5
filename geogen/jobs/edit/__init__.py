"""Painting changes of the map into a real orthophoto."""
