"""The parts of the world whose towns are built differently, by rough outlines."""

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Continent(IntEnum):
    EUROPE = 0
    """With the north of Asia."""
    NORTH_AMERICA = 1
    """The United States and Canada."""
    LATIN_AMERICA = 2
    AFRICA = 3
    ASIA = 4
    OCEANIA = 5


# West, south, east and north. The first box that holds a place decides, and the rest is Oceania.
_BOXES = (
    (Continent.NORTH_AMERICA, (-170, 32.55, -30, 90)),
    (Continent.NORTH_AMERICA, (-112, 31.75, -30, 33)),
    (Continent.NORTH_AMERICA, (-100.4, 28, -79.5, 33)),
    (Continent.NORTH_AMERICA, (-98.5, 26.1, -79.5, 33)),
    (Continent.NORTH_AMERICA, (-83, 24, -79.5, 33)),
    (Continent.LATIN_AMERICA, (-120, -90, -30, 33)),
    (Continent.EUROPE, (-30, 37.5, 29, 90)),
    (Continent.EUROPE, (-30, 35.95, -1, 90)),
    (Continent.EUROPE, (11.5, 34.5, 28, 90)),
    (Continent.EUROPE, (28, 42.5, 50, 90)),
    (Continent.EUROPE, (50, 50, 180, 90)),
    (Continent.AFRICA, (-30, -90, 34, 35.95)),
    (Continent.AFRICA, (-1, 35, 11.5, 37.5)),
    (Continent.AFRICA, (34, -90, 64, 12.5)),
    (Continent.ASIA, (28, -10.5, 150, 50)),
)


def continent_at(longitudes: ArrayLike, latitudes: ArrayLike) -> NDArray[np.int64]:
    """Each place's `Continent`."""
    x, y = np.asarray(longitudes), np.asarray(latitudes)
    inside = [
        (west <= x) & (x <= east) & (south <= y) & (y <= north) for _, (west, south, east, north) in _BOXES
    ]
    return np.select(inside, [continent for continent, _ in _BOXES], Continent.OCEANIA)
