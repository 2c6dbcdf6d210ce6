"""From boxes and cameras to distinct objects on the ground, with their sizes and speeds."""
