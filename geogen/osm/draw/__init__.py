"""Features, drawn into a window."""
