"""Making a dataset: check, split, extract, label and download."""
