"""A scene as the synthesis model reads it: display colour where the ground was seen, continued elsewhere."""
