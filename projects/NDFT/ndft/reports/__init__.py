"""The pages that a run and `ndft compare` write."""
