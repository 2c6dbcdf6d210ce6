"""Open a dataset folder: its layout, plus what its photos and its user add to it."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from vantage.data import condition_table, field_rules
from vantage.data.classes import ClassMap, merge_classes
from vantage.data.dataset import FIELDS, Dataset, Record
from vantage.data.fields import apply_fields
from vantage.data.groups import fill_from_folders, group_names
from vantage.data.layouts import read_layout
from vantage.data.resolving import add_own_conditions
from vantage.data.split_lists import SplitLists, find_lists, listed_name
from vantage.errors import InputError
from vantage.telemetry import Heights

logger = logging.getLogger(__name__)

type _Splits = dict[str, list[Record]]


def open_dataset(
    root: str | Path,
    classes: ClassMap | Callable[[Sequence[str]], ClassMap] | None = None,
    group_by: str = "",
    *,
    use_lists: bool = True,
    for_tracking: bool = False,
    keep_fields: bool = False,
    warn: Callable[[str], None] = logger.warning,
) -> Dataset:
    """Recognise a folder's layout. Each split is read once, when it is first asked for.

    Args:
        classes: new class names, each with the dataset's classes that it stands for; or a function that gives
            them, from the dataset's classes.
        group_by: see `group_names`.
        use_lists: take the splits that `vantage split` wrote there, if it did.
        keep_fields: leave FIELDS in the records. They may hold positions, so the caller must not write them.
    """
    root = Path(root).expanduser().resolve()
    lists = find_lists(root)
    dataset = read_layout(lists.dataset if lists else root)
    if for_tracking and dataset.track_splits:
        dataset = replace(dataset, splits=dataset.track_splits)
    group_by = group_by or (lists.group_by if lists else "")
    if merged := classes(dataset.classes) if callable(classes) else classes:
        dataset = merge_classes(dataset, merged)
    fields = field_rules.find_file(dataset.root)
    keep = keep_fields or bool(fields)
    loaders = {split: cache(partial(_read_split, dataset, split, keep, warn)) for split in dataset.splits}
    table = condition_table.find_file(dataset.root)
    lists = lists if use_lists else None
    if not (table.is_file() or fields or group_by or lists):
        return replace(dataset, splits=dict(loaders))

    @cache
    def read_all() -> _Splits:
        """What the user adds covers all splits, so all are read together."""
        splits = {split: load() for split, load in loaders.items()}
        records = [record for split in splits.values() for record in split]
        for warning in apply_fields(field_rules.read_rules(fields), records, dataset.root) if fields else ():
            warn(warning)
        for record in () if keep_fields else records:
            record.pop(FIELDS, None)
        for warning in condition_table.apply_conditions(table, records) if table.is_file() else ():
            warn(warning)
        if group_by:
            for record, group in zip(records, group_names(records, group_by, dataset.root), strict=True):
                record["group"] = group
        return _resplit(records, lists, warn) if lists else splits

    splits = {split: partial(lambda name: read_all()[name], split) for split in (lists.paths if lists else loaders)}
    return replace(dataset, splits=dict(splits), official=None if lists else dataset.official)


def all_frames(dataset: Dataset) -> list[Record]:
    """Each image once, whichever splits it is in."""
    frames = {record["file_name"]: record for split in dataset.splits for record in dataset.records(split)}
    if not frames:
        raise InputError(f"{dataset.root} has no images.")
    return list(frames.values())


def _read_split(dataset: Dataset, split: str, keep_fields: bool, warn: Callable[[str], None]) -> list[Record]:
    records = dataset.records(split)
    for record in () if keep_fields else records:
        record.pop(FIELDS, None)
    while dataset.notes:
        warn(dataset.notes.pop(0))
    if dataset.official is None:  # a benchmark's frames have no tags, and it has groups of its own
        for record in records:
            add_own_conditions(record, Heights())
        fill_from_folders(records)
    return records


def _resplit(records: list[Record], lists: SplitLists, warn: Callable[[str], None]) -> _Splits:
    frames = {listed_name(record, lists.dataset): record for record in records}
    if 0 < lists.images < len(frames):
        warn(f"{len(frames) - lists.images} images are newer than {lists.folder}, and are in no split. Split again.")
    if len({record["image_id"] for record in frames.values()}) < len(frames):  # each COCO file counts from 1
        for name, record in frames.items():
            record["image_id"] = name
    return {split: lists.select(split, frames, warn) for split in lists.paths}
