"""What one window reads and computes, for each command; and the size limits."""
