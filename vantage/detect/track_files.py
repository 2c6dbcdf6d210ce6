"""Tracks as MOTChallenge files, and as tracks.csv."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import supervision as sv

from vantage.files import open_text
from vantage.footage.frames import Frame
from vantage.mapping.things import known
from vantage.scoring.results import detection_rows
from vantage.tables import write_rows

TRACKS = "tracks.csv"
_HEADER = ("clip", "frame", "time_s", "id", "class", "left", "top", "width", "height", "score")


def mot_name(clip: str) -> str:
    return f"mot/{clip}.txt"


class TrackFiles:
    """`measures` name the columns that come from the detections' data."""

    def __init__(self, folder: Path, table: IO[str], conditions: Sequence[str], measures: Sequence[str] = ()) -> None:
        self._folder, self._table, self._conditions, self._measures = folder, table, conditions, measures
        write_rows(table, [[*_HEADER, *conditions, *measures]])

    @contextmanager
    def clip(self, name: str, classes: Sequence[str]) -> Iterator[Callable[[Frame, sv.Detections], None]]:
        def add(frame: Frame, tracked: sv.Detections) -> None:
            values, ids = list(map(frame.conditions.get, self._conditions)), np.asarray(tracked.tracker_id).tolist()
            for at, (id_, (_, label, *row)) in enumerate(zip(ids, detection_rows(0, tracked).tolist(), strict=True)):
                print(frame.number, id_, *row, -1, -1, -1, sep=",", file=mot)
                measures = (known(tracked.data[column][at], column) for column in self._measures)
                write_rows(
                    self._table,
                    [[name, frame.number, frame.time_s, id_, classes[int(label)], *row, *values, *measures]],
                )

        with open_text(self._folder / mot_name(name)) as mot:
            yield add
