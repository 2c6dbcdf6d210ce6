"""VisDrone's video sets, VID and MOT: a folder of frames and a text file for each sequence."""

import re
from functools import partial
from pathlib import Path

from vantage.data.dataset import Dataset, Official, Record, new_record
from vantage.data.layouts import visdrone
from vantage.data.layouts.split_names import by_split, split_in
from vantage.data.layouts.tracked_frames import frame_numbers, frames_with_rows, numbered_images
from vantage.data.rows import read_rows
from vantage.errors import InputError

_PUBLISHED = re.compile(r"VisDrone\d*-(VID|MOT)-", re.IGNORECASE)
_OFFICIAL = Official("val", {"train": 56, "val": 7}, "sequences")


def find_sets(root: Path) -> list[Path]:
    """Scoring needs no frames, so a folder of the published name need not have `sequences`."""
    return [
        folder
        for folder in visdrone.likely_folders(root)
        if (_PUBLISHED.match(folder.name) or (folder / "sequences").is_dir()) and any(folder.glob("annotations/*.txt"))
    ]


def read(root: Path) -> Dataset | None:
    folders = find_sets(root)
    sets = by_split((split_in(root.parent, folder) or folder.name, folder) for folder in folders)
    for split, (first, *others) in sets.items():
        if others:
            raise InputError(f"Both {first} and {others[0]} are '{split}'. Keep VID and MOT in separate folders.")
    splits = {split: partial(_records, folder) for split, (folder,) in sets.items()}
    official = _OFFICIAL if all(_PUBLISHED.match(folder.name) for folder in folders) else None
    return visdrone.new_dataset(root, "VisDrone video", dict(splits), official) if splits else None


def _records(folder: Path) -> list[Record]:
    records = []
    for truth in sorted(folder.glob("annotations/[!.]*.txt")):
        if truth.stem.endswith("_clean"):  # the toolkit leaves its filtered copies there
            continue
        rows, frames = read_rows(truth, f"frame,id,{visdrone.COLUMNS}"), folder / "sequences" / truth.stem
        visdrone.require_classes(truth, rows[:, 7])
        if (images := numbered_images(frames)) is None or 0 in images:
            raise InputError(f"The frames in {frames} must be named by their numbers, from 0000001.jpg.")
        for frame, own in frames_with_rows(truth, frame_numbers(truth, rows[:, 0]), images):
            record = new_record(images.get(frame, frames / f"{frame:07}.jpg"), f"{truth.stem}/{frame}", truth.stem)
            records.append(record | visdrone.labels(rows[own, 2:], rows[own, 1]))
    return records
