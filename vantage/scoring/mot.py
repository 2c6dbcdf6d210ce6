"""Tracks scored by UAVDT's rule: the paper's eleven metrics and HOTA, for each condition."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from trackers.eval import box, clear, hota, identity

from vantage.data.dataset import Record
from vantage.data.nuisances import Nuisance
from vantage.data.rows import read_rows
from vantage.errors import InputError, abridge
from vantage.scoring.boxes import Floats, Ints, strictly_inside
from vantage.scoring.subsets import Members, by_condition, nest
from vantage.terminal import figure, print_table, print_warnings

COLUMNS = ("IDF1", "IDP", "IDR", "MOTA", "MOTP", "MT", "ML", "FP", "FN", "IDS", "FM", "HOTA")
_IOU = 0.5
_FRAMES = "img1"  # MOTChallenge keeps every sequence's frames in a folder of this name

# A frame's true ids, its tracked ids, and the IoU of each with each.
type _Frame = tuple[Ints, Ints, Floats]


def sequences(records: Sequence[Record]) -> dict[str, dict[int, int]]:
    """Each sequence's records by frame number, from 1. A frame is `SEQUENCE/img000001` or `SEQUENCE_000001`."""
    found: dict[str, dict[int, int]] = defaultdict(dict)
    for index, record in enumerate(records):
        path = Path(record["file_name"])
        if not (match := re.fullmatch(r"(.*?)(?:img|image|frame)?[-_]?(\d+)", path.stem, re.IGNORECASE)):
            raise InputError(f"{path}: to score tracks, an image's name must end in its frame number.")
        name = path.parents[1].name if path.parent.name == _FRAMES else match[1].strip("-_") or path.parent.name
        if found[name].setdefault(int(match[2]), index) != index:
            raise InputError(f"Two images are frame {int(match[2])} of {name}, such as {path}.")
    return {name: {n + (0 in frames): frames[n] for n in sorted(frames)} for name, frames in found.items()}


def find_results(results: Path) -> dict[str, Path]:
    """By casefolded name: one file, a folder of them, or the output of `ndft predict --track`."""
    folder = results / "mot" if (results / "mot").is_dir() else results
    given = [results] if results.is_file() else sorted(folder.rglob("[!.]*.txt", case_sensitive=False))
    paths = {(path.parent.name if path.stem == _FRAMES else path.stem).casefold(): path for path in given}
    if len(paths) < len(given):
        raise InputError(f"{results} has several files of one name. Keep one tracker's results in a folder.")
    return paths


def score_tracks(
    records: Sequence[Record], paths: Mapping[str, Path], nuisances: Sequence[Nuisance], warn: Callable[[str], None]
) -> dict[str, Any]:
    """Classes play no part. A condition that changes in mid-sequence is scored on the frames that have it."""
    numbered = sequences(records)
    if missing := [f"{name}.txt" for name in numbered if name.casefold() not in paths]:
        warn(f"The results are incomplete. The objects of {abridge(missing, 3)} count as missed.")
    frames: dict[int, _Frame] = {}
    for name, indices in numbered.items():
        rows = _read(paths[name.casefold()]) if name.casefold() in paths else np.empty((0, 6))
        for number, index in indices.items():
            first, last = np.searchsorted(rows[:, 0], [number, number + 1])
            frames[index] = _pair(records[index], rows[first:last])

    @cache
    def measure(indices: tuple[int, ...]) -> tuple[dict[str, Any], ...]:
        truth, tracked, overlaps = map(list, zip(*(frames[index] for index in indices), strict=True))
        families = clear.compute_clear_metrics, identity.compute_identity_metrics, hota.compute_hota_metrics
        return tuple(family(truth, tracked, overlaps) for family in families)

    def reduce(members: Members) -> dict[str, Any]:
        chosen = (tuple(index for index in indices.values() if members[index]) for indices in numbered.values())
        return _combine([measure(indices) for indices in chosen if indices]) | {"images": int(members.sum())}

    return {"protocol": "mot"} | nest(by_condition(records, nuisances, reduce))


def print_track_scores(title: str, results: dict[str, Any]) -> None:
    named = [{f"{key}: {name}": one for name, one in subsets.items()} for key, subsets in results["conditions"].items()]
    sections = [
        [[name, *(figure(scores[key]) for key in COLUMNS)] for name, scores in part.items()]
        for part in (*named, {"overall": results["overall"]})
    ]
    print_table(f"{title} (mot protocol)", ["", *COLUMNS], sections)
    print_warnings(results["warnings"])


def _read(path: Path) -> Floats:
    rows = read_rows(path, "frame,id,left,top,width,height")
    if (rows[:, 0] < 1).any() or (rows[:, :2] % 1).any() or (rows[:, 1] < 0).any():
        raise InputError(f"{path}: frames are whole numbers from 1, and ids from 0. Are these detections, not tracks?")
    pairs, counts = np.unique(rows[:, :2], axis=0, return_counts=True)
    if (counts > 1).any():
        raise InputError("{}: frame {:g} has the id {:g} more than once.".format(path, *pairs[counts.argmax()]))
    return rows[np.argsort(rows[:, 0], kind="stable")]


def _pair(record: Record, rows: Floats) -> _Frame:
    objects = [one for one in record["annotations"] if not one["iscrowd"]]
    ids = [one.get("track_id") for one in objects]
    if not all(isinstance(id_, int) for id_ in ids) or len(set(ids)) < len(ids):
        raise InputError(f"{record['file_name']}: to score tracks, each box needs a whole track_id of its own.")
    truth, regions = (
        np.reshape(boxes, (-1, 4)) for boxes in ([one["bbox"] for one in objects], record["ignore_regions"])
    )
    overlaps = box.box_iou(truth, rows[:, 2:], box_format="xywh")
    dropped = strictly_inside(rows[:, None, 2:], regions).any(axis=1)
    if crowds := [one["bbox"] for one in record["annotations"] if one["iscrowd"]]:
        is_covered = (box.box_ioa(rows[:, 2:], np.array(crowds), box_format="xywh") >= _IOU).any(axis=1)
        dropped |= is_covered & ~(overlaps >= _IOU).any(axis=0)
    return np.array(ids, np.int64), rows[~dropped, 1].astype(np.int64), overlaps[:, ~dropped]


def _combine(measured: Sequence[tuple[dict[str, Any], ...]]) -> dict[str, Any]:
    families = clear.aggregate_clear_metrics, identity.aggregate_identity_metrics, hota.aggregate_hota_metrics
    total: dict[str, Any] = {}
    for place, family in enumerate(families):
        total |= family([one[place] for one in measured])
    shares = {key: key for key in COLUMNS[:5]} | {"MT": "MTR", "ML": "MLR", "HOTA": "HOTA"}
    counts = {"FP": "CLR_FP", "FN": "CLR_FN", "IDS": "IDSW", "FM": "Frag"}
    boxes = total["CLR_TP"] + total["CLR_FN"]
    scores = {key: 100 * float(total[name]) if boxes else None for key, name in shares.items()}
    return scores | {key: int(total[name]) for key, name in counts.items()} | {"boxes": int(boxes)}
