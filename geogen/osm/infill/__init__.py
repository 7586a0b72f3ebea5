"""Plots and buildings for the towns of which the map has only streets or land use."""
