"""Open a dataset folder: its layout, plus what the user adds to it."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from vantage.data import conditions
from vantage.data.dataset import Dataset, Record
from vantage.data.layouts import read_layout
from vantage.errors import InputError, suggest

logger = logging.getLogger(__name__)


def open_dataset(root: str | Path, classes: Mapping[str, str | Sequence[str]] | None = None) -> Dataset:
    """Recognise a folder's layout. Each split is read once.

    Args:
        classes: new class names, each with the dataset's classes that it stands for. Boxes of the
            classes left out become background.
    """
    dataset = read_layout(Path(root).expanduser().resolve())
    if classes:
        dataset = _merge_classes(dataset, classes)
    if (table := conditions.find_file(dataset.root)).is_file():
        dataset = _with_conditions(dataset, table)
    return replace(dataset, splits={split: cache(load) for split, load in dataset.splits.items()})


def _with_conditions(dataset: Dataset, table: Path) -> Dataset:
    """One file covers all splits, so all are read together."""

    @cache
    def read_all() -> dict[str, list[Record]]:
        splits = {split: load() for split, load in dataset.splits.items()}
        for warning in conditions.apply_conditions(table, [record for split in splits.values() for record in split]):
            logger.warning(warning)
        return splits

    return replace(dataset, splits={split: partial(lambda name: read_all()[name], split) for split in dataset.splits})


def _merge_classes(dataset: Dataset, merged: Mapping[str, str | Sequence[str]]) -> Dataset:
    old = {name.casefold(): index for index, name in enumerate(dataset.classes)}
    labels: dict[int, int] = {}
    ids = []
    for label, (new_name, members) in enumerate(merged.items()):
        names = [str(name) for name in members] if isinstance(members, list | tuple) else [str(members)]
        for name in names or [new_name]:
            if name.casefold() not in old:
                raise InputError(f"DATASETS.CLASSES: {dataset.root} has no class '{name}'.{suggest(name, dataset.classes)}")
            if labels.setdefault(old[name.casefold()], label) != label:
                raise InputError(f"DATASETS.CLASSES gives '{name}' to two classes.")
        ids.append(dataset.category_ids[old[(names or [new_name])[0].casefold()]])

    def relabelled(load: Callable[[], list[Record]]) -> list[Record]:
        records = load()
        for record in records:
            kept = (box for box in record["annotations"] if box["category_id"] in labels)
            record["annotations"] = [box | {"category_id": labels[box["category_id"]]} for box in kept]
        return records

    splits = {split: partial(relabelled, load) for split, load in dataset.splits.items()}
    return replace(dataset, classes=list(merged), category_ids=ids, splits=dict(splits))
