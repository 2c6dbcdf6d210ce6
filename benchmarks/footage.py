"""A detector on footage: mosaics against single frames, memory on a long video, and trackers on rendered flights."""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from ndft.project import load_predictor
from ndft.tracking import Tracker
from vantage.data.annotations import Annotations
from vantage.data.dataset import new_record
from vantage.data.folder import open_dataset
from vantage.media.images import read_image
from vantage.media.video import read_frames, writing_video
from vantage.scoring.boxes import BoxTable
from vantage.scoring.mot import find_results, score_tracks
from vantage.scoring.protocols import coco
from vantage.scoring.results import instance_rows
from vantage.scoring.summary import score

COLUMNS, ROWS = 6, 4


def mosaic(model: str, root: Path) -> None:
    """The val frames, which must be of one size, six across and four down."""
    predictor, dataset = load_predictor(model), open_dataset(root)
    records = dataset.records("val")
    batches = [batch for batch in itertools.batched(records, COLUMNS * ROWS) if len(batch) == COLUMNS * ROWS]
    frames, mosaics, singly, tiled, seconds = [record for batch in batches for record in batch], [], [], [], np.zeros(2)
    for number, batch in enumerate(batches):
        images, whole = [read_image(record["file_name"]) for record in batch], new_record("", number)
        boxes = []
        for place, (record, image) in enumerate(zip(batch, images, strict=True)):
            shift = np.array([place % COLUMNS * image.shape[1], place // COLUMNS * image.shape[0], 0, 0])
            boxes += [box | {"bbox": shift + box["bbox"]} for box in record["annotations"]]
            whole["ignore_regions"] += [shift + box for box in record["ignore_regions"]]
        mosaics.append(whole | {"annotations": Annotations.from_dicts(boxes)})
        large = np.vstack([np.hstack(row) for row in itertools.batched(images, COLUMNS)])
        start = time.perf_counter()
        singly += [instance_rows(number * len(batch) + place, predictor(image)) for place, image in enumerate(images)]
        middle = time.perf_counter()
        tiled.append(instance_rows(number, predictor(large)))
        seconds += middle - start, time.perf_counter() - middle
    for name, truth, rows, spent in zip(
        ("one by one", "mosaics"), (frames, mosaics), (singly, tiled), seconds, strict=True
    ):
        scores = score(truth, BoxTable.concatenate(rows), dataset.classes, [], coco()).overall.scores
        print(f"{len(truth)} {name}: AP {scores['AP']:.2f}, AP50 {scores['AP50']:.2f}, {spent:.0f} s")


def memory(model: str, video: Path) -> None:
    """The video, and the same played forwards and backwards to ten times the length, tracked and drawn."""
    images = [image for _, _, image in read_frames(video)]
    with tempfile.TemporaryDirectory() as folder:
        for times in (1, 10):
            with writing_video(path := Path(folder, f"{times}.mp4"), 15) as add:
                for image in itertools.islice(itertools.cycle(images + images[::-1]), times * len(images)):
                    add(image)
            command = [
                sys.executable,
                "-m",
                "ndft.cli",
                "predict",
                model,
                path,
                "--track",
                "--output",
                f"{folder}/{times}",
            ]
            start = time.perf_counter()
            # GNU time, because a child of this process would start with its peak.
            usage = subprocess.run(
                ["/usr/bin/time", "-f", "%M", *map(str, command)], capture_output=True, text=True, check=True
            )
            peak = int(usage.stderr.split()[-1]) / 1e6
            print(f"{times * len(images)} frames: {peak:.3f} GB, {time.perf_counter() - start:.0f} s")


def tracking(model: str, root: Path, split: str) -> None:
    """Both trackers on the same detections, from the videos of `vantage render --video`, at several thresholds."""
    predictor, records = load_predictor(model), open_dataset(root).records(split)
    settings = list(itertools.product(("sort", "botsort"), (0.4, 0.5, 0.6)))
    with tempfile.TemporaryDirectory() as folder:
        for video in sorted((root / "videos").glob(f"{split}*.mp4")):
            frames = [(image, predictor(image)) for _, _, image in read_frames(video)]
            for kind, threshold in settings:
                tracker, rows = Tracker(kind, 15, threshold), []
                for number, (image, found) in enumerate(frames, 1):
                    tracked = tracker(found, image)
                    rows.append(instance_rows(number, tracked))
                    rows[-1][:, 1] = tracked.track_ids
                os.makedirs(f"{folder}/{kind}{threshold}", exist_ok=True)
                np.savetxt(f"{folder}/{kind}{threshold}/{video.stem}.txt", np.concatenate(rows), "%g", ",")
        for kind, threshold in settings:
            scores = score_tracks(records, find_results(Path(folder, f"{kind}{threshold}")), [], print)["overall"]
            print(kind, threshold, *(f"{key} {scores[key]:.1f}" for key in ("IDF1", "MOTA", "HOTA", "IDS")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("mosaic", "memory", "tracking"))
    parser.add_argument("model")
    parser.add_argument("data", type=Path, help="a dataset; for memory, a video")
    parser.add_argument("--split", default="test", help="for tracking")
    args = parser.parse_args()
    if args.what == "tracking":
        tracking(args.model, args.data, args.split)
    else:
        {"mosaic": mosaic, "memory": memory}[args.what](args.model, args.data)


if __name__ == "__main__":
    main()
