"""How right `vantage label` is on HIT-UAV, whose true conditions are hidden from it.

python benchmarks/labelling.py DIR [--labelled 200] [--seed 0]
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.metrics import balanced_accuracy_score

from vantage.curation.estimate import estimate_conditions
from vantage.data.condition_table import ESTIMATED, Row, with_rows
from vantage.data.dataset import Record
from vantage.data.folder import all_frames, open_dataset
from vantage.data.nuisances import Nuisance
from vantage.terminal import print_table


def write_plain_copy(root: Path, records: list[Record], classes: list[str]) -> None:
    """The same images and boxes as a COCO dataset, under names that say nothing."""
    (root / "images").mkdir()
    for index, record in enumerate(records):
        (root / f"images/{index}.jpg").symlink_to(record["file_name"])
    document = {
        "images": [{"id": index, "file_name": f"{index}.jpg"} for index in range(len(records))],
        "annotations": [box | {"image_id": i} for i, record in enumerate(records) for box in record["annotations"]],
        "categories": [{"id": label, "name": name} for label, name in enumerate(classes)],
    }
    (root / "train.json").write_text(json.dumps(document))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--labelled", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    dataset = open_dataset(args.dataset)
    truth = all_frames(dataset)
    chosen = np.random.default_rng(args.seed).choice(len(truth), args.labelled, replace=False).tolist()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        write_plain_copy(root, truth, list(dataset.classes))
        given = [Row(f"{index}.jpg", truth[index]["conditions"] | {"group": truth[index]["group"]}) for index in chosen]
        (table := root / "conditions.csv").write_text(with_rows(table, given))
        start = time.perf_counter()
        estimates = estimate_conditions(root)
        seconds = time.perf_counter() - start
        records = all_frames(open_dataset(root))

    rows = []
    for estimate in estimates:
        bins = Nuisance(estimate.column, estimate.column).fit(row.values for row in given)
        pairs = [
            (bins.label(true["conditions"]), bins.label(record["conditions"]))
            for true, record in zip(truth, records, strict=True)
            if estimate.column in record.get(ESTIMATED, ())
        ]
        actual = f"{balanced_accuracy_score(*zip(*pairs, strict=True)):.0%}" if pairs else estimate.problem
        rows.append([estimate.column, f"{estimate.chance:.0%}", f"{estimate.near:.0%}", f"{estimate.far:.0%}", actual])
    title = f"{args.labelled} of {len(truth)} frames labelled; {seconds:.0f} s"
    print_table(title, ["", "chance", "folds by frame", "folds by date", "on the other frames"], [rows])


if __name__ == "__main__":
    main()
