"""A procedural town, seen through a perspective camera, with exact labels at every pose."""
