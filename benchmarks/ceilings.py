"""Does a report's ceiling hold? Other towns are rendered from each stated height, and the recall there is measured.

RUN is a detector of the rendered town, which was scored on its val split.
"""

import argparse
import logging
import tempfile
from pathlib import Path

import numpy as np

from vantage.data.folder import open_dataset
from vantage.detect import load_detector
from vantage.files import read_json
from vantage.memory import keep_freed_memory
from vantage.scoring.analysis import Analysis
from vantage.scoring.boxes import BoxTable
from vantage.scoring.protocols import coco
from vantage.scoring.results import detection_rows
from vantage.scoring.summary import score
from vantage.synthetic.datasets import render_dataset
from vantage.synthetic.plan import Plan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--scores", type=Path, help="a folder with another results.json of it")
    parser.add_argument("--seed", type=int, default=11)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    keep_freed_memory()
    detector = load_detector(args.run, scale=1)
    print("| Class | Promised | At | Found | Objects |\n|---|--:|--:|--:|--:|")
    for name, ceilings in read_json((args.scores or args.run) / "results.json")["ceilings_m"].items():
        for promised, height in ((recall, height) for recall, height in ceilings.items() if height):
            with tempfile.TemporaryDirectory() as folder:
                render_dataset(Path(folder), Plan(seed=args.seed, towns=2, frames=2, altitude=height))
                dataset = open_dataset(folder)
                records = [record for split in dataset.splits for record in dataset.records(split)]
                rows = [
                    detection_rows(n, detector(one["file_name"], one["conditions"])) for n, one in enumerate(records)
                ]
            scored, label = (
                score(records, BoxTable.concatenate(rows), dataset.classes, [], coco()),
                dataset.classes.index(name),
            )
            recall = Analysis.of(scored, detector.spec.thresholds).precision_and_recall(
                np.ones(len(records), np.int64)
            )[1, label]
            print(
                f"| {name} | {promised}% | {height:g} m | {recall:.1f}% | {scored.table.objects[:, label].sum()} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
