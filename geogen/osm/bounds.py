"""A box, in degrees or on a plane."""

type Bounds = tuple[float, float, float, float]
"""West, south, east and north."""
