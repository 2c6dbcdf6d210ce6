"""Results in the benchmarks' own formats: a folder of text files."""

import io
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vantage.data.annotations import rows_by_frame
from vantage.data.dataset import Record
from vantage.data.rows import read_rows
from vantage.errors import InputError
from vantage.files import write_text
from vantage.scoring.boxes import BoxTable, Floats, Ints


@dataclass(frozen=True)
class Submission:
    """
    Attributes:
        columns: a row's leading fields.
        template: a row, for `str.format`.
        place: a record's file, without its suffix, and its frame number in that file.
    """

    columns: tuple[str, ...]
    template: str
    place: Callable[[Record], tuple[str, int]]

    def files(self, records: Sequence[Record]) -> dict[str, dict[int, int]]:
        """For each file, its frame numbers and their records' indices."""
        files: dict[str, dict[int, int]] = defaultdict(dict)
        for index, record in enumerate(records):
            name, number = self.place(record)
            files[name][number] = index
        return files

    def read(self, path: Path, frames: Mapping[int, int]) -> Floats:
        """One file as `BoxTable` rows, with its own class ids as labels. Frames that are not labelled are left out."""
        rows = dict(zip(self.columns, read_rows(path, ",".join(self.columns)).T, strict=True))
        ones = np.ones(len(rows["score"]))
        numbers, ids = rows.get("frame", ones), rows.get("class", ones)
        if (numbers < 1).any():
            raise InputError(f"{path} has a frame {numbers.min():g}, but frames count from 1.")
        if (ids % 1).any():
            raise InputError(f"{path}: a class must be a whole number, not {ids[ids % 1 > 0][0]:g}.")
        frame = _look_up(numbers, frames)
        return np.column_stack([frame, ids, *(rows[key] for key in (*_BOX, "score"))])[frame >= 0]

    def write(self, folder: Path, records: Sequence[Record], detections: BoxTable, category_ids: Sequence[int]) -> None:
        own = list(rows_by_frame(detections.frame, len(records)))
        for name, frames in self.files(records).items():
            text = io.StringIO()
            for number, index in frames.items():
                found = detections[own[index]]
                for label, box, score in zip(
                    found.label.tolist(), found.xywh.tolist(), found.score.tolist(), strict=True
                ):
                    print(self.template.format(*box, score=score, frame=number, id=category_ids[label]), file=text)
            write_text(folder / f"{name}.txt", text.getvalue())


def _look_up(keys: Floats, values: Mapping[int, int]) -> Ints:
    distinct, inverse = np.unique(keys, return_inverse=True)
    return np.array([values.get(int(key), -1) for key in distinct.tolist()], np.int64)[inverse]


_BOX = ("left", "top", "width", "height")
SUBMISSIONS = {
    "UAVDT": Submission(
        ("frame", "id", *_BOX, "score"),
        "{frame},-1,{},{},{},{},{score},1,-1",
        lambda record: (Path(record["file_name"]).parent.name, int(Path(record["file_name"]).stem.removeprefix("img"))),
    ),
    "VisDrone": Submission(
        (*_BOX, "score", "class"), "{},{},{},{},{score},{id},-1,-1", lambda record: (Path(record["file_name"]).stem, 1)
    ),
}
