"""Does an Ultralytics export give the same boxes in Vantage as in its own predictor, and as quickly?

    make parity ARGS="PHOTO ..."

Without --weights the networks are random, scaled so that their boxes and scores vary with the picture.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from vantage.files import read_json, write_text
from vantage.terminal import print_table

CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "raw": ("yolo11n", {"imgsz": 640}),
    "raw-wide": ("yolov8n", {"imgsz": [384, 640]}),
    "raw-dynamic": ("yolo11n", {"imgsz": 640, "dynamic": True}),
    "raw-batch-2": ("yolov5n", {"imgsz": 320, "batch": 2}),
    "raw-half": ("yolo11n", {"imgsz": 320, "quantize": 16}),
    "end-to-end": ("yolo26n", {"imgsz": 640, "nms": False}),
    "end-to-end-dynamic": ("yolov10n", {"imgsz": 320, "nms": False, "dynamic": True}),
    "nms": ("yolo11n", {"imgsz": 320, "nms": True}),
    "nms-dynamic": ("yolo11n", {"imgsz": 320, "nms": True, "dynamic": True, "batch": 2}),
    "segment": ("yolo11n-seg", {"imgsz": 320}),
    "pose": ("yolo11n-pose", {"imgsz": 320}),
    "obb": ("yolo11n-obb", {"imgsz": 320}),
    "obb-end-to-end": ("yolo26n-obb", {"imgsz": 320, "nms": False}),
}
SIZES = ((640, 512), (1920, 1080), (1001, 751), (607, 1080), (300, 211))
_LEAST_SCORE = 0.002  # above Vantage's own floor, so that no box falls between the two
# Ultralytics shifts boxes by their class in float32 before suppression, so an overlap at the threshold may fall
# either way.
_MOST_UNMATCHED = 0.005


def frames(photos: Sequence[Path], folder: Path) -> list[str]:
    files = [str(folder / f"{index}.png") for index in range(len(SIZES))]
    folder.mkdir()
    for index, (file, size) in enumerate(zip(files, SIZES, strict=True)):
        Image.open(photos[index % len(photos)]).convert("RGB").resize(size).save(file)
    return files


def ask(peers: Path, home: Path, **job: Any) -> Any:
    """Ultralytics runs offline, with its analytics off."""
    write_text(home / "job.json", json.dumps(job))
    environment = os.environ | {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_CONFIG_DIR": str(home)}
    command = [str(peers.absolute()), str(Path(__file__).with_name("parity_worker.py").resolve()), "job.json"]
    subprocess.run(command, cwd=home, env=environment | {"OMP_NUM_THREADS": "1"}, stdout=sys.stderr, check=True)
    return read_json(home / "job.answer")


def from_command(path: str, folder: Path, output: Path) -> list[Any]:
    """Each frame's rows, from `ndft predict`."""
    options = "--output", str(output), "--no-tile", "--no-draw"
    subprocess.run([sys.executable, "-m", "ndft.cli", "predict", path, folder, *options], stdout=sys.stderr, check=True)
    rows: list[Any] = [[] for _ in SIZES]
    for one in read_json(output / "detections.json"):
        x, y, width, height = one["bbox"]
        rows[int(Path(one["file_name"]).stem)].append([x, y, x + width, y + height, one["score"], one["category_id"]])
    return rows


def gaps(theirs: Sequence[Any], ours: Sequence[Any]) -> list[float]:
    """For each box of either tool, the pixels by which the other's nearest of that class and score differs."""
    found = []
    for size, *both in zip(SIZES, theirs, ours, strict=True):
        first, second = (_visible(np.reshape(rows, (-1, 6)), size) for rows in both)
        for some, others in ((first, second), (second, first)):
            some = some[some[:, 4] > 1.01 * _LEAST_SCORE]
            apart = np.abs(some[:, None] - others)
            is_like = (apart[..., 5] == 0) & (apart[..., 4] < 0.01)
            found += np.where(is_like, apart[..., :4].max(axis=2), np.inf).min(axis=1, initial=np.inf).tolist()
    return found


def _visible(rows: Any, size: tuple[int, int]) -> Any:
    """Ultralytics keeps boxes that lie wholly in the padding, and does not clip rotated ones."""
    rows[:, :4] = rows[:, :4].clip(0, size * 2)
    return rows[(rows[:, 2:4] - rows[:, :2]).min(axis=1) > 0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", nargs="+", type=Path, help="resized to frames of several shapes")
    parser.add_argument("--peers", type=Path, default=Path(".peers/bin/python"), help="the Python that has Ultralytics")
    parser.add_argument("--weights", type=Path, help="a folder with yolo11n.pt and the others")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    table, agrees = [], True
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        files = frames(args.photos, home / "frames")
        for name in args.only:
            network, options = CASES[name]
            source = str(args.weights.resolve() / f"{network}.pt") if args.weights else f"{network}.yaml"
            job = {"name": name, "source": source, "files": files, "options": options}
            answer = ask(args.peers, home, least=_LEAST_SCORE, rounds=args.rounds, **job)
            command = from_command(answer["path"], home / "frames", home / name)
            both = [np.array(gaps(answer["theirs"], rows)) for rows in (answer["whole"], command)]
            unchanged = sum(one == other for one, other in zip(answer["default"], answer["whole"], strict=True))
            agrees &= all((apart > 1).mean() <= _MOST_UNMATCHED for apart in both)
            table.append(
                [
                    f"{name} ({network})",
                    str(sum(map(len, answer["theirs"]))),
                    " / ".join(str((apart > 1).sum()) for apart in both),
                    " / ".join(f"{apart[apart <= 1].max(initial=0):.3f}" for apart in both),
                    f"{unchanged} of {len(files)}",
                    *(f"{1000 * seconds:.0f}" for seconds in answer["seconds"]),
                ]
            )
    header = "Export", "Boxes", "Unmatched", "Worst px", "Whole by default", "Our ms", "Their ms"
    print_table("Whole frames on one thread. Pairs are for load_detector / ndft predict", header, [table])
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
