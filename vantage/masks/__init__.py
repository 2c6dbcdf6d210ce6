"""Label maps: their files, and what their values stand for."""
