"""Detections as COCO results JSON."""

import itertools
import json
import math
import re
import struct
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vantage.data.classes import ClassMap, members_of
from vantage.data.dataset import Record
from vantage.data.layouts.coco_entries import id_key
from vantage.data.names import FrameIndex
from vantage.data.provenance import TrainedOn
from vantage.errors import InputError
from vantage.files import open_text, read_json, read_yaml
from vantage.scoring.boxes import BoxTable, Floats
from vantage.scoring.numbering import ResultClasses

if TYPE_CHECKING:
    import supervision as sv

DETECTIONS = "detections.json"
_OURS = (DETECTIONS, "submission")
_MERGES = "merged_classes"
_ROW = struct.Struct("7d")


def detection_rows(frame: int, found: sv.Detections) -> Floats:
    """A frame's detections as `BoxTable` rows, rounded as the files hold them, so that both score alike."""
    boxes, scores = found.xyxy.astype(np.float64), np.asarray(found.confidence, np.float64).round(6)
    boxes[:, 2:] -= boxes[:, :2]
    return np.column_stack([np.full(len(found), frame), np.asarray(found.class_id), boxes.round(2), scores])


@contextmanager
def writing_coco_results(
    path: Path, category_ids: Sequence[int], classes: Sequence[str], merges: ClassMap
) -> Iterator[Callable[[dict[str, Any], Floats], None]]:
    """Yields a function that adds one frame's `detection_rows`, each with the keys that name the frame.

    COCO results are a bare list, so the merges that the classes come from go into its first entry.
    """

    def add(keys: dict[str, Any], rows: Floats) -> None:
        for _, label, *box, score in rows.tolist():
            kind = {
                "category_id": category_ids[int(label)] if category_ids else int(label),
                "category_name": classes[int(label)],
            }
            separator, more = next(starts)
            file.write(separator + json.dumps(keys | kind | {"bbox": box, "score": score} | more))

    first = {_MERGES: [[name, members_of(merges, name)] for name in merges]} if merges else {}
    starts = itertools.chain([("\n", first)], itertools.repeat((",\n", {})))
    with open_text(path) as file:
        file.write("[")
        try:
            yield add
        finally:
            file.write("\n]\n")


def config_beside(results: Path) -> dict[str, Any]:
    """The config that a run or an evaluation wrote beside its detections; or nothing."""
    file = results.parent / "config.yaml"
    values = read_yaml(file) if results.name in _OURS and file.is_file() else {}
    return values if values.get("PROJECT") else {}


def trained_on_beside(results: Path) -> TrainedOn:
    if results.name not in _OURS:
        return TrainedOn()
    return TrainedOn.read(results.parent) or TrainedOn.from_config(config_beside(results))


class CocoResults:
    """A results file whose entries name their image by `file_name` or `image_id`.

    The name decides where there are both, because ids from `ndft predict` only count its inputs.

    Attributes:
        classes: what the labels that `locate` gives stand for.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._images: dict[tuple[Any, Any], int] = {}
        self._keys: dict[tuple[Any, Any], int] = {}
        self._merges: ClassMap = config_beside(path).get("DATASETS", {}).get("CLASSES") or {}
        entries, rows = read_json(path, self._pack), bytearray()
        if not isinstance(entries, list):
            raise InputError(f"{path}: COCO results are a list of detections.")
        for number, entry in enumerate(entries, 1):
            if not isinstance(entry, bytes):
                expected = "category_id, bbox [left, top, width, height] and score"
                raise InputError(f"{path}, detection {number}: expected {expected}.")
            rows += entry
        if (None, None) in self._images:
            raise InputError(f"{path}: a detection has neither file_name nor image_id.")
        self.names_files = any(name for name, _ in self._images)
        self._boxes = BoxTable.from_rows(np.frombuffer(rows))
        keys = [(_whole(id_), str(name) if name else None) for id_, name in self._keys]
        self.classes = ResultClasses(path, keys, self._merges)

    def _pack(self, entry: dict[str, Any]) -> Any:
        """A `BoxTable` row, made as the parser goes because dicts take five times the memory; or else the entry."""
        try:
            left, top, width, height = entry["bbox"]
            if not math.isfinite(left + top + width + height + entry["score"]):
                return entry
            if _MERGES in entry:
                self._merges = {str(name): members for name, members in entry[_MERGES]}
            label = self._keys.setdefault((entry["category_id"], entry.get("category_name")), len(self._keys))
            image = self._images.setdefault((entry.get("file_name"), entry.get("image_id")), len(self._images))
            return _ROW.pack(image, label, left, top, width, height, entry["score"])
        except KeyError, TypeError, ValueError, OverflowError, struct.error:
            return entry

    def locate(self, records: Sequence[Record], root: Path) -> tuple[BoxTable, set[int], list[Any]]:
        """The detections in these records, the records that have any, and the images that are not among them."""
        by_id = {id_key(record["image_id"]): frame for frame, record in enumerate(records)}
        by_name = FrameIndex([record["file_name"] for record in records] if self.names_files else [], str(root))
        stems = Counter(Path(record["file_name"]).stem for record in records)
        for frame, record in enumerate(records):  # YOLO's tools use the stem as the id
            if stems[stem := Path(record["file_name"]).stem] == 1:
                if not stem.isdecimal():
                    by_id.setdefault(stem, frame)
                elif isinstance(record["image_id"], str):  # numbers must not be taken for the dataset's own ids
                    by_id.setdefault(str(int(stem)), frame)
        frames = []
        for name, image_id in self._images:
            found = by_name.images(str(name)) if name else [by_id.get(id_key(image_id), -1)]
            if len(found) > 1:
                if by_id.get(id_key(image_id)) not in found:
                    raise InputError(f"{self.path}: '{name}' could be any of {len(found)} images. Include its folder.")
                found = [by_id[id_key(image_id)]]
            frames.append(found[0] if found else -1)
        strangers = [
            name or image_id for (name, image_id), frame in zip(self._images, frames, strict=True) if frame < 0
        ]
        boxes = replace(self._boxes, frame=np.array(frames, np.int64)[self._boxes.frame])
        return boxes[boxes.frame >= 0], set(frames) - {-1}, strangers


def _whole(id_: Any) -> Any:
    """Tools write 1, 1.0 and "1"."""
    return int(float(id_)) if re.fullmatch(r"-?\d{1,15}(\.0)?", str(id_)) else id_
