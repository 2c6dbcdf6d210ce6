"""The pipeline beside supervision's `InferenceSlicer`, with the same detector, on large frames that have logs.

The slicer's setting is the one with the best AP on the val split; the best that cuts the frame's width is shown too.
Our stated scale is the smallest that matches that AP there. All are then timed in turn on the test split, from pixels
to boxes. Our default's time includes its search for the scale.
"""

import argparse
import itertools
import time
from collections.abc import Callable, Sequence
from pathlib import Path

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
        return list(map(pipeline.for_clip(images, conditions), images, conditions, strict=True))

    return run


def race(dataset: Dataset, split: str, contenders: dict[str, Contender]) -> dict[str, float]:
    """Prints each one's AP and time, and returns the APs."""
    records, scores = dataset.records(split), {}
    images = [read_image(record["file_name"]) for record in records]
    for name, contender in contenders.items():
        start = time.process_time()
        frames, seconds = contender(records, images), time.process_time() - start
        table = BoxTable.concatenate(list(itertools.starmap(detection_rows, enumerate(frames))))
        overall = score(records, table, dataset.classes, [], coco()).overall.scores
        scores[name], each = overall["AP"], seconds / len(records)
        print(f"{split}, {name}: AP {overall['AP']:.1f}, AP50 {overall['AP50']:.1f}, {each:.2f} s a frame", flush=True)
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("dataset", type=Path, help="with val and test splits, and the model's classes")
    parser.add_argument("--sides", type=int, nargs="+", default=[1920, 3840], help="of a slice")
    parser.add_argument("--scales", type=float, nargs="+", default=[0.125, 0.15, 0.177, 0.21, 0.25])
    args = parser.parse_args()
    keep_freed_memory()
    pipeline = load_detector(args.model)
    dataset = open_dataset(args.dataset, pipeline.spec.merges)
    settings = {
        f"slices of {side} at {scale:g}": slicer(pipeline, side, scale)
        for side, scale in itertools.product(args.sides, args.scales)
    }
    stated = {f"Vantage at {scale}": ours(Pipeline(pipeline.detector, scale)) for scale in (0.5, 0.6, 0.7, 0.85, 1)}
    scores = race(dataset, "val", settings | stated)
    best = max(settings, key=scores.__getitem__)
    cutting = max((name for name in settings if f"of {min(args.sides)} " in name), key=scores.__getitem__)
    matching = next((name for name in stated if scores[name] >= scores[best]), "Vantage at 1")
    chosen = {name: (settings | stated)[name] for name in ("Vantage at 1", matching, best, cutting)}
    race(dataset, "test", {"Vantage": ours(pipeline)} | chosen)


if __name__ == "__main__":
    main()
