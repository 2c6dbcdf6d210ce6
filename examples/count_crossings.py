"""Count the tracks that cross a line, with supervision: count_crossings.py tracks.csv X0 Y0 X1 Y1"""

import csv
import itertools
import sys
from pathlib import Path

import numpy as np
import supervision as sv


def count_crossings(
    tracks: Path, start: tuple[int, int], end: tuple[int, int]
) -> dict[str, dict[str, tuple[int, int]]]:
    """For each clip and class, the crossings in and out. The line is fixed in the picture: hover."""
    rows = list(csv.DictReader(tracks.read_text().splitlines()))
    names, counts = sorted({row["class"] for row in rows}), {}
    for clip, own in itertools.groupby(rows, lambda row: row["clip"]):
        line = sv.LineZone(sv.Point(*start), sv.Point(*end), triggering_anchors=[sv.Position.CENTER])
        for _, group in itertools.groupby(own, lambda row: row["frame"]):
            frame = list(group)
            boxes = np.array([[row[key] for key in ("left", "top", "width", "height")] for row in frame], float)
            labels, ids = np.array([(names.index(row["class"]), int(row["id"])) for row in frame]).T
            line.trigger(sv.Detections(sv.xywh_to_xyxy(boxes), class_id=labels, tracker_id=ids))
        inward, outward = line.in_count_per_class, line.out_count_per_class
        counts[clip] = {name: (inward.get(label, 0), outward.get(label, 0)) for label, name in enumerate(names)}
    return counts


if __name__ == "__main__":
    x0, y0, x1, y1 = map(int, sys.argv[2:])
    print(count_crossings(Path(sys.argv[1]), (x0, y0), (x1, y1)))
