"""Running a model over a user's images and videos: what to read, in what order, and where the outputs go."""
