"""What was drawn, as a raster of covers or as features."""
