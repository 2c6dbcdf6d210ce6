"""Runs in the peers' environment. Takes a job as JSON, and writes its answer beside it."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import torch
from ultralytics import YOLO, settings

_SIZE = (512, 640)


def train(model: str, data: str, seconds: float, files: list[str]) -> dict[str, Any]:
    """Ultralytics fits its schedule to `time`. On a CPU its usual batch and warm-up would leave it hardly a step."""
    yolo = YOLO(model)
    few_minutes = {} if torch.cuda.is_available() else {"batch": 4, "nbs": 4, "warmup_epochs": 0}
    yolo.train(
        data=data, time=seconds / 3600, imgsz=max(_SIZE), val=False, plots=False, project=str(Path.cwd()), **few_minutes
    )
    return {"detections": _predict(yolo, files, conf=0.001)}


def export(model: str) -> dict[str, Any]:
    YOLO(model).save("yolo.pt")
    onnx = YOLO("yolo.pt").export(format="onnx", imgsz=_SIZE, simplify=False)
    return {
        "PyTorch": "yolo.pt",
        "ONNX Runtime": onnx,
        "OpenVINO": YOLO("yolo.pt").export(format="openvino", imgsz=_SIZE),
    }


def predict(models: dict[str, str], files: list[str]) -> dict[str, Any]:
    """For each runtime, the seconds a frame from files to results."""
    times = {}
    for runtime, path in models.items():
        yolo = YOLO(path, task="detect")
        _predict(yolo, files[:2])
        start = time.perf_counter()
        Path("detections.json").write_text(json.dumps(_predict(yolo, files)))
        times[runtime] = (time.perf_counter() - start) / len(files)
    return times


def _predict(yolo: Any, files: list[str], **options: Any) -> list[list[float]]:
    """Rows of frame, class, left, top, width, height and score."""
    found = (yolo.predict(file, imgsz=_SIZE, verbose=False, **options)[0].boxes.data.tolist() for file in files)
    return [[i, label, x, y, u - x, v - y, score] for i, rows in enumerate(found) for x, y, u, v, score, label in rows]


if __name__ == "__main__":
    settings.update({"sync": False})
    job = json.loads(Path(sys.argv[1]).read_text())
    works: dict[str, Any] = {"train": train, "export": export, "predict": predict}
    Path(sys.argv[1]).with_suffix(".answer").write_text(json.dumps(works[job.pop("work")](**job)))
