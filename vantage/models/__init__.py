"""Configs, checkpoints, starting weights, and the runtimes that run them."""
