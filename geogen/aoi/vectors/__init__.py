"""Vector files of any format, for areas and for maps."""
