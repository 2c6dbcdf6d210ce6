"""Batches for the one-stage detector. The host plans many crops at once, and the device cuts and augments them."""
