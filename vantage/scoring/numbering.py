"""Which of the dataset's classes each class of a results file is: by its name, or else by an id that is checked."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from vantage.data.classes import ClassMap, members_of
from vantage.data.dataset import ClassLookup
from vantage.errors import InputError, abridge
from vantage.scoring.boxes import BoxTable, Ints, Truth, overlap, pairs, ranks

_ADVICE = "State the numbering with --result-ids: from-0, from-1, a list such as 1=person,2=car, or dataset."
_SAMPLE = 200_000  # detections that the checks look at
_CLEARLY = 3
_FEW = 10
_CORNERED, _CENTRED = "left, top, width, height", "a centre and a size"


@dataclass(frozen=True)
class ResultClasses:
    """
    Attributes:
        keys: the id, and the name or None, that each label of the file's `BoxTable` stands for.
        merges: the dataset classes that the model's were made of, as DATASETS.CLASSES.
    """

    source: object
    keys: Sequence[tuple[Any, str | None]]
    merges: ClassMap = field(default_factory=dict)

    def merges_for(self, classes: Sequence[str], stated: ClassMap | None = None) -> ClassMap:
        """How to merge a dataset with those classes: as the user has `stated`, or else as the model's were.

        A stated member may also be a class of the results alone.
        """
        held = {name.casefold() for name in classes}
        if stated:
            others = {name.casefold() for _, name in self.keys if name} - held
            return {new: [one for one in members_of(stated, new) if one.casefold() not in others] for new in stated}
        kept = {new: [one for one in members_of(self.merges, new) if one.casefold() in held] for new in self.merges}
        return {new: members for new, members in kept.items() if members or new.casefold() in held}

    def relabel(
        self,
        found: BoxTable,
        truth: Truth,
        lookup: ClassLookup,
        warn: Callable[[str], None],
        ids: str = "",
        stated: ClassMap | None = None,
        is_yolo: bool = False,
    ) -> BoxTable:
        """The detections with the dataset's labels, less those of classes that it does not score.

        Args:
            ids: how the user says that the ids count; see `_ADVICE`.
            stated: the user's merges.
            is_yolo: the file gave centres, and its ids are taken to count from 0 if the user says nothing.
        """
        is_assumed, ids = is_yolo and not ids, ids or "from-0" * is_yolo
        names = _stated_names(ids, list(lookup.sources))
        keys = [(id_, name or names.get(str(id_))) for id_, name in self.keys]
        if names and (odd := [id_ for id_, name in keys if not name]):
            cause = f"the dataset lacks. {_ADVICE}" if is_assumed else f"--result-ids {ids} does not name."
            raise InputError(f"{self.source} has the category_id {odd[0]!r}, which {cause}")
        if odd := [id_ for id_, name in keys if not name and id_ not in lookup.by_id]:
            known = abridge(sorted(lookup.by_id), 20)
            raise InputError(
                f"{self.source}: a category_id is {odd[0]!r}, but the dataset's ids are {known}. {_ADVICE}"
            )
        by_name = self._labels_by_name(lookup, stated or {})
        if strange := sorted({name for _, name in keys if name and name.casefold() not in by_name}):
            text = f"{self.source} finds {abridge(strange, 10)}, but the dataset labels {abridge(lookup.classes, 10)}."
            if all(name in strange for _, name in keys):
                raise InputError(f"{text} Match them with --class, such as --class {lookup.classes[0]}={strange[0]}.")
            warn(f"{text} Those detections are left out; --class matches them.")
        chosen = (by_name.get(name.casefold()) if name else lookup.by_id[id_] for id_, name in keys)
        labels = np.array([-1 if label is None else label for label in chosen], np.int64)
        sample = found[found.frame <= np.sort(found.frame)[:_SAMPLE].max(initial=0)]
        hits = _best_on_each_object(sample, truth.objects)
        self._check_boxes(sample, truth.objects, hits.shape[1], warn, is_yolo)
        if not ids and not any(name for _, name in keys):
            self._check_ids(hits, labels, lookup)
            self._check_start(hits, labels, lookup)
        elif is_assumed:
            self._check_ids(hits, labels, lookup)
        given = set(labels[np.unique(found.label)].tolist())
        if len(found) and (
            never := [lookup.classes[i] for i in np.unique(truth.objects.label).tolist() if i not in given]
        ):
            warn(f"There is no detection of {abridge(never, 10)}, which therefore scores 0.")
        found = replace(found, label=labels[found.label])
        return found[found.label >= 0]

    def _labels_by_name(self, lookup: ClassLookup, stated: ClassMap) -> dict[str, int | None]:
        labels = lookup.by_name
        for label, new in enumerate(stated):
            labels |= dict.fromkeys((one.casefold() for one in members_of(stated, new)), label)
        for new in self.merges:  # such as `vehicle`, where the user has put all its members into `traffic`
            homes = {labels.get(one.casefold()) for one in members_of(self.merges, new)}
            if len(homes) == 1 and labels.get(new.casefold()) is None and None not in homes:
                labels[new.casefold()] = homes.pop()
        return labels

    def _check_boxes(
        self, found: BoxTable, objects: BoxTable, hits: int, warn: Callable[[str], None], is_yolo: bool
    ) -> None:
        if not len(found) or hits > 0.2 * min(len(found), int(np.isin(objects.frame, found.frame).sum())):
            return
        if found.xywh.max() <= 1 < objects.xywh.max(initial=0):
            raise InputError(f"{self.source}: its boxes are shares of the frame, but must be in pixels.")
        start, size = found.xywh[:, :2], found.xywh[:, 2:]
        right, given = (_CENTRED, start + size / 2) if is_yolo else (_CORNERED, start)
        forms = {
            _CORNERED: (given, size),
            "left, top, right, bottom": (given, size - given),
            _CENTRED: (given - size / 2, size),
        }
        for form, xywh in ((form, xywh) for form, xywh in forms.items() if form != right):
            others = _best_on_each_object(replace(found, xywh=np.hstack(xywh)), objects).shape[1]
            if others > _CLEARLY * hits and others >= min(_FEW, len(objects)):
                raise InputError(f"{self.source}: its boxes seem to be {form}, but must be {right}.")
        if hits <= len(objects) // 50 and len(objects):
            few = "Hardly a" if hits else "No"
            warn(f"{few} detection lies on any object. Are the results for these images, at this size?")

    def _check_ids(self, hits: Ints, labels: Ints, lookup: ClassLookup) -> None:
        """Refuse ids whose boxes lie on another class's objects, if numbering them anew would clearly mend that.

        A weak detector confuses classes too, but then two ids lie on one class, and no numbering mends that.
        """
        classes = np.arange(len(lookup.classes))
        np.add.at(counts := np.zeros((len(labels), len(classes)), np.int64), tuple(hits), 1)
        right = np.where(labels[:, None] == classes, counts, 0)
        rows, better = linear_sum_assignment(2 * counts + (right > 0), maximize=True)
        is_moved = (better != labels[rows]) & (counts[rows, better] > 0)
        rows, better = rows[is_moved], better[is_moved]
        now = right[np.isin(np.arange(len(labels)), rows) | np.isin(labels, better)].sum()
        then = counts[rows, better].sum()
        if then > _CLEARLY * now and then >= min(_FEW, hits.shape[1] / 2):
            found = (f"{self.keys[row][0]} on {lookup.classes[label]}" for row, label in zip(rows, better, strict=True))
            raise InputError(
                f"{self.source} seems to number its classes otherwise than the dataset: "
                f"its boxes put the id {abridge(found)}. {_ADVICE}"
            )

    def _check_start(self, hits: Ints, labels: Ints, lookup: ClassLookup) -> None:
        """Merged classes hide ids that are off by one from `_check_ids`, since most still land in the right class."""
        wrong = (labels[hits[0]] != hits[1]).sum()
        for start in (0, 1):
            counted = {id_: -1 if label is None else label for id_, label in enumerate(lookup.sources.values(), start)}
            if all(id_ in counted for id_, _ in self.keys):
                left = (np.array([counted[id_] for id_, _ in self.keys], np.int64)[hits[0]] != hits[1]).sum()
                if wrong > _CLEARLY * left and wrong - left >= min(_FEW, hits.shape[1] / 2):
                    raise InputError(f"{self.source} seems to count its classes from {start}. {_ADVICE}")


def _stated_names(ids: str, classes: Sequence[str]) -> Mapping[str, str]:
    if ids in ("", "dataset"):
        return {}
    if match := re.fullmatch(r"from-(\d+)", ids):
        return {str(id_): name for id_, name in enumerate(classes, int(match[1]))}
    matches = [re.fullmatch(r"\s*(-?\d+)\s*=\s*(.*\S)\s*", part) for part in ids.split(",")]
    if not all(matches):
        raise InputError(f"Cannot read --result-ids {ids}. {_ADVICE}")
    return {match[1]: match[2] for match in matches if match}


def _best_on_each_object(found: BoxTable, objects: BoxTable) -> Ints:
    """(2, N): for each object that a detection of any class lies on, the surest one's label and its own."""
    parts = []
    for rows, others in pairs(objects.frame, found.frame):
        close = overlap(objects.xywh[rows], found.xywh[others]) >= 0.5
        order = np.lexsort((-found.score[others[close]], rows[close]))
        best = order[ranks(rows[close][order]) == 0]
        parts.append(np.stack([found.label[others[close][best]], objects.label[rows[close][best]]]))
    return np.concatenate(parts, axis=1)
