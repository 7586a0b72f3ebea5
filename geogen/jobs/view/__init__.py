"""The `view` job: rasters as pictures on one page, which Leaflet 1.9.4 pans and zooms."""
