"""Run an export of `ndft export` with ONNX Runtime, NumPy and OpenCV alone: onnx_runtime.py MODEL.onnx IMAGE"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
import onnxruntime


def detect(model: str | Path, path: str | Path) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Boxes as left, top, right, bottom in the image's pixels, their scores and their classes."""
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    metadata = session.get_modelmeta().custom_metadata_map
    classes, steps = json.loads(metadata["classes"]), json.loads(metadata["preprocessing"])

    image = np.asarray(cv2.imread(str(path)))[..., :: -1 if steps["channels"] == "RGB" else 1]
    sides = image.shape[:2]
    scale = steps.get("scale") or min(steps["shorter_side"] / min(sides), steps["longer_side_at_most"] / max(sides))
    image = (cv2.resize(image, None, fx=scale, fy=scale) - np.array(steps["mean"])) / steps["std"]
    padding = [(0, -side % steps["pad_to_multiple_of"]) for side in image.shape[:2]]
    batch = np.pad(image, [*padding, (0, 0)]).transpose(2, 0, 1)[None].astype(np.float32)

    boxes, scores, labels = session.run(None, {"image": batch, "size": np.array(image.shape[:2], np.float32)})
    return boxes / scale, scores, [classes[label] for label in labels]


if __name__ == "__main__":
    for box, score, name in zip(*detect(sys.argv[1], sys.argv[2]), strict=True):
        if score >= 0.5:
            print(name, f"{score:.2f}", box.round())
