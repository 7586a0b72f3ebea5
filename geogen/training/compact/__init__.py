"""The recipes of the `compact` preset."""
