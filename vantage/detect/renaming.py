"""A detector's classes under the user's names."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from vantage.data.classes import ClassMap, members_of
from vantage.detect.detector import PADDING, UNNAMED, Detector, Found
from vantage.detect.merging import survivors
from vantage.errors import InputError, abridge, suggest
from vantage.geometry.telling import Told


class Renamed:
    """Each new class takes the detector's classes that it lists, and its namesake. The others are dropped.

    Args:
        elsewhere: names that the map may list though the detector lacks them, such as a dataset's.
    """

    def __init__(self, detector: Detector, classes: ClassMap, elsewhere: Sequence[str] = ()) -> None:
        if not (own := detector.spec.classes):
            raise InputError(UNNAMED)
        known = {name.casefold() for name in (*own, *elsewhere)}
        for name in (name for new in classes for name in members_of(classes, new) if name.casefold() not in known):
            advice = suggest(name, [*own, *elsewhere]) or f" The model's are: {abridge(own, 100)}."
            raise InputError(f"--class names '{name}', but there is no such class.{advice}")
        gathered = _gather(classes, own)
        labels = {name: label for label, new in enumerate(classes) for name in gathered.get(new, ())}
        self._detector, self._labels = (
            detector,
            np.array([*(labels.get(name, len(classes) + i) for i, name in enumerate(own)), PADDING]),
        )
        self._merges = any(len(members) > 1 for members in gathered.values())
        stored = detector.spec.thresholds
        thresholds = {new: min(stored.get(name, 1) for name in own) for new, own in gathered.items() if stored}
        self.spec = replace(detector.spec, classes=list(classes), category_ids=(), merges={}, thresholds=thresholds)

    def __call__(self, images: NDArray[np.uint8], told: Told | None = None) -> Found:
        found = self._detector(images, told)
        labels = self._labels[found.labels]
        for row, own in enumerate(labels if self._merges else ()):  # one object may have been offered as both
            named = np.flatnonzero(own != PADDING)
            kept = survivors(found.boxes[row, named], found.scores[row, named], self.spec.nms_iou, own[named])
            own[np.delete(named, kept)] = PADDING
        return replace(found, labels=labels)


def dataset_merges(classes: ClassMap, labelled: Sequence[str]) -> ClassMap:
    """The dataset's part of a map that also names a model's classes."""
    if not (merges := _gather(classes, labelled)):
        raise InputError(f"--class names none of the dataset's classes, which are: {', '.join(labelled)}.")
    return merges


def _gather(classes: ClassMap, names: Sequence[str]) -> dict[str, list[str]]:
    """For each new class that gets any, those of the names that it lists, or that are its own and listed nowhere."""
    owners = {new.casefold(): new for new in classes}
    listed: dict[str, str] = {}
    for new in classes:
        for member in members_of(classes, new):
            if listed.setdefault(member.casefold(), new) != new:
                raise InputError(f"The class '{member}' is merged into two classes.")
    owners |= listed
    gathered = {new: [name for name in names if owners.get(name.casefold()) == new] for new in classes}
    return {new: members for new, members in gathered.items() if members}
