"""The recipes of the `sd21` preset."""
