"""ViewSeg: street labels in, a segmenter for every pose out (Venkatesh, Fung and Singh)."""
