"""A frame's boxes, packed: as dicts they take ten times the memory, which a forked loader would copy bit by bit."""

import math
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self, overload

import numpy as np
from numpy.typing import NDArray

XYWH_ABS = 1  # Detectron2's BoxMode.XYWH_ABS, an IntEnum: readers do without importing torch.
BOX = np.dtype([("bbox", "f8", 4), ("category_id", "i4"), ("iscrowd", "?")])
_BOX = struct.Struct("=4di?")

type Box = dict[str, Any]
type Rows = NDArray[np.void]


class Annotations(Sequence[Box]):
    """Reads as Detectron2's list of dicts. The dicts are copies, so changing one changes nothing here."""

    __slots__ = ("_packed", "_track_ids")

    def __init__(self, packed: bytes = b"", track_ids: Sequence[object] = ()) -> None:
        """`packed` holds rows of BOX. `track_ids` is empty, or has an id or None for each."""
        self._packed, self._track_ids = packed, track_ids

    @classmethod
    def from_columns(cls, boxes: Any, labels: Any, crowds: Any = False, track_ids: Sequence[object] = ()) -> Self:
        rows = np.empty(len(boxes), BOX)
        rows["bbox"], rows["category_id"], rows["iscrowd"] = np.reshape(boxes, (-1, 4)), labels, crowds
        return cls(rows.tobytes(), track_ids)

    @classmethod
    def from_dicts(cls, boxes: Iterable[Mapping[str, Any]]) -> Self:
        boxes = list(boxes)
        packed = b"".join(_BOX.pack(*box["bbox"], box["category_id"], box.get("iscrowd")) for box in boxes)
        return cls(packed, [box.get("track_id") for box in boxes] if any("track_id" in box for box in boxes) else ())

    @property
    def rows(self) -> Rows:
        """A read-only array of BOX."""
        return np.frombuffer(self._packed, BOX)

    def relabelled(self, labels: NDArray[np.int64]) -> Self:
        """With `labels[old]` for each class, and without the boxes for which that is negative."""
        rows = self.rows.copy()
        rows["category_id"] = labels[rows["category_id"]]
        kept = rows["category_id"] >= 0
        return type(self)(rows[kept].tobytes(), [id_ for id_, keep in zip(self._track_ids, kept, strict=False) if keep])

    def __len__(self) -> int:
        return len(self._packed) // BOX.itemsize

    def __iter__(self) -> Iterator[Box]:
        return map(self._box, range(len(self)))

    @overload
    def __getitem__(self, index: int) -> Box: ...
    @overload
    def __getitem__(self, index: slice) -> list[Box]: ...
    def __getitem__(self, index: int | slice) -> Box | list[Box]:
        chosen = range(len(self))[index]
        return self._box(chosen) if isinstance(chosen, int) else list(map(self._box, chosen))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))

    def _box(self, index: int) -> Box:
        *bbox, label, crowd = _BOX.unpack_from(self._packed, index * BOX.itemsize)
        box = {"bbox": bbox, "bbox_mode": XYWH_ABS, "category_id": label, "iscrowd": int(crowd)}
        track_id = self._track_ids[index] if self._track_ids else None
        return box if track_id is None else box | {"track_id": track_id}


def all_boxes(records: Sequence[Mapping[str, Any]], crowds: bool = True) -> tuple[NDArray[np.intp], Rows]:
    """The records' boxes as one array of BOX, after the index of each one's record."""
    frames = np.repeat(np.arange(len(records)), [len(record["annotations"]) for record in records])
    rows = np.frombuffer(b"".join(record["annotations"]._packed for record in records), BOX)
    if crowds or not rows["iscrowd"].any():
        return frames, rows
    return frames[~rows["iscrowd"]], rows[~rows["iscrowd"]]


def around_rotated(box: list[float], degrees: float) -> list[float]:
    """CVAT stores a rotated box upright, with its angle beside it."""
    left, top, width, height = box
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    wide, high = width * cos + height * sin, width * sin + height * cos
    return [round(value, 3) for value in (left + (width - wide) / 2, top + (height - high) / 2, wide, high)]


def rows_by_frame(frames: NDArray[np.integer], count: int) -> Iterator[NDArray[np.intp]]:
    """For each of `count` frames, the indices at which `frames` names it, in their order."""
    order = np.argsort(frames, kind="stable")
    ends = np.searchsorted(frames[order], np.arange(count + 1)).tolist()
    return (order[ends[frame] : ends[frame + 1]] for frame in range(count))
