"""Whether `ndft tune` carries over: tune on each group of the val split in turn, and score on the other groups."""

import argparse
import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from vantage.data.dataset import Dataset, Record
from vantage.data.folder import open_dataset
from vantage.detect import Detector, Pipeline
from vantage.detect.loading import open_detector
from vantage.detect.tuned import Tuned
from vantage.detect.tuning import tune
from vantage.memory import keep_freed_memory
from vantage.scoring.boxes import BoxTable
from vantage.scoring.protocols import coco
from vantage.scoring.results import detection_rows
from vantage.scoring.summary import score


def ap(detector: Detector, tuned: Tuned | None, dataset: Dataset, records: Sequence[Record]) -> str:
    detector = copy.copy(detector)
    detector.spec = tuned.applied(detector.spec) if tuned else detector.spec
    pipeline = Pipeline(detector, scale=1)
    rows = [detection_rows(frame, pipeline(one["file_name"], one["conditions"])) for frame, one in enumerate(records)]
    return f"{score(records, BoxTable.concatenate(rows), dataset.classes, [], coco()).overall.scores['AP']:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="with the dataset's classes, and not trained on its val groups")
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--frames", type=int, default=40, help="to tune on")
    parser.add_argument("--every", type=int, default=4, metavar="N", help="score every N-th frame")
    args = parser.parse_args()
    keep_freed_memory()
    detector, dataset = open_detector(args.model), open_dataset(args.dataset)
    records = dataset.records("val")
    for group in sorted({record["group"] for record in records}):
        own = [record for record in records if record["group"] == group]
        tuning = tune(Pipeline(detector), replace(dataset, splits={"val": partial(list, own)}), "val", args.frames)
        others = [record for record in records if record["group"] != group][:: args.every]
        settings = {"untuned": None, tuning.chosen: tuning.best}
        scores = (f"{name}: {ap(detector, tuned, dataset, others)}" for name, tuned in settings.items())
        print(f"Tuned on {group}, AP on the others.", "; ".join(scores), flush=True)


if __name__ == "__main__":
    main()
