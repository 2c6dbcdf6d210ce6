"""What every reader returns: classes, default nuisances and splits of Detectron2 records.

A record is Detectron2's dataset dict, with `Annotations` of [left, top, width, height], and three more keys:
`conditions` (raw values; unknown ones are absent), `group` (the flight, sequence or date, or None)
and `ignore_regions` (boxes that are neither object nor background, for any class).
`width` and `height` are there only where the annotations state them, and so is a box's `track_id`.
A frame with a label map has `sem_seg_file_name`, and the `mask_code` that reads it.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vantage.data.annotations import Annotations
from vantage.data.nuisances import DEFAULT_NUISANCES, Nuisance, define_nuisances
from vantage.errors import InputError
from vantage.media.images import image_size
from vantage.telemetry.conditions import Conditions

type Record = dict[str, Any]

MASK = "sem_seg_file_name"
FIELDS = "fields"  # until the dataset is open: the file that lists the image, and its entry there
LOST_LABELS = "lost_labels"  # set in a record whose boxes need the size of an image that cannot be read


@dataclass(frozen=True)
class Official:
    """A public benchmark as it is published.

    Attributes:
        split: the one that published figures are for.
        sizes: how many of `unit` (images or sequences) each split has.
    """

    split: str
    sizes: Mapping[str, int]
    unit: str = "images"


@dataclass(frozen=True)
class ClassLookup:
    """The label that a results file's class stands for, or None if it is not scored.

    Attributes:
        sources: the classes of the dataset's own files, in their order, before any were merged.
    """

    classes: Sequence[str]
    by_id: Mapping[int, int | None]
    sources: Mapping[str, int | None]

    @property
    def by_name(self) -> dict[str, int | None]:
        named = (*self.sources.items(), *zip(self.classes, range(len(self.classes)), strict=True))
        return {name.casefold(): label for name, label in named}


@dataclass(frozen=True)
class Dataset:
    """A dataset folder. Each split is read when it is asked for.

    Attributes:
        category_ids: each class's id in the dataset's own files; records use the class's index.
        protocol: the scoring rules that the dataset's benchmark uses.
        other_ids: further ids that a results file may hold, each with its class, or None if it is not scored.
        notes: warnings about files that the reader passed over. Reading a split can add more.
        has_masks: its labels are label maps, not boxes.
        track_splits: the splits as they are labelled for tracking, where those labels are other ones.
        merged_from: once classes are merged, the label of each of the files' own.
    """

    root: Path
    layout: str
    classes: Sequence[str]
    category_ids: Sequence[int]
    splits: dict[str, Callable[[], list[Record]]]
    nuisances: Sequence[Nuisance] = DEFAULT_NUISANCES
    protocol: str = "coco"
    other_ids: Mapping[int, int | None] = field(default_factory=dict)
    official: Official | None = None
    notes: list[str] = field(default_factory=list)
    has_masks: bool = False
    track_splits: dict[str, Callable[[], list[Record]]] | None = None
    merged_from: Mapping[str, int | None] | None = None

    @property
    def lookup(self) -> ClassLookup:
        by_id = {**self.other_ids, **{id_: label for label, id_ in enumerate(self.category_ids)}}
        return ClassLookup(self.classes, by_id, self.merged_from or {name: i for i, name in enumerate(self.classes)})

    def fitted_nuisances(self, entries: Mapping[str, Any], split: str) -> list[Nuisance]:
        """Its nuisances and those of `entries`, as the config's NUISANCES, with classes from the training split.

        Args:
            split: takes the training split's place where there is none, or it lacks the values.
        """
        frames = [record["conditions"] for record in self.records(split)]
        fitted = []
        for nuisance in define_nuisances(self.nuisances, entries):
            local = nuisance.fit(frames)
            if nuisance.name in entries and not any(local.members(frame) for frame in frames):
                raise InputError(f"No frame of {split} has a value for '{nuisance.column}'.")
            if local != nuisance and local.classes and "train" in self.splits:
                trained = nuisance.fit(record["conditions"] for record in self.records("train"))
                local = trained if trained.classes else local
            fitted.append(local)
        return fitted

    def incomplete(self, split: str) -> str | None:
        """A warning if a benchmark's split is not all here."""
        if not self.official or split not in self.official.sizes:
            return None
        key = "group" if self.official.unit == "sequences" else "file_name"
        held, whole = len({record[key] for record in self.records(split)}), self.official.sizes[split]
        if held >= whole:
            return None
        return (
            f"{split}: the split is incomplete, with {held} of {self.layout}'s {whole} {self.official.unit}, "
            "so its scores do not compare with published ones."
        )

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


def datasets_home() -> Path:
    return Path(os.environ.get("DETECTRON2_DATASETS", "datasets")).expanduser()


def new_record(path: Path | str, image_id: int | str, group: str | None = None, **conditions: Any) -> Record:
    return {
        "file_name": str(path),
        "image_id": image_id,
        "annotations": Annotations(),
        "ignore_regions": [],
        "conditions": Conditions({column: value for column, value in conditions.items() if value is not None}),
        "group": group,
    }


def split_name(word: str) -> str | None:
    """The split that a folder or file's word stands for: `Valid` and `val2017` are `val`."""
    word = word.casefold().rstrip("0123456789")
    spellings = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}
    return word if word in ("train", "val", "test") else spellings.get(word)


def labelled_size(record: Record) -> tuple[int, int] | None:
    """The (width, height) that the annotations state, if they do."""
    return (record["width"], record["height"]) if "width" in record and "height" in record else None


def usual_size(records: Sequence[Record]) -> list[int]:
    """The width and height of the frame that is the median of a sample, by its longer side."""
    sizes = [labelled_size(one) or image_size(one["file_name"]) for one in records[:: max(1, len(records) // 20)]]
    return list(sorted(sizes, key=max)[len(sizes) // 2])
