"""OSM's own formats: .osm.pbf, XML and Overpass JSON."""
