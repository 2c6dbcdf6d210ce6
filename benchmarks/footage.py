"""A detector on footage: memory on a long video, and trackers on rendered flights."""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from vantage.data.folder import open_dataset
from vantage.detect import load_detector
from vantage.detect.tracking import Tracker
from vantage.media.video import read_frames, writing_video
from vantage.scoring.mot import find_results, score_tracks
from vantage.scoring.results import detection_rows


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
    detector, records = load_detector(model), open_dataset(root).records(split)
    settings = list(itertools.product(("sort", "botsort"), (0.4, 0.5, 0.6)))
    with tempfile.TemporaryDirectory() as folder:
        for video in sorted((root / "videos").glob(f"{split}*.mp4")):
            frames = [(image, detector(image)) for _, _, image in read_frames(video)]
            for kind, threshold in settings:
                tracker, rows = Tracker(kind, 15, threshold), []
                for number, (image, found) in enumerate(frames, 1):
                    tracked = tracker(found, image)
                    rows.append(detection_rows(number, tracked))
                    rows[-1][:, 1] = tracked.tracker_id
                os.makedirs(f"{folder}/{kind}{threshold}", exist_ok=True)
                np.savetxt(f"{folder}/{kind}{threshold}/{video.stem}.txt", np.concatenate(rows), "%g", ",")
        for kind, threshold in settings:
            scores = score_tracks(records, find_results(Path(folder, f"{kind}{threshold}")), [], print)["overall"]
            print(kind, threshold, *(f"{key} {scores[key]:.1f}" for key in ("IDF1", "MOTA", "HOTA", "IDS")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("memory", "tracking"))
    parser.add_argument("model")
    parser.add_argument("data", type=Path, help="a dataset; for memory, a video")
    parser.add_argument("--split", default="test", help="for tracking")
    args = parser.parse_args()
    if args.what == "tracking":
        tracking(args.model, args.data, args.split)
    else:
        memory(args.model, args.data)


if __name__ == "__main__":
    main()
