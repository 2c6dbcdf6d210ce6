"""The pipeline beside supervision's `InferenceSlicer`, with the same detector, on large frames that have logs.

The slicer's setting is the one with the best AP on the val split. Both are then timed in turn on each test frame, from
pixels to boxes, and our time includes the look that each folder gets for its scale.
"""

import argparse
import itertools
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import supervision as sv

from vantage.data.dataset import Dataset, Record
from vantage.data.folder import open_dataset
from vantage.detect import Pipeline, load_detector
from vantage.geometry.views import whole_view
from vantage.media.images import Pixels, read_image
from vantage.memory import keep_freed_memory
from vantage.scoring.boxes import BoxTable
from vantage.scoring.protocols import coco
from vantage.scoring.results import detection_rows
from vantage.scoring.summary import score

type Contender = Callable[[Sequence[Record], Sequence[Pixels]], list[sv.Detections]]

_OVERLAP = 0.2


def slicer(pipeline: Pipeline, side: int, scale: float) -> Contender:
    """Square slices of that side, each resized by one factor."""

    def detect(image: Pixels) -> sv.Detections:
        view = whole_view((image.shape[1], image.shape[0]), scale)
        return pipeline.detections(pipeline.run(image, ((view,),)))

    sliced = sv.InferenceSlicer(detect, slice_wh=side, overlap_wh=round(_OVERLAP * side))
    return lambda records, images: list(map(sliced, images))


def ours(pipeline: Pipeline) -> Contender:
    def run(records: Sequence[Record], images: Sequence[Pixels]) -> list[sv.Detections]:
        conditions = [record["conditions"] for record in records]
        return list(map(pipeline.for_clip(images, conditions), images, conditions))

    return run


def race(dataset: Dataset, split: str, contenders: dict[str, Contender]) -> dict[str, float]:
    """Prints each one's AP and time, and returns the APs."""
    records, seconds = dataset.records(split), dict.fromkeys(contenders, 0.0)
    found: dict[str, list[sv.Detections]] = {name: [] for name in contenders}
    for _, folder in itertools.groupby(records, lambda record: os.path.dirname(record["file_name"])):
        own = list(folder)
        images = [read_image(record["file_name"]) for record in own]
        for name, contender in contenders.items():
            start = time.process_time()
            found[name] += contender(own, images)
            seconds[name] += time.process_time() - start
    scores = {}
    for name, frames in found.items():
        table = BoxTable.concatenate(list(itertools.starmap(detection_rows, enumerate(frames))))
        overall = score(records, table, dataset.classes, [], coco()).overall.scores
        scores[name], each = overall["AP"], seconds[name] / len(records)
        print(f"{split}, {name}: AP {overall['AP']:.1f}, AP50 {overall['AP50']:.1f}, {each:.2f} s a frame", flush=True)
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("dataset", type=Path, help="with val and test splits, and the model's classes")
    parser.add_argument("--sides", type=int, nargs="+", default=[1280, 2160, 3840], help="of a slice")
    parser.add_argument("--scales", type=float, nargs="+", default=np.geomspace(0.125, 0.71, 6).round(3).tolist())
    args = parser.parse_args()
    keep_freed_memory()
    pipeline = load_detector(args.model)
    dataset = open_dataset(args.dataset, pipeline.spec.merges)
    settings = {
        f"slices of {side} at {scale:g}": slicer(pipeline, side, scale)
        for side, scale in itertools.product(args.sides, args.scales)
    }
    scores = race(dataset, "val", settings)
    best = max(scores, key=scores.__getitem__)
    race(dataset, "test", {"Vantage": ours(pipeline), best: settings[best]})


if __name__ == "__main__":
    main()
