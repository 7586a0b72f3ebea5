"""Web Mercator tiles as imagery."""
