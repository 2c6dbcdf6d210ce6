"""Runs in the peers' environment. Takes a job as JSON, and writes its answer beside it."""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import torch
from ultralytics import YOLO, settings

_SIZE = (512, 640)


def export(model: str) -> dict[str, Any]:
    YOLO(model).save("yolo.pt")
    if torch.cuda.is_available():
        return {"PyTorch, fp16, batches of 32": "yolo.pt"}
    onnx = YOLO("yolo.pt").export(format="onnx", imgsz=_SIZE, simplify=False)
    return {"PyTorch": "yolo.pt", "ONNX Runtime": onnx, "OpenVINO": _for_openvino(onnx, Path("yolo_openvino_model"))}


def _for_openvino(source: str, folder: Path) -> str:
    """From the ONNX file, since Ultralytics' own route needs torch.jit.trace, which PyTorch has dropped."""
    import onnx
    import openvino

    folder.mkdir()
    openvino.save_model(openvino.Core().read_model(source), folder / "yolo.xml", compress_to_fp16=False)
    (folder / "metadata.yaml").write_text(json.dumps({one.key: one.value for one in onnx.load(source).metadata_props}))
    return str(folder)


def predict(models: dict[str, str], files: list[str]) -> dict[str, Any]:
    """For each runtime, the seconds a frame from files to results."""
    _limit_onnx_runtime()
    times = {}
    for runtime, path in models.items():
        yolo = YOLO(path, task="detect")
        _predict(yolo, files[: 2 + len(files) // 30])
        start = time.perf_counter()
        Path("detections.json").write_text(json.dumps(_predict(yolo, files)))
        times[runtime] = (time.perf_counter() - start) / len(files)
    return times


def _limit_onnx_runtime() -> None:
    """Left alone, it pins a thread to every core of the machine, whatever this process is limited to."""
    import onnxruntime

    options, session = onnxruntime.SessionOptions(), onnxruntime.InferenceSession
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    onnxruntime.InferenceSession = lambda path, _=None, **more: session(path, options, **more)


def _predict(yolo: Any, files: list[str]) -> list[list[float]]:
    """Rows of frame, class, left, top, width, height and score."""
    Path("files.txt").write_text("\n".join(files))
    options = {"batch": 32, "half": True} if torch.cuda.is_available() else {}
    found = (one.boxes.data.tolist() for one in yolo("files.txt", stream=True, imgsz=_SIZE, verbose=False, **options))
    return [[i, label, x, y, u - x, v - y, score] for i, rows in enumerate(found) for x, y, u, v, score, label in rows]


if __name__ == "__main__":
    settings.update({"sync": False})
    job = json.loads(Path(sys.argv[1]).read_text())
    works: dict[str, Any] = {"export": export, "predict": predict}
    Path(sys.argv[1]).with_suffix(".answer").write_text(json.dumps(works[job.pop("work")](**job)))
