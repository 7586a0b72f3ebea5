"""Scoring a model on a dataset, and the report."""
