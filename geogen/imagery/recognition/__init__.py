"""What each band of a scene is, from its name, its tags and a sample of its values."""
