"""Tracks as MOTChallenge files, as tracks.csv, and as counts."""

import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import supervision as sv

from vantage.files import open_text, write_text
from vantage.footage.frames import Frame
from vantage.scoring.results import detection_rows
from vantage.tables import write_rows

TRACKS, COUNTS = "tracks.csv", "counts.json"
_HEADER = ("clip", "frame", "time_s", "id", "class", "left", "top", "width", "height", "score")


def mot_name(clip: str) -> str:
    return f"mot/{clip}.txt"


class TrackFiles:
    """`counts` holds each clip's distinct objects by class."""

    def __init__(self, folder: Path, table: IO[str], conditions: Sequence[str]) -> None:
        self._folder, self._table, self._conditions = folder, table, conditions
        self.counts: dict[str, Counter[str]] = {}
        write_rows(table, [[*_HEADER, *conditions]])

    @contextmanager
    def clip(self, name: str, classes: Sequence[str]) -> Iterator[Callable[[Frame, sv.Detections], None]]:
        """A track's class is known only at its end, so the rows wait on disk until the clip's."""

        def add(frame: Frame, tracked: sv.Detections) -> None:
            values, ids = list(map(frame.conditions.get, self._conditions)), np.asarray(tracked.tracker_id).tolist()
            for id_, (_, label, *row) in zip(ids, detection_rows(0, tracked).tolist(), strict=True):
                labels[id_] = int(label)
                print(frame.number, id_, *row, -1, -1, -1, sep=",", file=mot)
                print(json.dumps([frame.number, frame.time_s, id_, *row, *values]), file=waiting)

        labels: dict[int, int] = {}
        with open_text(self._folder / mot_name(name)) as mot, tempfile.TemporaryFile("w+", dir=self._folder) as waiting:
            try:
                yield add
            finally:
                waiting.seek(0)
                rows = map(json.loads, waiting)
                write_rows(self._table, ([name, *row[:3], classes[labels[row[2]]], *row[3:]] for row in rows))
                self.counts[name] = Counter(classes[label] for label in sorted(labels.values()))
                whole = {"total": sum(self.counts.values(), Counter()), "clips": self.counts}
                write_text(self._folder / COUNTS, json.dumps(whole, indent=2))
