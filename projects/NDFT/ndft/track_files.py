"""Tracks as MOTChallenge files, as tracks.csv, and as counts."""

import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

from detectron2.structures import Instances

from vantage.files import open_text, write_text
from vantage.footage.frames import Frame
from vantage.scoring.results import instance_rows
from vantage.tables import write_rows

if TYPE_CHECKING:
    from ndft.tracking import Tracker

TRACKS, COUNTS = "tracks.csv", "counts.json"
_HEADER = ("clip", "frame", "time_s", "id", "class", "left", "top", "width", "height", "score")


def mot_name(clip: str) -> str:
    return f"mot/{clip}.txt"


class TrackFiles:
    """`counts` holds each clip's distinct objects by class."""

    def __init__(self, folder: Path, table: IO[str], classes: Sequence[str], conditions: Sequence[str]) -> None:
        self._folder, self._table, self._classes, self._conditions = folder, table, classes, conditions
        self.counts: dict[str, Counter[str]] = {}
        write_rows(table, [[*_HEADER, *conditions]])

    @contextmanager
    def clip(self, name: str, tracker: "Tracker") -> Iterator[Callable[[Frame, Instances], None]]:
        """A track's class is known only at its end, so the rows wait on disk until the clip's."""

        def add(frame: Frame, tracked: Instances) -> None:
            values = list(map(frame.conditions.get, self._conditions))
            for id_, row in zip(tracked.track_ids.tolist(), instance_rows(0, tracked)[:, 2:].tolist(), strict=True):
                print(frame.number, id_, *row, -1, -1, -1, sep=",", file=mot)
                print(json.dumps([frame.number, frame.time_s, id_, *row, *values]), file=waiting)

        with open_text(self._folder / mot_name(name)) as mot, tempfile.TemporaryFile("w+", dir=self._folder) as waiting:
            try:
                yield add
            finally:
                waiting.seek(0)
                rows = map(json.loads, waiting)
                write_rows(
                    self._table, ([name, *row[:3], self._classes[tracker.label(row[2])], *row[3:]] for row in rows)
                )
                self.counts[name] = Counter({self._classes[label]: n for label, n in sorted(tracker.counts().items())})
                whole = {"total": sum(self.counts.values(), Counter()), "clips": self.counts}
                write_text(self._folder / COUNTS, json.dumps(whole, indent=2))
