"""How many cars and people a COCO detector finds in drone pictures, on whole frames and through the pipeline.

    python benchmarks/any_detector.py facebook/detr-resnet-50 DATASET [--split test] [--ways whole folder]

DATASET has VisDrone's classes, and is scored by its own protocol. A box is true at an IoU of 0.5. A view that two ways
share is run once, and its time counts for both. Seconds are the processor's, and include the search for the scale.
"""

import argparse
import hashlib
import time
from collections.abc import Callable, Sequence

import numpy as np
import supervision as sv
from numpy.typing import NDArray

from vantage.data.classes import match_classes
from vantage.data.folder import open_dataset
from vantage.detect import Detector, Found, Pipeline
from vantage.detect.loading import open_detector, read_classes
from vantage.geometry.telling import Told
from vantage.scoring.boxes import BoxTable
from vantage.scoring.protocols import PROTOCOLS
from vantage.scoring.results import detection_rows
from vantage.scoring.summary import score
from vantage.terminal import figure, print_table

CLASSES = {"person": ["pedestrian", "people"], "car": ["car", "van"]}
WAYS: dict[str, Callable[[Detector, Sequence[str]], Callable[[str], sv.Detections]]] = {
    "whole": lambda model, paths: Pipeline(model, tiling=False),
    "folder": lambda model, paths: Pipeline(model).keeping(list(CLASSES)).for_clip(paths),
    "folder-all-classes": lambda model, paths: Pipeline(model).for_clip(paths),
    "each-frame": lambda model, paths: Pipeline(model).keeping(list(CLASSES)),
}


class Remembering:
    """`saved_s` is the time that the views which it did not run again took when it did."""

    def __init__(self, detector: Detector) -> None:
        self.spec, self.saved_s, self._detector = detector.spec, 0.0, detector
        self._known: dict[tuple[tuple[int, ...], bytes], tuple[Found, float]] = {}

    def __call__(self, images: NDArray[np.uint8], told: Told | None = None) -> Found:
        if (key := (images.shape, hashlib.sha256(images.tobytes()).digest())) in self._known:
            self.saved_s += self._known[key][1]
        else:
            started = time.process_time()
            self._known[key] = self._detector(images, told), time.process_time() - started
        return self._known[key][0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("dataset", metavar="DATASET")
    parser.add_argument("--split", help="default: val, else test")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument("--threshold", type=float, default=0.5, help="the lowest score to count (default: 0.5)")
    parser.add_argument("--model-classes", default="", metavar="NAMES")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()

    dataset = open_dataset(args.dataset, CLASSES)
    records = dataset.records(dataset.require(args.split or dataset.scored_split or "val"))
    paths = [record["file_name"] for record in records]
    model = Remembering(open_detector(args.model, args.device, read_classes(args.model_classes)))
    labels, rows, notes = np.array(match_classes(model.spec.classes, dataset.classes)), [], []
    for way in args.ways:
        started = time.process_time() + model.saved_s
        detect = WAYS[way](model, paths)
        frames = [detect(path) for path in paths]
        seconds = time.process_time() + model.saved_s - started
        for found in frames:
            found.class_id = labels[found.class_id]
        boxes = BoxTable.concatenate([detection_rows(frame, found) for frame, found in enumerate(frames)])
        scored = score(records, boxes[boxes.label >= 0], dataset.classes, [], PROTOCOLS[dataset.protocol])
        table, ap50 = scored.table, scored.results()["overall"]["AP50"]
        thresholds = np.full(len(CLASSES), args.threshold)
        hits = np.bincount(table.targets.label[table.found(thresholds)], minlength=len(CLASSES)).tolist()
        counts = *hits, sum(hits), len(table.false_alarms(thresholds))
        rows.append([way, *map(figure, (*counts, ap50, seconds))])
        notes += [f"{way}: {note}" for note in getattr(detect, "notes", ())]
    title = f"{args.model} on {len(paths)} frames with {len(table.targets)} cars and people"
    print_table(title, ["", *CLASSES, "true", "false", "AP50", "seconds"], [rows])
    print(*notes, sep="\n")


if __name__ == "__main__":
    main()
