"""An area from a box, file, place or raster, and its pixel grid."""
