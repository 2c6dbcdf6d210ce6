"""Many frames' boxes as columns, and the pairs among them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from vantage.data.annotations import all_boxes
from vantage.data.dataset import Record

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Flags = NDArray[np.bool_]

_PAIRS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class BoxTable:
    """One row a box.

    Attributes:
        frame: the index of its record.
        xywh: (N, 4) left, top, width, height.
    """

    frame: Ints
    label: Ints
    xywh: Floats
    score: Floats

    @classmethod
    def from_rows(cls, rows: Floats | Sequence[Sequence[float]]) -> Self:
        """From rows of frame, label, left, top, width, height, score."""
        table = np.asarray(rows, dtype=np.float64).reshape(-1, 7)
        return cls(table[:, 0].astype(np.int64), table[:, 1].astype(np.int64), table[:, 2:6], table[:, 6])

    @classmethod
    def concatenate(cls, parts: Sequence[Floats]) -> Self:
        """From several arrays of such rows."""
        return cls.from_rows(np.concatenate(parts) if parts else [])

    @property
    def sizes(self) -> Floats:
        """The root of each box's area."""
        return np.sqrt(np.abs(self.xywh[:, 2:].prod(axis=1)))

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: Ints | Flags) -> Self:
        return type(self)(self.frame[rows], self.label[rows], self.xywh[rows], self.score[rows])


@dataclass(frozen=True)
class Truth:
    """A split's annotations. Crowds belong to one class, and ignore regions to none."""

    objects: BoxTable
    crowds: BoxTable
    regions: BoxTable
    frames: int
    classes: int

    @classmethod
    def from_records(cls, records: Sequence[Record], classes: int) -> Self:
        frames, rows = all_boxes(records)
        boxes = BoxTable(frames, rows["category_id"].astype(np.int64), rows["bbox"], np.ones(len(rows)))
        objects, crowds = boxes[~rows["iscrowd"]], boxes[rows["iscrowd"]]
        regions = [(frame, -1, *box, 1) for frame, record in enumerate(records) for box in record["ignore_regions"]]
        return cls(objects, crowds, BoxTable.from_rows(regions), len(records), classes)


def pairs(left: Ints, right: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Row numbers of all pairs with equal keys, ordered by left row and then right, a bounded number at a time."""
    order = np.argsort(right, kind="stable")
    first, last = spans(right[order], left)
    counts = last - first
    ends = np.cumsum(counts)
    cuts = np.searchsorted(ends, np.arange(_PAIRS_AT_ONCE, counts.sum(), _PAIRS_AT_ONCE))
    for rows in np.split(np.arange(len(left)), cuts):
        lefts = np.repeat(rows, counts[rows])
        yield lefts, order[first[lefts] + ranks(lefts)]


def spans(sorted_keys: Ints, wanted: Ints) -> tuple[Ints, Ints]:
    """Where each wanted key's rows start and end."""
    return np.searchsorted(sorted_keys, wanted, "left"), np.searchsorted(sorted_keys, wanted, "right")


def ranks(sorted_keys: Ints) -> Ints:
    """Each row's position among the rows of its key."""
    rows = np.arange(len(sorted_keys))
    return rows - np.maximum.accumulate(np.where(np.diff(sorted_keys, prepend=sorted_keys[:1]) != 0, rows, 0))


def overlap(a: Floats, b: Floats, of_first: bool = False) -> Floats:
    """Row by row, the intersection over the union, or over the first box's area."""
    width, height = (
        (np.minimum(a[:, i] + a[:, i + 2], b[:, i] + b[:, i + 2]) - np.maximum(a[:, i], b[:, i])).clip(min=0)
        for i in (0, 1)
    )
    shared, area = width * height, a[:, 2] * a[:, 3]
    whole = area if of_first else area + b[:, 2] * b[:, 3] - shared
    return np.divide(shared, whole, out=np.zeros_like(shared), where=shared > 0)


def strictly_inside(box: Floats, region: Floats) -> Flags:
    """UAVDT's ignore rule, over the last axis."""
    inside = (box[..., :2] > region[..., :2]) & (box[..., :2] + box[..., 2:] < region[..., :2] + region[..., 2:])
    return inside[..., 0] & inside[..., 1]
