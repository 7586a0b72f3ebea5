"""The `geogen` command: parse, call, print."""
