"""Map data from an Overpass server."""
