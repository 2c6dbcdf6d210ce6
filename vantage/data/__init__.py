"""Dataset layouts in, Detectron2 records with their conditions out."""
