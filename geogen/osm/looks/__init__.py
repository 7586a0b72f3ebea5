"""What tags say of a feature's looks: its colour, height and roof."""
