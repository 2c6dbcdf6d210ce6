"""Are chosen frames worth more than evenly spaced ones? Run it again to go on where it stopped.

In each fold of HIT-UAV's dates, a detector starts from 100 frames of the first two training dates. It then gets
100 more from all six, is fine-tuned, and is scored on the fold's three other dates.
"""

import argparse
import contextlib
import io
import logging
import statistics
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ndft.project import NDFT
from vantage.curation.choosing import Candidate, choose_frames
from vantage.data.dataset import Record
from vantage.data.folder import all_frames, open_dataset
from vantage.data.split_lists import list_outputs, write_lists
from vantage.detect import load_detector
from vantage.files import read_json
from vantage.media.images import read_image
from vantage.memory import keep_freed_memory
from vantage.models.jobs import Job

_FOLDS, _COUNT = 3, 100
_CLASSES = "{Person: [Person], Vehicle: [Car, OtherVehicle], Bicycle: [Bicycle]}"


def evenly(records: Sequence[Record]) -> list[Record]:
    return [records[index] for index in np.linspace(0, len(records) - 1, _COUNT).astype(int).tolist()]


def trained(
    args: argparse.Namespace, folder: Path, train: list[Record], test: list[Record], start: str | Path
) -> float:
    """Its AP."""
    if not (folder / "run/results.json").exists():
        with list_outputs(folder / "data") as outputs:
            write_lists(outputs, args.hit_uav.resolve(), {"train": train, "test": test}, "", len(train) + len(test))
        opts = [
            "SOLVER.MAX_ITER",
            str(args.steps),
            "SOLVER.WARMUP_ITERS",
            "50",
            "SEED",
            str(args.seed),
            "TEST.SCALE",
            "1",
        ]
        opts += ["DATASETS.CLASSES", _CLASSES, "MODEL.WEIGHTS", str(start), "OUTPUT_DIR", str(folder / "run")]
        with contextlib.redirect_stdout(io.StringIO()):
            NDFT().run(Job("fast", str(folder / "data"), resume=True, opts=opts))
    return float(read_json(folder / "run/results.json")["overall"]["AP"])


def one_fold(args: argparse.Namespace, frames: list[Record], number: int) -> dict[str, float]:
    dates, home = sorted({record["group"] for record in frames}), args.output / f"seed{args.seed}-fold{number}"
    test = [record for record in frames if record["group"] in dates[number::_FOLDS]][::4]
    pool = [record for record in frames if record["group"] not in dates[number::_FOLDS]]
    first_dates = sorted({record["group"] for record in pool})[:2]
    first = evenly([record for record in pool if record["group"] in first_dates])
    scores, start = {"start": trained(args, home / "start", first, test, "imagenet")}, home / "start/run"
    pool, detector, candidates = [record for record in pool if record not in first], load_detector(start, scale=1), []
    for record in pool:
        found = detector(image := read_image(record["file_name"]), record["conditions"])
        candidates.append(Candidate.of(image, record["conditions"], found.confidence))
    labelled = [Candidate.of(read_image(record["file_name"]), record["conditions"]) for record in first]
    rules = {"chosen": candidates, "varied": [replace(one, doubt=0) for one in candidates]}
    added = {"even": evenly(pool)} | {
        name: [pool[i] for i in choose_frames(own, _COUNT, labelled)] for name, own in rules.items()
    }
    return scores | {name: trained(args, home / name, first + added[name], test, start) for name in args.rules}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hit_uav", type=Path)
    parser.add_argument("--output", type=Path, default=Path("output/choosing"), help="default: %(default)s")
    parser.add_argument(
        "--rules", nargs="+", choices=("even", "chosen", "varied"), default=["even", "chosen", "varied"]
    )
    parser.add_argument("--steps", type=int, default=1500, help="of each run (default: 1500)")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    keep_freed_memory()
    frames = sorted(all_frames(open_dataset(args.hit_uav)), key=lambda one: (one["group"], Path(one["file_name"]).name))
    folds = []
    for number in range(_FOLDS):
        folds.append(one_fold(args, frames, number))
        print(f"fold {number}:", *(f"{name} {score:.1f}" for name, score in folds[-1].items()), flush=True)
    print("mean:", *(f"{name} {statistics.mean(fold[name] for fold in folds):.1f}" for name in folds[0]))


if __name__ == "__main__":
    main()
