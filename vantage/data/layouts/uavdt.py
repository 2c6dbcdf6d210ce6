"""UAVDT's detection and tracking benchmarks: sequences of frames, with one attribute file each."""

import itertools
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from vantage.data.annotations import Annotations, rows_by_frame
from vantage.data.dataset import Dataset, Official, Record, new_record
from vantage.data.layouts.tracked_frames import frame_numbers, up_to_last_box
from vantage.data.nuisances import WEATHER, Nuisance
from vantage.data.rows import read_rows
from vantage.errors import InputError
from vantage.files import read_text

ALTITUDES = ("low", "medium", "high")
VIEWS = ("front", "side", "bird")
NUISANCES = (Nuisance("altitude", "altitude", ALTITUDES), Nuisance("view", "view", VIEWS), WEATHER)
TEST_SEQUENCES = frozenset(
    f"M{number:04}"
    for number in (
        *(203, 205, 208, 209, 403, 601, 602, 606, 701, 801),
        *(802, 1001, 1004, 1007, 1009, 1101, 1301, 1302, 1303, 1401),
    )
)
_BOX_COLUMNS = "frame,id,left,top,width,height"
_TRACKS = "_gt.txt"
_VAL_EVERY = 5
_CAR_TRUCK_BUS = {1: 0, 2: 0, 3: 0}
_OFFICIAL = Official("test", {"trainval": 30, "test": 20}, "sequences")


def read(root: Path) -> Dataset | None:
    folders = (root / "GT", root / "UAV-benchmark-MOTD_v1.0" / "GT", root)
    truths = {path.name.removesuffix("_gt_whole.txt"): path for f in folders for path in f.glob("[!.]*_gt_whole.txt")}
    if not truths:
        return None
    # One real file is named "M0701 _attr.txt".
    attributes = {path.name.removesuffix("_attr.txt").strip(): path for path in root.glob("M_attr/*/*_attr.txt")}
    test = [
        name
        for name in sorted(truths)
        if (attributes[name].parent.name == "test" if name in attributes else name in TEST_SEQUENCES)
    ]
    trainval = sorted(truths.keys() - test)
    val = trainval[_VAL_EVERY - 1 :: _VAL_EVERY]
    members = {"train": [name for name in trainval if name not in val], "val": val, "trainval": trainval, "test": test}

    def records(names: list[str], ending: str) -> list[Record]:
        files = {name: truths[name].with_name(name + ending) for name in names}
        return [record for name in names for record in _sequence(root, name, files[name], attributes.get(name))]

    def splits(ending: str) -> dict[str, Callable[[], list[Record]]]:
        return {split: partial(records, names, ending) for split, names in members.items() if names}

    dataset = Dataset(
        root, "UAVDT", ["vehicle"], [1], splits("_gt_whole.txt"), NUISANCES, "uavdt", _CAR_TRUCK_BUS, _OFFICIAL
    )
    return replace(dataset, track_splits=splits(_TRACKS))


def _sequence(root: Path, name: str, truth: Path, attributes: Path | None) -> list[Record]:
    boxes = read_rows(truth, _BOX_COLUMNS)
    if not len(boxes):
        return []
    frames = frame_numbers(truth, boxes[:, 0])
    conditions = _conditions(attributes) if attributes else {}
    folder = root / "UAV-benchmark-M" / name
    # Frames after the last box are unlabelled, not empty.
    records = [
        new_record(f"{folder}/img{frame:06}.jpg", f"{name}/{frame}", name, **conditions)
        for frame in up_to_last_box(truth, frames)
    ]
    is_tracked = truth.name.endswith(_TRACKS)
    for record, own in zip(records, rows_by_frame(frames - 1, len(records)), strict=True):
        tracks = list(map(int, boxes[own, 1])) if is_tracked else ()
        record["annotations"] = Annotations.from_columns(boxes[own, 2:], 0, track_ids=tracks)
    if (ignored := truth.with_name(f"{name}_gt_ignore.txt")).is_file():
        for frame, _, *box in read_rows(ignored, _BOX_COLUMNS).tolist():
            if 1 <= frame <= len(records):
                records[int(frame) - 1]["ignore_regions"].append(box)
    return records


def _conditions(path: Path) -> dict[str, Any]:
    fields = re.findall(r"[^,;\s]+", read_text(path))
    if len(fields) != 10 or not set(fields) <= {"0", "1"}:
        raise InputError(f"{path}, line 1: expected ten flags, each 0 or 1.")
    flags = [field == "1" for field in fields]

    def named(names: tuple[str, ...], first: int) -> str | list[str] | None:
        chosen = list(itertools.compress(names, flags[first:]))
        return chosen[0] if len(chosen) == 1 else chosen or None

    return {
        "light": named(("day", "night"), 0),
        "fog": "yes" if flags[2] else "no",
        "altitude": named(ALTITUDES, 3),
        "view": named(VIEWS, 6),
    }
