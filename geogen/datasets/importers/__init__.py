"""The papers' own data layouts."""
