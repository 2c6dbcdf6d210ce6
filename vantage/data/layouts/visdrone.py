"""VisDrone's detection benchmark: one text file an image."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vantage.data.annotations import Annotations
from vantage.data.dataset import Dataset, Official, Record, new_record
from vantage.data.rows import read_rows, refuse_rows
from vantage.limits import LABEL_BYTES, require_boxes

CLASSES = ["pedestrian", "people", "bicycle", "car", "van", "truck", "tricycle", "awning-tricycle", "bus", "motor"]
COLUMNS = "left,top,width,height,score,class"
_FOLDER = re.compile(r"VisDrone\d*-DET-(train|val|test)(?:-dev)?", re.IGNORECASE)
_IGNORE_REGION, _OTHERS = 0, 11
_OFFICIAL = Official("val", {"train": 6471, "val": 548, "test": 1610})


def read(root: Path) -> Dataset | None:
    splits = {
        match[1].lower(): partial(_records, folder)
        for folder in likely_folders(root)
        if (match := _FOLDER.fullmatch(folder.name)) and any(folder.glob("annotations/*.txt"))
    }
    return new_dataset(root, "VisDrone", dict(splits), _OFFICIAL) if splits else None


def likely_folders(root: Path) -> list[Path]:
    """Archives often unpack into a folder of their own name."""
    return [root, *sorted(root.glob("*/")), *sorted(root.glob("[Vv]is[Dd]rone*/*/"))]


def new_dataset(
    root: Path, layout: str, splits: dict[str, Callable[[], list[Record]]], official: Official | None
) -> Dataset:
    ids, unscored = range(1, len(CLASSES) + 1), {_IGNORE_REGION: None, _OTHERS: None}
    return Dataset(root, layout, CLASSES, ids, splits, protocol="visdrone", other_ids=unscored, official=official)


def require_classes(path: Path, ids: NDArray[np.float64]) -> None:
    if (is_odd := ~np.isin(ids, range(_OTHERS + 1))).any():
        refuse_rows(path, is_odd, f"class {ids[is_odd][0]:g} is not one of VisDrone's, 0 to {_OTHERS}")


def labels(rows: NDArray[np.float64], track_ids: NDArray[np.float64] | None = None) -> Record:
    """A record's boxes and ignore regions, from its rows of COLUMNS."""
    is_region = rows[:, 5] == _IGNORE_REGION
    is_object = ~is_region & (rows[:, 5] != _OTHERS)
    own, tracks = rows[is_object], () if track_ids is None else list(map(int, track_ids[is_object]))
    boxes = Annotations.from_columns(own[:, :4], own[:, 5] - 1, own[:, 4] == 0, tracks)
    return {"annotations": boxes, "ignore_regions": rows[is_region, :4].tolist()}


def _records(folder: Path) -> list[Record]:
    records = []
    for path in sorted(folder.glob("annotations/[!.]*.txt")):
        # A name starts with the number of the clip that the frame came from.
        record = new_record(folder / "images" / f"{path.stem}.jpg", path.stem, path.stem.partition("_")[0])
        rows = read_rows(path, COLUMNS, LABEL_BYTES)
        require_boxes(len(rows), path)
        require_classes(path, rows[:, 5])
        records.append(record | labels(rows))
    return records
