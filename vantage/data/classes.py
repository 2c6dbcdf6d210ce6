"""Merge, rename and drop a dataset's classes."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from vantage.data.dataset import Dataset, Record
from vantage.errors import InputError, suggest

logger = logging.getLogger(__name__)

type ClassMap = Mapping[str, str | Sequence[str]]

_RENAME = "Rename the dataset's classes with DATASETS.CLASSES."


def members_of(merged: ClassMap, name: str) -> list[str]:
    """A class that lists no members stands for itself."""
    members = merged[name]
    return [str(one) for one in (members if isinstance(members, list | tuple) else [members])] or [name]


def merge_classes(dataset: Dataset, merged: ClassMap) -> Dataset:
    """Each new class takes its first member's id. Of the classes left out, boxes become background and pixels void."""
    old = {name.casefold(): index for index, name in enumerate(dataset.classes)}
    labels: dict[int, int] = {}
    ids = []
    for label, new_name in enumerate(merged):
        for name in (names := members_of(merged, new_name)):
            if name.casefold() not in old:
                advice = suggest(name, dataset.classes) or f" It has: {', '.join(dataset.classes)}."
                raise InputError(f"{dataset.root} has no class '{name}'.{advice}")
            if labels.setdefault(old[name.casefold()], label) != label:
                raise InputError(f"The class '{name}' is merged into two classes.")
        ids.append(dataset.category_ids[old[names[0].casefold()]])

    def relabelled(load: Callable[[], list[Record]]) -> list[Record]:
        records, table = load(), np.array([labels.get(old, -1) for old in range(len(dataset.classes))])
        for record in records:
            record["annotations"] = record["annotations"].relabelled(table)
            if "mask_code" in record:
                record["mask_code"] = record["mask_code"].renamed(list(merged), labels)
        return records

    return replace(
        dataset,
        classes=list(merged),
        category_ids=ids,
        other_ids={id_: None if label is None else labels.get(label) for id_, label in dataset.lookup.by_id.items()},
        merged_from={name: labels.get(label) for label, name in enumerate(dataset.classes)},
        splits={split: partial(relabelled, load) for split, load in dataset.splits.items()},
    )


def match_classes(model_classes: Sequence[str], classes: Sequence[str]) -> list[int]:
    """The dataset's index for each of the model's classes, by name; -1 for one that it does not label."""
    labels = {name.casefold(): index for index, name in enumerate(classes)}
    return [labels.get(name.casefold(), -1) for name in model_classes]


def require_known(
    model_classes: Sequence[str], classes: Sequence[str], dataset: str, model: str = "The model", advice: str = _RENAME
) -> None:
    """Refuse a model that knows none of a dataset's classes, and warn of those that it does not know."""
    unknown = [name for name, label in zip(classes, match_classes(classes, model_classes), strict=True) if label < 0]
    if len(unknown) == len(classes):
        raise InputError(
            f"{model} finds {', '.join(model_classes)}, but {dataset} labels {', '.join(classes)}. {advice}"
        )
    if unknown:
        logger.warning("%s never gives %s, which %s labels. %s", model, ", ".join(unknown), dataset, advice)


def choose_classes(wanted: Sequence[str], classes: Sequence[str]) -> list[int]:
    """The indices of the wanted names, or of all."""
    labels = {name.casefold(): index for index, name in enumerate(classes)}
    for name in wanted:
        if name.casefold() not in labels:
            raise InputError(f"The model has no class '{name}'. It has: {', '.join(classes)}.")
    return [labels[name.casefold()] for name in wanted] or list(range(len(classes)))
