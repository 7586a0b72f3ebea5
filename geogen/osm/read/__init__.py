"""Map files and tables, read as tagged shapes."""
