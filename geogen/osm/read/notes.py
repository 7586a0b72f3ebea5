"""What readers learn about their sources, beside the shapes."""

from dataclasses import dataclass, field

from geogen.osm.bounds import Bounds, extent

OSM_CREDIT = "© OpenStreetMap contributors (https://www.openstreetmap.org/copyright)"


@dataclass
class Notes:
    """Complete once all the shapes have been read."""

    declared: list[Bounds] = field(default_factory=list)
    """What sources say that they cover."""
    extents: list[Bounds] = field(default_factory=list)
    """How far the features of the other sources reach."""
    coast_box: Bounds | None = None
    """Set where the coastline was read only within this box."""
    remarks: list[str] = field(default_factory=list)
    credits: list[str] = field(default_factory=list)

    @property
    def coverage(self) -> list[Bounds]:
        return self.declared + extent(self.extents)
