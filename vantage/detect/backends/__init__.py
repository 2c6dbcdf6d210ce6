"""One `Detector` for each kind of model."""
