"""Vector files, data frames and graphs."""
