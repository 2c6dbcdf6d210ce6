"""Training, and the scoring that ends a run."""
