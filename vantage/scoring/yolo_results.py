"""Detections as YOLO's `save_txt` writes them: a file for each image that has any, with boxes as shares of it."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from vantage.data.dataset import Dataset, labelled_size
from vantage.data.rows import read_rows
from vantage.errors import InputError, abridge
from vantage.files import read_text
from vantage.limits import LABEL_BYTES
from vantage.media.images import image_size
from vantage.scoring.boxes import BoxTable, Floats

_COLUMNS = "class,x,y,width,height,score"


def is_yolo_results(results: Path) -> bool:
    """The benchmarks' own rows are longer, and in pixels."""
    rows = (row for path in _files(results) for row in read_text(path, LABEL_BYTES).splitlines() if row.strip())
    fields = next(rows, "").split()
    return (
        len(fields) >= 5
        and fields[0].isdecimal()
        and all(one.startswith(("0", "1.0")) or one == "1" or "e-" in one for one in fields[1:5])
    )


def read_yolo_results(dataset: Dataset, splits: list[str], results: Path, warnings: list[str]) -> tuple[str, BoxTable]:
    """The first split that they are for, and their rows with YOLO's class numbers as labels."""
    paths, fitting = _files(results), {}
    for split in splits:
        frames = defaultdict(list)
        for frame, record in enumerate(dataset.records(split)):
            frames[Path(record["file_name"]).stem.casefold()].append(frame)
        fitting[split] = {path: frames[path.stem.casefold()] for path in paths if path.stem.casefold() in frames}
    if not (split := next((name for name in splits if fitting[name]), "")):
        raise InputError(
            f"{results} names no image of {' or '.join(splits)}: {abridge((one.name for one in paths), 3)}."
        )
    if split == "val" and len(fitting.get("test", ())) >= len(fitting[split]):
        raise InputError(f"The images of {results} fit both val and test. Say which with --split.")
    if strangers := [path.name for path in paths if path not in fitting[split]]:
        warnings.append(
            f"{results}: {len(strangers)} files are not for {split}, and are left out: {abridge(strangers, 3)}."
        )
    records, parts = dataset.records(split), []
    for path, (frame, *others) in fitting[split].items():
        if others:
            raise InputError(f"{path} could be for any of {1 + len(others)} images of one name. Use COCO results JSON.")
        rows, size = _read(path), labelled_size(records[frame]) or image_size(records[frame]["file_name"])
        corners, sides = (rows[:, 1:3] - rows[:, 3:5] / 2) * size, rows[:, 3:5] * size
        parts.append(np.column_stack([np.full(len(rows), frame), rows[:, 0], corners, sides, rows[:, 5]]))
    return split, BoxTable.concatenate(parts)


def _files(results: Path) -> list[Path]:
    folder = results / "labels" if (results / "labels").is_dir() else results
    found = [results] if results.is_file() else sorted(folder.glob("[!.]*.txt", case_sensitive=False))
    return [path for path in found if path.name.casefold() != "classes.txt"]


def _read(path: Path) -> Floats:
    lengths = {len(row.split()) for row in read_text(path, LABEL_BYTES).splitlines()} - {0, 6}
    if 5 in lengths:
        raise InputError(f"{path} has no scores, which AP needs. Run YOLO again with save_conf=True.")
    if lengths:
        raise InputError(f"{path} has rows of {min(lengths)} numbers, but a box's are {_COLUMNS}.")
    rows = read_rows(path, _COLUMNS, LABEL_BYTES)
    if (rows[:, 0] % 1).any() or (rows[:, 1:] > 1.5).any():
        raise InputError(f"{path}: a row is a whole class number, and then shares from 0 to 1: {_COLUMNS}.")
    return rows
