"""One image's YOLO labels. A row is a class, a shape in shares of the frame, and maybe a confidence and a track."""

import math
from dataclasses import dataclass
from pathlib import Path

from vantage.data.annotations import Annotations
from vantage.errors import InputError, abridge
from vantage.files import read_text
from vantage.limits import LABEL_BYTES, require_boxes

_OVERSHOOT = 0.5  # boxes may leave the frame a little; further out they are pixels, not shares
_VISIBLE = 2


@dataclass
class RowReader:
    """
    Attributes:
        labels: each class's index, by the number that stands for it in a row.
        keypoint_values: how many numbers follow each box, or None if the dataset has no YAML file to say so.
        is_tracked: a row has ended in a confidence and a track, so a last 1 is a track too, and not a corner's y.
    """

    labels: dict[int, int]
    keypoint_values: int | None
    is_tracked: bool = False

    def read(self, path: Path, size: tuple[int, int]) -> tuple[Annotations, list[str]]:
        """The boxes, and the places of the rows that only repeat another."""
        rows: dict[object, tuple[list[float], int]] = {}
        copies = []
        for number, line in enumerate(read_text(path, LABEL_BYTES).splitlines(), 1):
            if not line.strip():
                continue
            where = f"{path}, line {number}"
            try:
                id_, *values = map(float, line.replace(",", ".").split())  # some locales write decimal commas
            except ValueError:
                id_, values = math.nan, []
            outline, shape = self._lengths(values)
            if not outline:
                more = f" and {self.keypoint_values} numbers for kpt_shape" if self.keypoint_values else ""
                raise InputError(f"{where}: expected class, x, y, width, height{more}, but found '{line[:80]}'.")
            if id_ not in self.labels:
                raise InputError(f"{where}: class {id_:g} is not among those named: {abridge(self.labels)}.")
            if not all(-_OVERSHOOT <= value <= 1 + _OVERSHOOT for value in values[:outline]):
                raise InputError(f"{where}: coordinates must be shares of the frame, from 0 to 1.")
            # Two polygons, or two tracks, may have one box.
            identity = (id_, *values[:shape], *filter(float.is_integer, values[shape:][-1:]))
            if identity in rows:
                copies.append(where)
            rows.setdefault(identity, (_box(values[:outline], size), self.labels[int(id_)]))
            require_boxes(len(rows) + len(copies), path)
        boxes, labels = zip(*rows.values(), strict=True) if rows else ((), ())
        return Annotations.from_columns(boxes, labels), copies

    def _lengths(self, values: list[float]) -> tuple[int, int]:
        """How many of the values make the box or polygon, and how many do with its keypoints. 0 if they fit nothing."""
        count = len(values)
        if count < 6:
            return (4, 4) if count >= 4 else (0, 0)
        if self.keypoint_values:
            shape = 4 + self.keypoint_values
            return (4, shape) if 0 <= count - shape <= 2 else (0, 0)
        if self._are_keypoints(values[4:]):
            return 4, count
        last = values[-1]
        if count % 2:
            return (count - 1, count - 1) if 0 <= last <= 1 or last.is_integer() else (0, 0)
        if last.is_integer() and last >= (1 if self.is_tracked else 2) and 0 <= values[-2] <= 1:
            self.is_tracked = True
            return count - 2, count - 2
        return count, count

    def _are_keypoints(self, values: list[float]) -> bool:
        """Label Studio states no kpt_shape. It writes x y 2 for a point, and 0 0 0 for one that is absent."""
        flags = values[2::3]
        if len(values) % 3 or not set(flags) <= {0, 1, _VISIBLE}:
            return False
        return not any(values) or _VISIBLE in (flags if self.keypoint_values is None else flags[:-1])


def _box(values: list[float], size: tuple[int, int]) -> list[float]:
    if len(values) == 4:
        x, y, width, height = values
        xs, ys = [x - width / 2, x + width / 2], [y - height / 2, y + height / 2]
    else:
        xs, ys = ([min(values[axis::2]), max(values[axis::2])] for axis in (0, 1))
    box = xs[0] * size[0], ys[0] * size[1], (xs[1] - xs[0]) * size[0], (ys[1] - ys[0]) * size[1]
    return [round(value, 3) for value in box]
