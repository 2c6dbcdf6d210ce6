"""What every reader returns: classes, default nuisances and splits of Detectron2 records.

A record is Detectron2's dataset dict, with boxes as [left, top, width, height], and three more keys:
`conditions` (raw values; unknown ones are absent), `group` (the flight, sequence or date, or None)
and `ignore_regions` (boxes that are neither object nor background, for any class).
`width` and `height` are there only where the annotations state them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vantage.data.nuisances import DEFAULT_NUISANCES, Nuisance
from vantage.errors import InputError

type Record = dict[str, Any]

XYWH_ABS = 1  # Detectron2's BoxMode.XYWH_ABS, an IntEnum: readers do without importing torch.


@dataclass(frozen=True)
class Dataset:
    """A dataset folder. Each split is read when it is asked for.

    Attributes:
        category_ids: each class's id in the dataset's own files; records use the class's index.
        protocol: the scoring rules that the dataset's benchmark uses.
    """

    root: Path
    layout: str
    classes: Sequence[str]
    category_ids: Sequence[int]
    splits: dict[str, Callable[[], list[Record]]]
    nuisances: Sequence[Nuisance] = DEFAULT_NUISANCES
    protocol: str = "coco"

    def records(self, split: str) -> list[Record]:
        return self.splits[self.require(split)]()

    def require(self, split: str) -> str:
        if split not in self.splits:
            raise InputError(f"{self.root} has no split '{split}'. It has: {', '.join(self.splits)}.")
        return split

    @property
    def scored_split(self) -> str | None:
        """The split to score by default. Never `train`."""
        return next((split for split in ("val", "test") if split in self.splits), None)


def new_record(path: Path | str, image_id: int | str, group: str | None = None, **conditions: Any) -> Record:
    return {
        "file_name": str(path),
        "image_id": image_id,
        "annotations": [],
        "ignore_regions": [],
        "conditions": {column: value for column, value in conditions.items() if value is not None},
        "group": group,
    }


def add_box(record: Record, box: Sequence[float], label: int, crowd: bool = False) -> None:
    record["annotations"].append({"bbox": box, "bbox_mode": XYWH_ABS, "category_id": label, "iscrowd": int(crowd)})


def split_name(word: str) -> str | None:
    """The split that a folder or file's word stands for: `Valid` and `val2017` are `val`."""
    word = word.casefold().rstrip("0123456789")
    spellings = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}
    return word if word in ("train", "val", "test") else spellings.get(word)


def labelled_size(record: Record) -> tuple[int, int] | None:
    """The (width, height) that the annotations state, if they do."""
    return (record["width"], record["height"]) if "width" in record and "height" in record else None
