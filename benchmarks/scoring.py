"""Time `ndft score` on synthetic UAVDT-sized jobs, beside pycocotools on the same files.

    python benchmarks/scoring.py [--scales 0.1 1] [--no-peer]

At scale 1 there are 376,000 boxes in 16,600 frames, a million detections, and eight subsets.
"""

import argparse
import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from vantage.data.folder import open_dataset
from vantage.data.layouts.uavdt import TEST_SEQUENCES
from vantage.terminal import print_table


def write_job(root: Path, scale: float) -> None:
    """Ground truth, and the same detections as a submission folder and as COCO results."""
    rng, frames = np.random.default_rng(0), round(830 * scale)
    for folder in ("GT", "M_attr/test", "submission"):
        (root / folder).mkdir(parents=True)

    def boxes(count: int, largest: int = 70) -> np.ndarray:
        columns = (rng.integers(1, frames + 1, count), np.zeros(count), *rng.integers(0, (950, 470), (count, 2)).T)
        return np.column_stack([*columns, rng.integers(15, largest, (count, 2)), np.ones((count, 3))])

    entries = []
    for index, name in enumerate(sorted(TEST_SEQUENCES)):
        truth = boxes(round(18_800 * scale))
        truth[0, 0] = frames
        found = np.concatenate([truth, truth, boxes(round(12_400 * scale))])
        found[:, 2:6] = (found[:, 2:6] + rng.normal(0, 2, (len(found), 4))).round(2)
        found[:, 6] = rng.random(len(found)).round(6)
        np.savetxt(root / f"GT/{name}_gt_whole.txt", truth, "%d", ",")
        np.savetxt(root / f"GT/{name}_gt_ignore.txt", boxes(2 * frames, 200), "%d", ",")
        np.savetxt(root / f"submission/{name}.txt", found, "%g", ",")
        flags = np.zeros(10, int)
        flags[[index % 2, 3 + index % 3, 6 + index // 3 % 3]] = 1
        (root / f"M_attr/test/{name}_attr.txt").write_text(",".join(map(str, flags)))
        entries += [
            {"image_id": f"{name}/{row[0]:.0f}", "category_id": 1, "bbox": row[2:6], "score": row[6]}
            for row in found.tolist()
        ]
    (root / "results.json").write_text(json.dumps(entries))


def ours(root: Path, results: str, protocol: str, *more: str) -> tuple[float, float, dict[str, Any]]:
    """Seconds and peak GB of the whole command, and its output."""
    command = [sys.executable, "-m", "ndft.cli", "score", root, root / results, "--protocol", protocol, "--json", *more]
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, _, usage = os.wait4(process.pid, 0)
    return time.perf_counter() - start, usage.ru_maxrss / 1e6, json.loads(output)


def peer(root: Path, expected: dict[str, Any]) -> tuple[float, float]:
    """Seconds for pycocotools to score the whole and each subset, and its largest difference from our AP.

    It is given one area range and one cap, as we compute, and its ground truth is built outside the timing.
    """
    dataset = open_dataset(root)
    records = dataset.records("test")
    numbers = {record["image_id"]: number for number, record in enumerate(records)}
    boxes = [
        {"image_id": number, "category_id": 1, "bbox": box, "iscrowd": crowd, "area": 1}
        for number, record in enumerate(records)
        for crowd, some in enumerate(([one["bbox"] for one in record["annotations"]], record["ignore_regions"]))
        for box in some
    ]
    subsets = [(expected["overall"], list(numbers.values()))] + [
        (
            expected["conditions"][n.name][name],
            [i for i, r in enumerate(records) if label in n.members(r["conditions"])],
        )
        for n in dataset.nuisances
        for label, name in enumerate(n.classes)
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = {
            "images": [{"id": number} for number in numbers.values()],
            "categories": [{"id": 1}],
            "annotations": [box | {"id": index} for index, box in enumerate(boxes, 1)],
        }
        truth.createIndex()
        start, difference = time.perf_counter(), 0.0
        entries = json.loads((root / "results.json").read_text())
        found = truth.loadRes([entry | {"image_id": numbers[entry["image_id"]]} for entry in entries])
        for scores, frames in subsets:
            evaluation = COCOeval(truth, found, "bbox")
            evaluation.params.imgIds, evaluation.params.maxDets, evaluation.params.areaRng = frames, [500], [[0, 1e10]]
            evaluation.evaluate()
            evaluation.accumulate()
            difference = max(difference, abs(100 * evaluation.eval["precision"].mean() - scores["AP"]))
    return time.perf_counter() - start, difference


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scales", type=float, nargs="+", default=[0.1, 1])
    parser.add_argument("--no-peer", action="store_true", help="skip pycocotools, which takes minutes")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1, max_tasks_per_child=1) as elsewhere:
        for scale in args.scales:
            # A child's peak memory starts at its parent's, so the heavy work is done in other processes.
            root = Path(scratch) / str(scale)
            elsewhere.submit(write_job, root, scale).result()
            rows = []
            for results, protocol in (("submission", "uavdt"), ("results.json", "coco")):
                seconds, memory, scores = ours(root, results, protocol)
                rows.append([f"ndft score, {protocol} protocol, {results}", f"{seconds:.1f}", f"{memory:.2f}", ""])
            report = ours(root, "results.json", "coco", "--output", str(root / "report"))
            rows.append(["… with --output", f"{report[0]:.1f}", f"{report[1]:.2f}", ""])
            if not args.no_peer:
                slower, difference = elsewhere.submit(peer, root, scores).result()
                note = f"{slower / seconds:.1f}× ours; AP differs by {difference:.0e}"
                rows.append(["pycocotools, results.json", f"{slower:.1f}", "", note])
            print_table(f"Scale {scale:g}", ["", "seconds", "GB", ""], [rows])


if __name__ == "__main__":
    main()
