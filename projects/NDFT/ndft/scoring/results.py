"""Detections as COCO results JSON."""

import itertools
import json
import math
import struct
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ndft.scoring.boxes import BoxTable, Floats
from vantage.data.dataset import Record
from vantage.data.names import FrameIndex
from vantage.errors import InputError, abridge
from vantage.files import appending, read_json

if TYPE_CHECKING:
    from detectron2.structures import Instances

DETECTIONS = "detections.json"
_ROW = struct.Struct("7d")


def instance_rows(frame: int, instances: "Instances") -> Floats:
    """A frame's predictions as `BoxTable` rows, rounded as the files hold them, so that both score alike."""
    found = instances.to("cpu")
    boxes = found.pred_boxes.tensor.double().numpy().copy()
    boxes[:, 2:] -= boxes[:, :2]
    scores = found.scores.double().numpy().round(6)
    return np.column_stack([np.full(len(found), frame), found.pred_classes.numpy(), boxes.round(2), scores])


@contextmanager
def writing_coco_results(path: Path, category_ids: Sequence[int]) -> Iterator[Callable[[dict[str, Any], Floats], None]]:
    """Yields a function that adds one frame's `instance_rows`, each with the keys that name the frame."""

    def add(keys: dict[str, Any], rows: Floats) -> None:
        for _, label, *box, score in rows.tolist():
            entry = keys | {"category_id": category_ids[int(label)], "bbox": box, "score": score}
            file.write(next(separators) + json.dumps(entry))

    separators = itertools.chain(["\n"], itertools.repeat(",\n"))
    with appending(path) as file:
        file.write("[")
        try:
            yield add
        finally:
            file.write("\n]\n")


class CocoResults:
    """A results file whose entries name their image by `file_name` or `image_id`.

    The name decides where there are both, because ids from `ndft predict` only count its inputs.
    """

    def __init__(self, path: Path, labels_by_id: Mapping[int, int | None]) -> None:
        self.path, self._labels_by_id = path, labels_by_id
        self._images: dict[tuple[Any, Any], int] = {}
        entries, rows = read_json(path, self._pack), bytearray()
        if not isinstance(entries, list):
            raise InputError(f"{path}: COCO results are a list of detections.")
        for number, entry in enumerate(entries, 1):
            if not isinstance(entry, bytes):
                raise InputError(f"{path}, detection {number}: {self._fault(entry)}.")
            rows += entry
        if (None, None) in self._images:
            raise InputError(f"{path}: a detection has neither file_name nor image_id.")
        self.names_files = any(name for name, _ in self._images)
        self._boxes = BoxTable.from_rows(np.frombuffer(rows))

    def _pack(self, entry: dict[str, Any]) -> Any:
        """A `BoxTable` row, made as the parser goes because dicts take five times the memory; or else the entry."""
        try:
            label, (left, top, width, height) = self._labels_by_id[entry["category_id"]], entry["bbox"]
            if not math.isfinite(left + top + width + height + entry["score"]):
                return entry
            image = self._images.setdefault((entry.get("file_name"), entry.get("image_id")), len(self._images))
            return b"" if label is None else _ROW.pack(image, label, left, top, width, height, entry["score"])
        except (KeyError, TypeError, ValueError, OverflowError, struct.error):
            return entry

    def _fault(self, entry: Any) -> str:
        ids = sorted(self._labels_by_id)
        if isinstance(entry, dict) and entry.get("category_id", ids[0]) not in ids:
            return f"category_id is {entry['category_id']!r}, but the dataset's ids are {abridge(ids, 20)}"
        return "expected category_id, bbox [left, top, width, height] and score"

    def locate(self, records: Sequence[Record], root: Path) -> tuple[BoxTable, set[int], list[Any]]:
        """The detections in these records, the records that have any, and the images that are not among them."""
        by_id = {str(record["image_id"]): frame for frame, record in enumerate(records)}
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
            found = by_name.images(str(name)) if name else [by_id.get(str(image_id), -1)]
            if len(found) > 1:
                if by_id.get(str(image_id)) not in found:
                    raise InputError(f"{self.path}: '{name}' could be any of {len(found)} images. Include its folder.")
                found = [by_id[str(image_id)]]
            frames.append(found[0] if found else -1)
        strangers = [
            name or image_id for (name, image_id), frame in zip(self._images, frames, strict=True) if frame < 0
        ]
        boxes = replace(self._boxes, frame=np.array(frames, np.int64)[self._boxes.frame])
        return boxes[boxes.frame >= 0], set(frames) - {-1}, strangers
