"""Memory and time up to the first training batches, on a synthetic dataset that is a multiple of UAVDT's size."""

import argparse
import json
import os
import re
import resource
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from ndft.project import NDFT
from vantage.engine.batches import Batches, prefetch
from vantage.engine.phases import step_at
from vantage.models.jobs import Job
from vantage.terminal import run_command

SEQUENCES, FRAMES, BOXES, REGIONS = 50, 808, 20, 2  # UAVDT has 40,409 frames and 800,000 boxes


def sequences(root: Path, scale: int) -> Iterator[tuple[str, np.ndarray]]:
    """Each one's name, and its rows of frame, id and box. All frames are one file."""
    Image.new("RGB", (1024, 540)).save(frame := root / "frame.jpg")
    (root / "frames").mkdir()
    for number in range(1, FRAMES + 1):
        (root / "frames" / f"img{number:06}.jpg").hardlink_to(frame)
    (root / "UAV-benchmark-M").mkdir()
    rng, count = np.random.default_rng(0), FRAMES * BOXES
    for name in (f"N{number:04}" for number in range(SEQUENCES * scale)):
        (root / "UAV-benchmark-M" / name).symlink_to(root / "frames")
        boxes = rng.integers([0, 0, 12, 12], [960, 480, 60, 60], (count, 4))
        yield name, np.column_stack([np.arange(count) // BOXES + 1, np.arange(count) % BOXES, boxes])


def write_uavdt(root: Path, scale: int) -> None:
    for name, rows in sequences(root, scale):
        for ending, chosen in (("whole", rows), ("ignore", rows[rows[:, 1] < REGIONS])):
            text = "".join("{},{},{},{},{},{},1,1,1\n".format(*row) for row in chosen.tolist())
            (root / f"{name}_gt_{ending}.txt").write_text(text)


def write_coco(root: Path, scale: int) -> None:
    images: list[dict[str, object]] = []
    with (root / "train.json").open("w") as file:
        file.write('{"categories": [{"id": 1, "name": "vehicle"}], "annotations": [')
        for name, rows in sequences(root, scale):
            same = {"category_id": 1, "iscrowd": 0, "area": 1000}
            entries = [
                same | {"id": len(images) * BOXES + index, "image_id": len(images) + frame, "bbox": box}
                for index, (frame, _, *box) in enumerate(rows.tolist())
            ]
            file.write("," * bool(images) + json.dumps(entries)[1:-1])
            names = (f"UAV-benchmark-M/{name}/img{frame:06}.jpg" for frame in range(1, FRAMES + 1))
            images += [{"id": id_, "file_name": one} for id_, one in enumerate(names, len(images) + 1)]
        file.write(f'], "images": {json.dumps(images)}}}')


def private_gb(process: str) -> float:
    text = Path(f"/proc/{process}/smaps_rollup").read_text()
    return sum(map(int, re.findall(r"Private_Dirty:\s+(\d+)", text))) * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layout", choices=("uavdt", "coco"), default="uavdt")
    parser.add_argument("--scale", type=int, default=10, help="default: 10")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        (write_uavdt if args.layout == "uavdt" else write_coco)(Path(folder), args.scale)
        start = time.perf_counter()
        trainer = NDFT().prepare_training(
            Job("light-rcnn", folder, opts=["MODEL.WEIGHTS", "", "OUTPUT_DIR", f"{folder}/no"])
        )
        seconds = time.perf_counter() - start
        batches = Batches(trainer.examples_for(step_at(trainer.phases, 0)), trainer.phases, 12, 0)
        loader = prefetch(batches, range(1000), workers=2)
        for _ in range(100):
            next(loader)
        workers = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(f"{seconds:.0f} s, a peak of {peak:.2f} GB; a worker adds {max(map(private_gb, workers)):.2f} GB")


if __name__ == "__main__":
    raise SystemExit(run_command(main))
