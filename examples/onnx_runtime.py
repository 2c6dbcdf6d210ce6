"""Run an export of `ndft export` with ONNX Runtime, NumPy and OpenCV alone.

    onnx_runtime.py MODEL.onnx IMAGE [altitude_m=80] [pitch_deg=-60] [hfov_deg=70] [scale=1]

It runs the whole frame at once. For tiles, rows and a scale from the pictures, use `ndft predict`.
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


def camera(given: dict[str, Any], width: int, known: dict[str, float]) -> tuple[float, float]:
    """The zooms that make up for this frame's lens and for its distance. `given` is the config's INPUT."""
    usual, same_view = given.get("RANGING", {}), (given.get("FRAME_SIZE") or [width])[0] / width
    lens, distance = same_view if given.get("SCALE") else 1, 1.0  # if nothing says, the lens is the training one
    if not usual.get("ENABLED"):
        return lens, distance
    if usual.get("FOCAL_PX") and "hfov_deg" in known:
        lens = usual["FOCAL_PX"] * math.tan(math.radians(known["hfov_deg"]) / 2) / (width / 2)
    if usual["ALTITUDE_M"] and known.get("altitude_m", 0) >= 2:
        distance *= known["altitude_m"] / usual["ALTITUDE_M"]
    if usual["PITCH_DEG"] and "pitch_deg" in known:
        sines = np.sin(np.radians([-usual["PITCH_DEG"], -known["pitch_deg"], 12]))
        distance *= sines[0] / max(sines[1:])
    return lens, distance


def zoom(usual: dict[str, Any], lens: float, distance: float) -> float:
    """Only the distance outside the range that the model was trained on is made up for. `usual` is INPUT.RANGING."""
    beyond, most = distance / np.clip(distance, *(usual.get("SPAN") or (1, 1))), usual.get("MAX_ZOOM", 1)
    return np.clip(lens * 2 ** (round(8 * math.log2(beyond)) / 8), min(lens, 1) / most, max(lens, 1) * most)


def told(scale: float, known: dict[str, float], height: int) -> np.ndarray:
    """For each 16 rows: whether the scale is known, its logarithm, whether the angle is, and its cosine."""
    scale_part = [1, np.clip(math.log(scale), -1.6, 1.6)] if known.get("altitude_m", 0) >= 2 else [0, 0]
    angle_part = [1, math.cos(math.radians(min(known["pitch_deg"], 0)))] if "pitch_deg" in known else [0, 0]
    return np.tile(np.array(scale_part + angle_part, np.float32), (1, height // 16, 1))


def select(boxes: np.ndarray, scores: np.ndarray, labels: np.ndarray, heads: dict[str, float]) -> list[np.ndarray]:
    """Suppress a one-stage detector's candidates, and average each that is kept with those that nearly match it."""
    boxes, scores, labels = (one[scores > heads["SCORE_THRESH_TEST"]] for one in (boxes, scores, labels))
    sized = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    kept = np.array(
        cv2.dnn.NMSBoxesBatched(sized.tolist(), scores.tolist(), labels.tolist(), 0, heads["NMS_THRESH_TEST"]), int
    )
    low, high = np.maximum(boxes[kept, None, :2], boxes[:, :2]), np.minimum(boxes[kept, None, 2:], boxes[:, 2:])
    shared, areas = (high - low).clip(0).prod(axis=2), sized[:, 2:].prod(axis=1)
    weights = (shared >= 0.6 * (areas[kept, None] + areas - shared)) * (labels[kept, None] == labels) * scores
    return [weights @ boxes / weights.sum(axis=1, keepdims=True), scores[kept], labels[kept]]


def detect(model: str | Path, path: str | Path, **known: float) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Boxes as left, top, right, bottom in the image's pixels, their scores and their classes."""
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    metadata, inputs = session.get_modelmeta().custom_metadata_map, session.get_inputs()
    classes, steps, config = (json.loads(metadata[key]) for key in ("classes", "preprocessing", "config"))
    is_fixed, known = isinstance(inputs[0].shape[2], int), logged(path) | known

    image = np.asarray(cv2.imread(str(path)))[..., :: -1 if steps["channels"] == "RGB" else 1]
    sides = np.array(image.shape[1::-1])
    usual = steps.get("scale") or min(steps["shorter_side"] / min(sides), steps["longer_side_at_most"] / max(sides))
    usual *= known.get("scale", 1)
    lens, distance = camera(config["INPUT"], sides[0], known)
    scale = usual * zoom(config["INPUT"].get("RANGING", {}), lens, distance)
    if is_fixed:
        scale = min(scale, *(inputs[0].shape[:1:-1] / sides))
    size = (sides * scale).round().astype(int)
    image = cv2.resize(image, size.tolist(), interpolation=cv2.INTER_AREA if scale < 0.75 else cv2.INTER_LINEAR)
    image = (image - np.array(steps["mean"])) / steps["std"]
    height, width = inputs[0].shape[2:] if is_fixed else size[::-1] + -size[::-1] % steps["pad_to_multiple_of"]
    batch = np.pad(image, [(0, height - size[1]), (0, width - size[0]), (0, 0)]).transpose(2, 0, 1)[None]

    feed = {
        "image": batch.astype(np.float32),
        "size": size[::-1].astype(np.float32),
        "told": told(size[1] / sides[1] / (usual * lens * distance), known, height),
    }
    boxes, scores, labels = session.run(None, {one.name: feed[one.name] for one in inputs})
    if is_fixed:
        boxes, scores, labels = select(boxes[0], scores[0], labels[0], config["MODEL"]["ROI_HEADS"])
    return boxes * np.tile(sides / size, 2), scores, [classes[label] for label in labels]


if __name__ == "__main__":
    if len(sys.argv) < 3 or not cv2.haveImageReader(sys.argv[2]):
        sys.exit(__doc__)
    stated = {key: float(value) for key, _, value in (text.partition("=") for text in sys.argv[3:])}
    if unknown := stated.keys() - {"altitude_m", "pitch_deg", "hfov_deg", "scale"}:
        sys.exit(f"Unknown: {', '.join(unknown)}\n{__doc__}")
    for box, score, name in zip(*detect(sys.argv[1], sys.argv[2], **stated), strict=True):
        if score >= 0.5:
            print(name, f"{score:.2f}", box.round())
