"""NDFT: a detector whose features hide altitude, view angle and light.

Importing this package does not import torch, so that `ndft --help` answers at once.
"""
