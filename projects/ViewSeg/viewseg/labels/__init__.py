"""From a few labelled frames to labels for the rest."""
