"""What every room may use: the cache, the web, safe files, progress, hashing and land covers."""
