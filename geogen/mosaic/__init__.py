"""Windows in, one raster out: the engine and the writer that every job shares."""
