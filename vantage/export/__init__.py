"""Models as ONNX files that carry their class names and preprocessing."""
