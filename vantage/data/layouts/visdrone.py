"""VisDrone's detection benchmark: one text file an image."""

import re
from functools import partial
from pathlib import Path

from vantage.data.annotations import Annotations
from vantage.data.dataset import Dataset, Official, Record, new_record
from vantage.data.rows import read_rows
from vantage.errors import InputError
from vantage.limits import LABEL_BYTES, require_boxes

CLASSES = ["pedestrian", "people", "bicycle", "car", "van", "truck", "tricycle", "awning-tricycle", "bus", "motor"]
COLUMNS = "left,top,width,height,score,class"
_FOLDER = re.compile(r"VisDrone\d*-DET-(train|val|test)(?:-dev)?", re.IGNORECASE)
_IGNORE_REGION, _OTHERS = 0, 11
_OFFICIAL = Official("val", {"train": 6471, "val": 548, "test": 1610})


def read(root: Path) -> Dataset | None:
    # Archives often unpack into a folder of their own name.
    folders = (root, *sorted(root.glob("*/")), *sorted(root.glob("[Vv]is[Dd]rone*/*/")))
    splits = {
        match[1].lower(): partial(_records, folder)
        for folder in folders
        if (match := _FOLDER.fullmatch(folder.name)) and any(folder.glob("annotations/*.txt"))
    }
    if not splits:
        return None
    ids, unscored = range(1, len(CLASSES) + 1), {_IGNORE_REGION: None, _OTHERS: None}
    return Dataset(
        root, "VisDrone", CLASSES, ids, dict(splits), protocol="visdrone", other_ids=unscored, official=_OFFICIAL
    )


def _records(folder: Path) -> list[Record]:
    records = []
    for path in sorted(folder.glob("annotations/[!.]*.txt")):
        # A name starts with the number of the clip that the frame came from.
        record = new_record(folder / "images" / f"{path.stem}.jpg", path.stem, path.stem.partition("_")[0])
        rows = read_rows(path, COLUMNS, LABEL_BYTES)
        require_boxes(len(rows), path)
        if strange := set(rows[:, 5].tolist()) - set(range(_OTHERS + 1)):
            raise InputError(f"{path}: class {min(strange):g} is not one of VisDrone's, 0 to {_OTHERS}.")
        record["ignore_regions"] = rows[rows[:, 5] == _IGNORE_REGION, :4].tolist()
        rows = rows[(rows[:, 5] != _IGNORE_REGION) & (rows[:, 5] != _OTHERS)]
        record["annotations"] = Annotations.from_columns(rows[:, :4], rows[:, 5] - 1, crowds=rows[:, 4] == 0)
        records.append(record)
    return records
