"""Runs in the peers' environment: makes real Ultralytics exports, and runs its predictor beside ours on them."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime
import torch
from ultralytics import YOLO, settings

from vantage.detect import load_detector


def export(name: str, source: str, files: list[str], **options: Any) -> str:
    torch.manual_seed(0)
    yolo = YOLO(source)
    if source.endswith(".yaml"):
        _enliven(yolo.model, files)
    yolo.save(f"{name}.pt")
    return str(Path(YOLO(f"{name}.pt").export(format="onnx", simplify=False, **options)).resolve())


def _enliven(network: Any, files: list[str]) -> None:
    """A new network gives every anchor one box and a score near 0. Make both depend on the picture.

    Scores must stay below 1, since suppression takes equal ones in no set order.
    """
    images = np.stack([cv2.resize(np.asarray(cv2.imread(file)), (320, 320)) for file in files])
    batch = torch.from_numpy(images).permute(0, 3, 1, 2) / 255

    def spread(layer: Any, _: Any, output: torch.Tensor, mean: float, deviation: float) -> None:
        gain = deviation / (output - layer.bias[:, None, None]).std()
        layer.weight *= gain
        layer.bias[:] = mean - gain * (output.mean((0, 2, 3)) - layer.bias)

    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            # Small gains keep a random network near linear. Otherwise it magnifies rounding errors.
            torch.nn.init.constant_(layer.weight, 0.2)
    head = network.model[-1]
    hooks = [
        level[-1].register_forward_hook(partial(spread, mean=mean, deviation=deviation))
        for prefix in ("", "one2one_")
        for part, mean, deviation in (("cv2", 2.0, 0.5), ("cv3", -6.0, 0.3))
        for level in getattr(head, prefix + part, None) or ()
    ]
    with torch.no_grad():
        network.train()(batch)
    for hook in hooks:
        hook.remove()


def compare(path: str, files: list[str], imgsz: Any, least: float, rounds: int) -> dict[str, Any]:
    """Each frame's rows of corners, score and label from each tool, and the median seconds a frame."""
    yolo, whole, default = YOLO(path), load_detector(path, tiling=False), load_detector(path)
    frames = [np.asarray(cv2.imread(file)) for file in files]
    colours = [np.ascontiguousarray(frame[..., ::-1]) for frame in frames]

    def theirs(frame: Any, conf: float) -> Any:
        # Its predictor cannot fill up a fixed batch.
        count = 1 if shape[0] == "batch" else shape[0]
        result = yolo.predict([frame] * count, imgsz=imgsz, conf=conf, batch=count, verbose=False)[0]
        found = result.obb if result.obb is not None else result.boxes
        return np.column_stack([found.xyxy, found.conf, found.cls]).tolist()

    def ours(pipeline: Any, frame: Any) -> Any:
        found = pipeline(frame)
        return np.column_stack([found.xyxy, found.confidence, found.class_id]).tolist()

    shape = onnxruntime.InferenceSession(path).get_inputs()[0].shape
    rows = {
        "theirs": [theirs(frame, least) for frame in frames],
        "whole": [ours(whole, frame) for frame in colours],
        "default": [ours(default, frame) for frame in colours],
    }
    times = [
        (_seconds(partial(whole, rgb)), _seconds(partial(theirs, bgr, 0.25)))
        for _ in range(rounds)
        for rgb, bgr in zip(colours, frames, strict=True)
    ]
    return rows | {"seconds": [statistics.median(own) for own in zip(*times, strict=True)]}


def _seconds(work: Callable[[], object]) -> float:
    """Of the processor's time, which other programs disturb less than the clock's."""
    start = time.process_time()
    work()
    return time.process_time() - start


class _OneThread(onnxruntime.InferenceSession):
    """Ultralytics would give the runtime every core."""

    def __init__(self, path: Any, options: Any = None, **more: Any) -> None:
        options = options or onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        super().__init__(path, options, **more)


if __name__ == "__main__":
    settings.update({"sync": False})
    onnxruntime.disable_telemetry_events()
    onnxruntime.InferenceSession = _OneThread
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    job = json.loads(Path(sys.argv[1]).read_text())
    path = export(job["name"], job["source"], job["files"], **job["options"])
    answer = compare(path, job["files"], job["options"]["imgsz"], job["least"], job["rounds"])
    Path(sys.argv[1]).with_suffix(".answer").write_text(json.dumps(answer | {"path": path}))
