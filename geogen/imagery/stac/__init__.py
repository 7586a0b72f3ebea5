"""Finding and reading scenes in STAC catalogues."""
