"""OpenStreetMap features from Overpass or a file, and their rendering."""
