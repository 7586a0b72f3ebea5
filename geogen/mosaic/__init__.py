"""Windows in, one Cloud-Optimized GeoTIFF out."""
