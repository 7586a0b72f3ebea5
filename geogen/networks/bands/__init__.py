"""Every band of a scene, kept true to its measurement."""
