"""Run an export of `ndft export` with ONNX Runtime, NumPy and OpenCV alone.

    onnx_runtime.py MODEL.onnx IMAGE [altitude_m=80] [pitch_deg=-60] [hfov_deg=70] [scale=1]

It resizes the whole frame as `ndft predict` does. For tiles, rows and a scale from the pictures, use that.
"""

import json
import math
import os
import re
import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read as ONNX Runtime starts
import onnxruntime


def logged(path: str | Path) -> dict[str, float]:
    """The height and the pitch in a HIT-UAV file's name, or in a DJI photo's tags."""
    if name := re.fullmatch(r"[01]_(\d+)_(\d+)_\d_\d{5}", Path(path).stem):
        return {"altitude_m": float(name[1]), "pitch_deg": -float(name[2])}
    keys = {b"RelativeAltitude": "altitude_m", b"GimbalPitchDegree": "pitch_deg"}
    tags = re.findall(rb'drone-dji:(%s)(?:="|>)([-+]?\d+\.?\d*)' % b"|".join(keys), Path(path).read_bytes())
    return {keys[tag]: float(value) for tag, value in tags}


def zoom(given: dict[str, Any], width: int, known: dict[str, float]) -> float:
    """What makes this frame's objects as large as the training frames'. `given` is the config's INPUT."""
    usual, same_view = given.get("RANGING", {}), (given.get("FRAME_SIZE") or [width])[0] / width
    lens, distance = same_view if given.get("SCALE") else 1, 1.0  # if nothing says, the lens is the training one
    if not usual.get("ENABLED"):
        return lens
    if usual.get("FOCAL_PX") and "hfov_deg" in known:
        lens = usual["FOCAL_PX"] * math.tan(math.radians(known["hfov_deg"]) / 2) / (width / 2)
    if usual["ALTITUDE_M"] and known.get("altitude_m", 0) >= 2:
        distance *= known["altitude_m"] / usual["ALTITUDE_M"]
    if usual["PITCH_DEG"] and "pitch_deg" in known:
        sines = np.sin(np.radians([-usual["PITCH_DEG"], -known["pitch_deg"], 12]))
        distance *= sines[0] / max(sines[1:])
    distance = 2 ** (round(8 * math.log2(distance)) / 8)
    return np.clip(lens * distance, min(lens, 1) / usual["MAX_ZOOM"], max(same_view, 1) * usual["MAX_ZOOM"])


def detect(model: str | Path, path: str | Path, **known: float) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Boxes as left, top, right, bottom in the image's pixels, their scores and their classes."""
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    metadata = session.get_modelmeta().custom_metadata_map
    classes, steps, config = (json.loads(metadata[key]) for key in ("classes", "preprocessing", "config"))

    image = np.asarray(cv2.imread(str(path)))[..., :: -1 if steps["channels"] == "RGB" else 1]
    sides = np.array(image.shape[1::-1])
    scale = steps.get("scale") or min(steps["shorter_side"] / min(sides), steps["longer_side_at_most"] / max(sides))
    scale *= known.get("scale", 1) * zoom(config["INPUT"], sides[0], logged(path) | known)
    size = (sides * scale).round().astype(int)
    image = cv2.resize(image, size.tolist(), interpolation=cv2.INTER_AREA if scale < 0.75 else cv2.INTER_LINEAR)
    image = (image - np.array(steps["mean"])) / steps["std"]
    padding = [(0, -side % steps["pad_to_multiple_of"]) for side in image.shape[:2]]
    batch = np.pad(image, [*padding, (0, 0)]).transpose(2, 0, 1)[None].astype(np.float32)

    boxes, scores, labels = session.run(None, {"image": batch, "size": size[::-1].astype(np.float32)})
    return boxes * np.tile(sides / size, 2), scores, [classes[label] for label in labels]


if __name__ == "__main__":
    stated = {key: float(value) for key, _, value in (text.partition("=") for text in sys.argv[3:])}
    if unknown := stated.keys() - {"altitude_m", "pitch_deg", "hfov_deg", "scale"}:
        sys.exit(f"Unknown: {', '.join(unknown)}\n{__doc__}")
    for box, score, name in zip(*detect(sys.argv[1], sys.argv[2], **stated), strict=True):
        if score >= 0.5:
            print(name, f"{score:.2f}", box.round())
