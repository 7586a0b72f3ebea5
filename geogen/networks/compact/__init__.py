"""The `compact` preset: small local networks that run on a laptop."""
