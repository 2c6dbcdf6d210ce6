"""Ultralytics, in a process of its own: offline, and with its analytics off."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml
from timing import Bench

from vantage.data.folder import open_dataset
from vantage.files import read_json, write_text


def ask(bench: Bench, work: str, **job: Any) -> Any:
    home = bench.scratch / "yolo"
    write_text(home / "job.json", json.dumps(job | {"work": work}))
    write_text(home / "Ultralytics" / "Arial.ttf", "")  # or it tries to download one, offline or not
    environment = os.environ | {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_CONFIG_DIR": str(home)}
    command = [str(bench.peers), str(Path(__file__).with_name("yolo_worker.py").resolve()), "job.json"]
    subprocess.run(command, cwd=home, env=environment, stdout=sys.stderr, check=True)
    return read_json(home / "job.answer")


def model(bench: Bench, name: str) -> str:
    return str(bench.yolo_weights / f"{name}.pt") if bench.yolo_weights else f"{name}.yaml"


def weights_note(bench: Bench) -> str:
    return "COCO weights" if bench.yolo_weights else "random weights"


def write_dataset(bench: Bench) -> Path:
    """HIT-UAV in YOLO's layout. Its own validation gets one frame, so that all of its time goes to training."""
    dataset, root = open_dataset(bench.hit_uav), bench.scratch / "yolo" / "data"
    for split, count in (("train", None), ("val", 1)):
        (root / "images" / split).mkdir(parents=True)
        for record in dataset.records(split)[:count]:
            image, (width, height) = Path(record["file_name"]), (record["width"], record["height"])
            (root / "images" / split / image.name).symlink_to(image)
            boxes = ((box["category_id"], *box["bbox"]) for box in record["annotations"])
            rows = (
                f"{c} {(x + w / 2) / width} {(y + h / 2) / height} {w / width} {h / height}\n"
                for c, x, y, w, h in boxes
            )
            write_text(root / "labels" / split / f"{image.stem}.txt", "".join(rows))
    described = {"path": str(root), "train": "images/train", "val": "images/val", "names": list(dataset.classes)}
    write_text(root / "data.yaml", yaml.safe_dump(described))
    return Path(root / "data.yaml")
