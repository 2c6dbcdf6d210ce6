"""The map and the tracks of rendered two-pass flights, against the truth. MODEL is a detector of the rendered town."""

import argparse
import itertools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import cv2
import measures
import numpy as np
import supervision as sv
from flights import FPS, Flight, flights

from vantage.detect import load_detector
from vantage.detect.clip_tracks import ClipTracks, Settled
from vantage.detect.thresholds import Thresholds
from vantage.detect.tracking import GROUND, Tracker
from vantage.geometry.camera import Floats
from vantage.geometry.ground import Ground
from vantage.media.images import Pixels
from vantage.memory import keep_freed_memory
from vantage.terminal import print_table

_LOGS, _STRIDES = ("exact", "faulty", "no angles"), (1, 6)


def settle(
    flight: Flight,
    images: Sequence[Pixels],
    found: Sequence[sv.Detections],
    log: str,
    stride: int,
    threshold: Thresholds,
) -> Settled:
    tracks, cameras = ClipTracks("", GROUND, FPS / stride, threshold), flight.cameras(log)
    for frame in range(0, len(images), stride):
        tracks.add(found[frame], images[frame], cameras[frame], frame / FPS)
    return tracks.settle(Ground())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--output", type=Path, default=Path("output/flights"), help="default: %(default)s")
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--seeds", type=int, nargs="+", default=[5], help="one town each (default: 5)")
    parser.add_argument("--threshold", type=float, help="default: the model's own")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    keep_freed_memory()
    thresholds = Thresholds.of(args.threshold, load_detector(args.model).spec)
    rivals = {"at 0.5": Thresholds(), "at the same thresholds": thresholds}
    figures: dict[str, dict[str, list[float]]] = {log: defaultdict(list) for log in _LOGS}
    tracked: dict[str, dict[int, dict[str, list[sv.Detections]]]] = defaultdict(lambda: defaultdict(dict))
    truths, person = dict[str, Floats](), list(load_detector(args.model).classes).index("person")
    for flight in (one for seed in args.seeds for one in flights(args.output, seed, args.split)):
        images, found, name = (
            flight.images(),
            flight.detections(args.model),
            f"flight-{chr(97 + len(truths) % 26) * (1 + len(truths) // 26)}",
        )
        truths[name] = truth = flight.truth
        for log, stride in [*((log, 1) for log in _LOGS), ("faulty", 6), ("none", 1), ("none", 6)]:
            settled = settle(flight, images, found, log, stride, thresholds)
            if log in ("faulty", "none"):
                frames = range(len(images[::stride]))
                tracked[f"`ground`, {'without logs' if log == 'none' else 'faulty logs'}"][stride][name] = list(
                    map(settled.of_frame, frames)
                )
            if log in _LOGS and stride == 1:
                counts = sum(thing.label != person for thing in settled.things), *measures.true_vehicles(truth)
                for key, value in (
                    *measures.of_objects(settled, truth),
                    *zip(("counted", "passes", "distinct"), counts, strict=True),
                ):
                    figures[log][key].append(value)
        for rival, stride in itertools.product(rivals, _STRIDES):
            tracker = Tracker("botsort", FPS / stride, rivals[rival])
            tracked[f"`botsort`, {rival}"][stride][name] = list(
                map(tracker, found[::stride], images[::stride], strict=True)
            )
    columns = [_column(figures[log]) for log in _LOGS]
    print_table("The map", ["", *_LOGS], [[[title, *(column[title] for column in columns)] for title in columns[0]]])
    rows = [
        [title, *(f"{measures.idf1(truths, own[stride], stride):.1f}" for stride in _STRIDES)]
        for title, own in tracked.items()
    ]
    print_table("IDF1", ["", *(f"stride {stride}" for stride in _STRIDES)], [rows])


def _column(figures: dict[str, list[float]]) -> dict[str, str]:
    error, speed, parked, counted, passes = (
        np.array(figures[key]) for key in ("error", "speed", "parked", "counted", "passes")
    )
    return {
        "Objects with a place": f"{len(error)} of {len(figures['placed'])}",
        "Median error": f"{np.median(error):.2f} m",
        "Inside their radius": f"{np.mean(figures['inside']):.1%}",
        "Median radius": f"{np.median(figures['radius']):.1f} m",
        "Driving: median error of speed": f"{np.median(speed):.1%}",
        "… within 10%": f"{np.mean(speed <= 0.1):.1%} of {len(speed)}",
        "Parked: under 0.5 m/s": f"{np.mean(parked < 0.5):.1%} of {len(parked)}",
        "Vehicles counted": f"{counted.sum()} of {passes.sum()}",
        "… mean error of a flight": f"{np.abs(counted / passes - 1).mean():.1%}",
        "… true, with returning drivers once": str(sum(figures["distinct"])),
    }


if __name__ == "__main__":
    main()
